import { setTimeout as sleep } from "node:timers/promises";
import { defineAgent } from "longhaul";

export default defineAgent({
  name: "writer",
  description: 'Streams Markdown at a steady pace. Its order is "CHUNKS PAUSE_MS".',
  async run(task) {
    const [chunks = 0, pause = 0] = task.input.text.split(" ").map(Number);

    await task.step("write", async (step) => {
      const report = step.artifact("report.md");
      for (let index = 0; index < chunks; index++) {
        await sleep(pause, undefined, { signal: step.signal });
        const isHeading = index % 200 === 0;
        const text = isHeading ? `## Part ${index}\n\n` : `chunk **${index}** of text `;
        await report.append(index % 20 === 19 ? `${text}\n\n` : text);
      }
    });
  },
});
