import type { Command } from "commander";
import { addCancel } from "./cancel.ts";
import { addDownload } from "./download.ts";
import { addGet } from "./get.ts";
import { addList } from "./list.ts";
import { addPushConfig } from "./push-config.ts";
import { addRetry } from "./retry.ts";
import { addSubscribe } from "./subscribe.ts";
import { addTree } from "./tree.ts";

export function addTask(program: Command): void {
  const task = program.command("task").description("read, follow and cancel an agent's tasks");
  addGet(task);
  addList(task);
  addSubscribe(task);
  addCancel(task);
  addDownload(task);
  addPushConfig(task);
  addTree(task);
  addRetry(task);
}
