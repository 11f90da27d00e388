import type { Command } from "commander";
import { follow, viewFor } from "../follow/follow.ts";
import { inSession, taskCommand } from "../session/command.ts";
import type { Session } from "../session/session.ts";

export function addSubscribe(task: Command): void {
  taskCommand(task, "subscribe")
    .description("show a task as it stands, and follow it until it ends or asks something")
    .action(inSession(run));
}

async function run(session: Session, id: string): Promise<void> {
  const agent = await session.connection.connect();
  const handle = await agent.attach(id, { signal: session.signal });
  const view = viewFor(session, (task) => task, true);
  await follow(session, handle, view);
}
