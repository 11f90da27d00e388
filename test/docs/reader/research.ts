import { defineAgent } from "longhaul";

export default defineAgent({
  name: "research",
  description: "Finds sources, and reports them once a person agrees",
  reply: ({ text }) => (text === "ping" ? "pong" : undefined),
  async run(task) {
    const found = await task.delegate("find", { to: "search", message: task.input.text });
    await task.ask("approve", "Write the report?");
    return `From ${found.text}`;
  },
});
