/** The agents that the kept stores were written for. Their names and operations must not change. */

import { apiKeys } from "longhaul";
import { forever } from "../support/gate.ts";
import { startServer } from "../support/server.ts";

export const KEY = "the-key-of-a-stored-caller";
export const FILE = Buffer.alloc(3000, "file ");
export const MESSAGE_ID = "0b0e7c1e-5a54-4b0c-9d57-6f1d2a3b4c5d";
export const KINDS = ["ended", "asking", "authorizing", "sleeping", "running", "delegating"];

/** A kept store is opened years after it was written, so no wait in it may have its default end. */
const LONG = { timeout: "100y" };
const PATIENT = { ...LONG, policy: { questionTimeout: LONG.timeout } };

/** While recording, the running step never ends and no webhook is accepted. */
export async function serveScene(store, { isRecording }) {
  const ran = [];
  const posts = [];

  async function run(task) {
    const kind = task.input.text;
    const first = await task.step("first", () => {
      ran.push(kind);
      return new Map([["at", new Date(0)]]);
    });
    await task.artifact("file", FILE);

    const work = {
      asking: async () => (await task.ask("go", "Go on?", LONG)).text,
      authorizing: async () =>
        (await task.authorize("key", "Key?", LONG)).credential.reveal().length,
      sleeping: () => task.sleep("nap", "10s"),
      delegating: async () =>
        (await task.delegate("hop", { to: "child", message: "asking", ...PATIENT })).text,
      running: () =>
        task.step("write", async (step) => {
          await step.artifact("text").append("whole");
          if (isRecording) await forever();
        }),
    };
    return `${kind} ${first.get("at").getTime()} ${await work[kind]?.()}`;
  }

  const agents = [
    { name: "kept", run },
    { name: "child", run },
  ];
  const running = await startServer(agents, {
    store,
    lease: "1s",
    files: { inlineBytes: 1000 },
    authenticate: apiKeys({ keys: [{ id: "a-caller", key: KEY }] }),
    webhooks: {
      retry: { delay: 100, maxDelay: 100, for: "100y" },
      resolve: async () => ["93.184.216.34"],
      async transport(request) {
        posts.push(request);
        return { status: isRecording ? 503 : 200 };
      },
    },
  });
  return { ...running, wire: running.wire.with({ "x-api-key": KEY }), ran, posts };
}
