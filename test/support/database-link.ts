import { once } from "node:events";
import { connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

/** The message with which PostgreSQL ends its answer, once the transaction is over. */
const READY = Buffer.from("Z\0\0\0\x05I");

/** A TCP proxy between a node and its database, which can fail as a network does. */
export async function databaseLink(store) {
  const url = new URL(store);
  const target = { host: url.hostname, port: Number(url.port) };
  const sockets = new Set();
  let trap = null;
  let isStalled = false;

  const server = createServer({ noDelay: true }, (node) => {
    const database = connect({ ...target, noDelay: true });
    let isCaught = false;

    node.on("data", (bytes) => {
      if (!trap?.markers.every((marker) => bytes.includes(marker))) return database.write(bytes);
      const { spring } = trap;
      trap = null;
      isCaught = true;
      spring(hold(node, database, bytes));
    });
    database.on("data", (bytes) => isCaught || node.write(bytes));

    for (const [socket, other] of [
      [node, database],
      [database, node],
    ]) {
      sockets.add(socket);
      if (isStalled) socket.pause();
      socket.on("error", () => {}).on("close", () => isCaught || other.end());
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });

  url.port = `${server.address().port}`;
  return {
    url: url.href,
    /** Holds back the next statement that has all of these in it, and gives the means to decide its fate. */
    catch: (...markers) => new Promise((spring) => (trap = { markers, spring })),
    /** Nothing passes and nothing is closed, as when packets are dropped. */
    stall() {
      isStalled = true;
      for (const socket of sockets) socket.pause();
    },
    restore() {
      isStalled = false;
      for (const socket of sockets) socket.resume();
    },
  };
}

function hold(node, database, statement) {
  let answer = Buffer.alloc(0);
  return {
    /** Lets the database run it, and keeps the answer. */
    async deliver() {
      database.write(statement);
      while (!answer.includes(READY))
        answer = Buffer.concat([answer, ...(await once(database, "data"))]);
    },
    /** Passes the answer on, and then hangs up. */
    answer: () => node.end(answer),
    cut: () => node.destroy(),
  };
}
