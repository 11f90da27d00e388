import { hash } from "node:crypto";
import { defineAgent, type InputFile, type TaskContext } from "longhaul";
import {
  chunkText,
  fileBytes,
  type Interview,
  type Order,
  shortResult,
  stepResult,
} from "./work.ts";

export default defineAgent({
  name: "bench",
  description: "Does the benchmark's work",
  async run(task) {
    const order = JSON.parse(task.input.text) as Order;
    switch (order.kind) {
      case "short":
        return shortResult(order.seed);

      case "stream":
        return task.step("stream", async (step) => {
          const result = step.artifact("result");
          for (let index = 0; index < order.chunks; index++) {
            await result.append(chunkText(order.seed, index));
          }
        });

      case "steps": {
        let value = order.seed;
        for (let index = 0; index < order.steps; index++) {
          value = await task.step(`step ${index}`, async () => stepResult(value, index));
        }
        return value;
      }

      case "artifacts":
        for (let index = 0; index < order.count; index++) {
          await task.artifact(`artifact ${index}`, chunkText(order.seed, index));
        }
        return;

      case "echo":
        return { data: task.input.data };

      case "hash":
        return hash("sha256", await (task.input.files[0] as InputFile).readBytes());

      case "file":
        return fileBytes(order.seed, order.size);

      case "recall": {
        const turns = await task.conversation("so far");
        return `${turns.length} ${turns.at(-1)?.text}`;
      }

      case "interview":
        return interview(task, order.steps, order.questions);

      case "sleep":
        await task.sleep("nap", "1d");
        return shortResult(order.seed);
    }
  },
});

async function interview(task: TaskContext, steps: number, questions: number): Promise<Interview> {
  let sum = 0;
  for (let index = 0; index < steps; index++) sum += await task.step(`step ${index}`, () => index);

  const answers: string[] = [];
  for (let index = 0; index < questions; index++) {
    answers.push((await task.ask(`question ${index}`, `Question ${index}?`)).text);
  }
  return { answers, sum };
}
