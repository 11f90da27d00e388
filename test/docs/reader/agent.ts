import { defineAgent } from "longhaul";

export default defineAgent({
  name: "support",
  description: "Opens a ticket once a person agrees",
  async run(task) {
    await task.ask("approve", "Open a ticket?");
    return `Opened: ${task.input.text}`;
  },
});
