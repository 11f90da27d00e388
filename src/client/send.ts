/** Getting a message to an agent once, or saying that it is not known whether it got there. */

import { explain } from "../protocol/errors.ts";
import { sendMessageRequest } from "../protocol/requests.ts";
import { read } from "../protocol/spelling.ts";
import type {
  Message,
  Metadata,
  Part,
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
} from "../protocol/types.ts";
import { isUuid } from "../protocol/uuid.ts";
import type { CallOptions } from "./calls.ts";
import { ClientError, concerning, hasCode, isInDoubt, isTransient, RemoteError } from "./errors.ts";
import { checkSend } from "./names.ts";
import type { Remote } from "./remote.ts";
import { Retries } from "./retry.ts";
import { abortable } from "./time.ts";
import type { OpenStream } from "./watch.ts";

export type Content = string | Part | Part[];

export interface SendOptions extends CallOptions {
  /** Default a new UUID. Give one that you have stored to make the send repeatable. */
  messageId?: string;
  contextId?: string;
  /** Continues that task. `handle.reply` fills it in. */
  taskId?: string;
  referenceTaskIds?: string[];
  /** The message's. */
  metadata?: Metadata;
  /** The URIs of the extensions that the message's content uses. */
  extensions?: string[];
  /** The request's. */
  requestMetadata?: Metadata;
  acceptedOutputModes?: string[];
  historyLength?: number;
  pushConfig?: TaskPushNotificationConfig;
  /** False to hold no connection until the handle is read. */
  stream?: boolean;
  /** Send again after a lost response, even to an agent that may then do the work twice. */
  resend?: boolean;
}

/** The agent's first words, and the stream that the rest will come by. */
export interface Acceptance {
  events: StreamResponse[];
  stream?: OpenStream;
}

const anyRequest: ReturnType<typeof sendMessageRequest> = sendMessageRequest(Infinity);

export async function send(
  remote: Remote,
  content: Content,
  options: SendOptions,
): Promise<Acceptance> {
  checkSend(options);
  // The official SDK would start the task and drop the webhook, with no word of that (§3.3.4).
  if (options.pushConfig && !remote.pushes) {
    throw new RemoteError(
      "PUSH_NOTIFICATION_NOT_SUPPORTED",
      "The agent's card offers no webhooks",
      {
        hint: "Leave out pushConfig, and follow the task by its handle",
      },
    );
  }

  const acceptance = await deliver(remote, requestOf(content, options), options);
  return options.taskId ? acceptance : withNamedTask(remote, acceptance, options);
}

async function deliver(
  remote: Remote,
  request: SendMessageRequest,
  options: SendOptions,
): Promise<Acceptance> {
  const { message } = request;
  // By the time of day, since other clocks may stand still while a machine sleeps.
  const forgottenAt = Date.now() + remote.deduplicationWindow;
  const isHarmless = (): boolean =>
    remote.deduplicates && isUuid(message.messageId) && Date.now() < forgottenAt;
  const retries = new Retries(remote.settings, options.signal);

  for (let isDoubtful = false; ; ) {
    try {
      return await sendOnce(remote, request, options);
    } catch (error) {
      options.signal?.throwIfAborted();
      if (isTransient(error) && error.taskId && !message.taskId) {
        return fetchAccepted(remote, error.taskId, options);
      }

      if (isInDoubt(error)) retries.isPatient = isDoubtful = true;
      // First, because a machine that sleeps through the pause may outstay the window.
      const isDue = await retries.pause(error);

      // These stop a repeat before the agent looks for the first, so they say nothing of that.
      const isUnread = isTransient(error) || hasCode(error, "UNAUTHENTICATED", "FORBIDDEN");
      if (isDoubtful && isUnread) {
        const task = isHarmless() ? undefined : await search(remote, message, options);
        if (task) return { events: [{ task }] };
        const mayRepeat = isHarmless() || options.resend;
        if (!isDue || !mayRepeat) throw outcomeUnknown(message, error, isHarmless());
      }
      if (!isDue) throw error;
    }
  }
}

function requestOf(content: Content, options: SendOptions): SendMessageRequest {
  const {
    messageId = crypto.randomUUID(),
    contextId,
    taskId,
    referenceTaskIds,
    metadata,
    extensions,
  } = options;
  const { acceptedOutputModes, historyLength, pushConfig } = options;
  const parts = typeof content === "string" ? [{ text: content }] : [content].flat();
  return read(anyRequest, {
    message: {
      messageId,
      role: "ROLE_USER",
      parts,
      contextId,
      taskId,
      referenceTaskIds,
      metadata,
      extensions,
    },
    configuration: { acceptedOutputModes, historyLength, taskPushNotificationConfig: pushConfig },
    metadata: options.requestMetadata,
  });
}

