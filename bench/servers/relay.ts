import { defineAgent } from "longhaul";

export default defineAgent({
  name: "relay",
  description: "Delegates its message to the agent at UPSTREAM, and publishes what comes back",
  async run(task) {
    const { artifacts } = await task.delegate("work", {
      to: process.env.UPSTREAM as string,
      message: task.input.message.parts,
      // A child that needs a second try is a fault here, and must not pass as slowness.
      policy: { retries: 0, escalate: false },
    });
    await Promise.all(artifacts.map(({ artifactId, parts }) => task.artifact(artifactId, parts)));
  },
});
