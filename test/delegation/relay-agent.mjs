export default {
  name: "relay",
  description: "Passes its input on to the next agent",
  async run(task) {
    const { text } = await task.delegate("job", { to: process.env.NEXT, message: task.input.text });
    await task.step("think", (step) => step.usage({ cost: 1 }));
    return `(${text})`;
  },
};
