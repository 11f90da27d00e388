import { readFile } from "node:fs/promises";
import { defineAgent } from "longhaul";

export default defineAgent({
  name: "files",
  description: "Needs a file descriptor once it is answered",
  async run(task) {
    await task.ask("go", "Go on?");
    await task.step("read", () => readFile(new URL(import.meta.url), "utf8"));
  },
});
