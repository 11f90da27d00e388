/** The faults that can only be caused from inside a node. Its parent orders them by message. */

import { inspect } from "node:util";

const realNow = Date.now;
let offset = Number(process.env.CLOCK_OFFSET);
Date.now = () => realNow() + offset;

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

/** How long after SQLite's writer thread is next handed a batch the process is to be killed. */
let killAfter;
process.on("worker", (thread) => {
  const post = thread.postMessage.bind(thread);
  thread.postMessage = (order, transfers) => {
    post(order, transfers);
    if (killAfter === undefined || !order?.batch) return;
    block(killAfter);
    process.kill(process.pid, "SIGKILL");
  };
});

const ORDERS = {
  block,
  setClock: (ms) => (offset = ms),
  killInWrite: (ms) => (killAfter = ms),
};
process.on("message", ({ order, ms }) => ORDERS[order](ms));
// On a full disk, the log would not say why.
process.on("uncaughtExceptionMonitor", (error) => process.send(inspect(error)));
process.on("disconnect", () => process.exit(1));
