import { trace } from "@opentelemetry/api";

export default {
  name: process.env.OTEL_SERVICE_NAME,
  description: "Calls a model, and passes its input on",
  async run(task) {
    await task.step("think", (step) => {
      trace.getTracer("model-library").startSpan("chat").end();
      step.usage({ inputTokens: 10, cost: Number(process.env.COST) });
    });
    await task.sleep("nap", 1);
    return (await task.delegate("job", { to: process.env.NEXT, message: task.input.text })).text;
  },
};
