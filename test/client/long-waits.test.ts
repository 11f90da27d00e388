/** Node's `fetch` has limits of its own, of five minutes. Here they are made short. */

import { connect } from "longhaul/client";
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from "undici";
import { expect, onTestFinished, test } from "vitest";
import { snapshot, startMockAgent, status } from "../support/mock-agent.ts";

/** Resolves once a plain `fetch`, begun now, has been given up for its silence. */
async function outlastFetch() {
  const silent = await startMockAgent({ Wait: () => {} });
  const error = await fetch(silent.url, { method: "POST", body: '{"method":"Wait"}' }).catch(
    (error) => error,
  );
  expect(error.cause.code).toBe("UND_ERR_HEADERS_TIMEOUT");
}

test("a sendTimeout and an idleTimeout that are longer than those of fetch are kept", async () => {
  const usual = getGlobalDispatcher();
  onTestFinished(() => setGlobalDispatcher(usual));
  const mock = await startMockAgent({
    async SendStreamingMessage(call) {
      await outlastFetch();
      call.emit(snapshot("WORKING"));
      await outlastFetch();
      call.emit(status("COMPLETED")).end();
    },
  });
  const agent = await connect(mock.url, { sendTimeout: "1h", idleTimeout: "1h" });
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));

  const { task } = await (await agent.send("hi")).result();
  expect([task.status.state, mock.calls.length]).toEqual(["TASK_STATE_COMPLETED", 1]);
});