async function sendOnce(
  remote: Remote,
  request: SendMessageRequest,
  options: SendOptions,
): Promise<Acceptance> {
  const triesStream = remote.streams && options.stream !== false;
  try {
    if (triesStream) return await openStream(remote, request, options);
  } catch (error) {
    if (!hasCode(error, "UNSUPPORTED_OPERATION", "METHOD_NOT_FOUND")) throw error;
  }

  // Never a blocking send: the task may outlast every timeout on the way, with its id untold.
  const configuration = { ...request.configuration, returnImmediately: true };
  const response = await remote.calls.sendMessage({ ...request, configuration }, options);
  if (triesStream) remote.streams = false;
  return { events: [response] };
}

async function openStream(
  { calls }: Remote,
  request: SendMessageRequest,
  { signal, headers }: SendOptions,
): Promise<Acceptance> {
  signal?.throwIfAborted();
  // The stream outlives the send, so it has a signal of its own.
  const closer = new AbortController();
  const batches = calls.sendStreamingMessage(request, { headers, signal: closer.signal });
  try {
    for (;;) {
      const { value: events } = await abortable(batches.next(), signal);
      if (!events) throw new ClientError("CONNECTION_LOST", "The stream ended before any event");
      if (events.length > 0) return { events, stream: { batches, closer } };
    }
  } catch (error) {
    closer.abort();
    throw error;
  }
}

/** A Message that names a task may be only its first word, so the task says how it went. */
async function withNamedTask(
  remote: Remote,
  acceptance: Acceptance,
  options: SendOptions,
): Promise<Acceptance> {
  const { events, stream } = acceptance;
  const [first] = events;
  const id = first && "message" in first && first.message.taskId;
  if (!id || !events.every((event) => "message" in event)) return acceptance;

  stream?.closer.abort();
  try {
    return { events: [...events, ...(await fetchAccepted(remote, id, options)).events] };
  } catch (error) {
    // Some agents put an id on every message, and keep no task for it.
    if (hasCode(error, "TASK_NOT_FOUND", "UNSUPPORTED_OPERATION", "METHOD_NOT_FOUND")) {
      return { events };
    }
    throw error;
  }
}

/** The agent has named the task that it made, without sending it. */
async function fetchAccepted(
  remote: Remote,
  id: string,
  options: SendOptions,
): Promise<Acceptance> {
  const retries = new Retries(remote.settings, options.signal);
  retries.isPatient = true;
  try {
    return { events: [{ task: await retries.run(() => remote.calls.getTask({ id }, options)) }] };
  } catch (error) {
    throw concerning(id, error);
  }
}

/** The task whose history has the message. Finding none does not show that it never arrived. */
async function search(
  { calls, settings }: Remote,
  { messageId, taskId, contextId }: Message,
  options: SendOptions,
): Promise<Task | undefined> {
  // An id that is not a UUID may have been used before.
  if (!isUuid(messageId)) return undefined;
  const isOurs = (task: Task): boolean =>
    task.history?.some((each) => each.messageId === messageId) ?? false;

  const look = async (): Promise<Task | undefined> => {
    // Listings are newest first, and leave artifacts out.
    const page =
      !taskId && contextId && (await calls.listTasks({ contextId, historyLength: 100 }, options));
    const id = page ? page.tasks.find(isOurs)?.id : taskId;
    const task = id === undefined ? undefined : await calls.getTask({ id }, options);
    return task && (page || isOurs(task)) ? task : undefined;
  };

  const found = await new Retries(settings, options.signal).run(look).catch(() => undefined);
  options.signal?.throwIfAborted();
  return found;
}

function outcomeUnknown(
  { messageId, taskId }: Message,
  cause: unknown,
  isHarmless: boolean,
): ClientError {
  const reason = cause instanceof Error ? cause.message : explain(cause);
  return new ClientError(
    "OUTCOME_UNKNOWN",
    `The agent may or may not have the message: ${reason}`,
    {
      hint: isHarmless
        ? `It is safe to send it again with the messageId ${messageId}, while the agent remembers that id`
        : "Look among the agent's tasks, or set resend if doing the work twice is harmless",
      messageId,
      taskId,
      cause,
    },
  );
}
