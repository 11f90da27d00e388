import type { Command } from "commander";
import { ProtocolError, type RemoteAgent } from "../../client/index.ts";
import { REDACTED } from "../../protocol/errors.ts";
import type { TaskPushNotificationConfig } from "../../protocol/types.ts";
import type { Output } from "../output/output.ts";
import { inSession, taskCommand } from "../session/command.ts";
import { usageError } from "../session/failure.ts";
import { flag, word } from "../session/flags.ts";
import type { Session } from "../session/session.ts";

interface CreateFlags {
  url: string;
  id?: string;
  token?: string;
  authScheme?: string;
  authCredentials?: string;
}

export function addPushConfig(task: Command): void {
  const group = task.command("push-config").description("manage a task's webhooks");
  const onConfig = (name: string): Command =>
    taskCommand(group, name).argument("<config-id>", "the webhook", (id) => word(id, "Its id"));

  taskCommand(group, "create", [
    flag("--url <url>", "where the agent is to post", word).makeOptionMandatory(),
    flag("--id <id>", "a name for it; one in use is replaced (default: a new UUID)", word),
    flag("--token <token>", "a value for the agent to send with each post", word),
    flag("--auth-scheme <scheme>", "of the posts' Authorization header (default: Bearer)", word),
    flag("--auth-credentials <value>", "for the posts' Authorization header", word),
  ])
    .description("have the agent post a task's events to a URL")
    .action(inSession(create));
  onConfig("get").description("show a webhook").action(inSession(get));
  taskCommand(group, "list").description("list a task's webhooks").action(inSession(list));
  onConfig("delete").description("remove a webhook").action(inSession(remove));
}

async function create(session: Session<CreateFlags>, taskId: string): Promise<void> {
  const { flags, output, signal } = session;
  const { url, id, token, authScheme, authCredentials: credentials } = flags;
  output.conceal(token);
  output.conceal(credentials);
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url)) {
    throw usageError("--url is not an HTTP URL", "Write it like https://example.com/hooks/a2a");
  }

  const scheme = authScheme ?? (credentials && "Bearer");
  const authentication = scheme ? { scheme, credentials } : undefined;
  const agent = await pushingAgent(session);
  const config = await agent.createPushConfig(
    { taskId, url, id, token, authentication },
    { signal },
  );
  output.result(config, () => printConfig(output, taskId, config));
}

async function get(session: Session, taskId: string, id: string): Promise<void> {
  const { output, signal } = session;
  const config = await (await pushingAgent(session)).getPushConfig({ taskId, id }, { signal });
  output.result(config, () => printConfig(output, taskId, config));
}

async function list(session: Session, taskId: string): Promise<void> {
  const { flags, output, signal } = session;
  const agent = await pushingAgent(session);

  const configs: TaskPushNotificationConfig[] = [];
  const tokens = new Set<string | undefined>();
  for (let pageToken: string | undefined; !tokens.has(pageToken); ) {
    tokens.add(pageToken);
    const page = await agent.listPushConfigs({ taskId, pageToken }, { signal });
    configs.push(...page.configs);
    pageToken = page.nextPageToken || undefined;
  }

  if (output.isJson && flags.stream) return configs.forEach((config) => void output.json(config));
  output.result({ configs, nextPageToken: "" }, () => {
    for (const config of configs) {
      printConfig(output, taskId, config);
      output.gap();
    }
    output.field("Total", configs.length);
  });
}

async function remove(session: Session, taskId: string, id: string): Promise<void> {
  const { output, signal } = session;
  await (await pushingAgent(session)).deletePushConfig({ taskId, id }, { signal });
  output.result({}, () => {
    output.field("Task ID", taskId);
    output.field("Deleted", id);
  });
}

async function pushingAgent({ connection }: Session): Promise<RemoteAgent> {
  const agent = await connection.connect();
  if (agent.card.capabilities.pushNotifications) return agent;
  throw new ProtocolError(
    "PUSH_NOTIFICATION_NOT_SUPPORTED",
    "The agent's card offers no webhooks",
    {
      hint: "Follow the task with task subscribe instead",
    },
  );
}

function printConfig(output: Output, taskId: string, config: TaskPushNotificationConfig): void {
  const { id, url, token, authentication } = config;
  output.field("Task ID", taskId);
  output.field("Config ID", id);
  output.field("URL", url);
  output.field("Token", token ? REDACTED : undefined);
  output.field("Authentication", authentication?.scheme);
}
