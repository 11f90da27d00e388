/** Random programs, cancels and crashes, checked against the promises of docs/architecture.md. */

import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { startServer } from "../support/server.ts";
import { freshStore, ON_POSTGRES } from "../support/stores.ts";
import { artifactText, fold, generationOf, stateOf, userMessage } from "../support/wire.ts";

const TERMINAL = ["COMPLETED", "FAILED", "CANCELED", "REJECTED"];

const { operation } = fc.letrec((tie) => ({
  operation: fc.oneof(
    { maxDepth: 2 },
    fc.constantFrom("step", "flaky", "broken", "stream", "artifact", "progress", "ask", "sleep"),
    fc.record({ all: fc.array(tie("operation"), { minLength: 2, maxLength: 3 }) }),
    fc.constant("race"),
  ),
}));

const scenario = fc.record({
  tasks: fc.array(
    fc.record({
      program: fc.array(operation, { minLength: 1, maxLength: 6 }),
      cancelAt: fc.option(fc.integer({ min: 1, max: 12 }), { freq: 2 }),
    }),
    { minLength: 1, maxLength: 4 },
  ),
  // Fewer than five, which would rightly fail a task that made no progress between them.
  crashes: fc.array(fc.record({ afterCommits: fc.nat(8), wasApplied: fc.boolean() }), {
    maxLength: 3,
  }),
});

const streamText = (name) => Array.from({ length: 12 }, (_, index) => `${name}:${index} `).join("");

/** `world` notes what the agent's code saw, on every run, and any step that ran after it had finished. */
function interpreter(world) {
  return async (task) => {
    const step = async (name, fn, options) => {
      const noted = (each) => {
        if (world.seen.has(`${task.id}/${name}`))
          world.faults.push(`${name} ran after it had finished`);
        if (each.key !== `${task.id}:${name}`) world.faults.push(`${name} changed its key`);
        return fn(each);
      };
      return saw(name, await task.step(name, noted, options).catch((error) => error.message));
    };
    const saw = (name, value) => {
      const key = `${task.id}/${name}`;
      if (world.seen.has(key) && world.seen.get(key) !== value)
        world.faults.push(`${name} changed`);
      world.seen.set(key, value);
      return value;
    };
    const random = () => sleep(Math.random() * 3, `${Math.random()}`);

    const operations = {
      step: (name) => step(name, random),
      broken: (name) => step(name, () => Promise.reject(new Error(`${Math.random()}`))),
      flaky: (name) =>
        step(name, ({ attempt }) => (attempt < 2 ? Promise.reject("again") : random()), {
          retry: { delay: 1 },
        }),
      stream: (name) =>
        step(name, async (each) => {
          const out = each.artifact(name);
          for (const word of streamText(name).match(/\S+ /g))
            await out.append(word).then(() => sleep(0));
        }),
      artifact: (name) => task.artifact(name, streamText(name)),
      progress: (name) => task.progress(name),
      ask: async (name) =>
        saw(name, (await task.ask(name, name)).text) === `answer to ${name}` ||
        world.faults.push("wrong answer"),
      sleep: (name) => task.sleep(name, 2),
      race: async (name) =>
        saw(name, await Promise.race([step(`${name}a`, random), step(`${name}b`, random)])),
    };
    const perform = (each, name) =>
      each.all
        ? Promise.all(each.all.map((inner, index) => perform(inner, `${name}-${index}`)))
        : operations[each](name);

    for (const [index, each] of task.input.data.entries()) await perform(each, `op${index}`);
    return "done";
  };
}

/** Servers on one store, each of which dies at its appointed commit and is replaced. */
async function mortalServer(run, crashes) {
  const store = await freshStore();
  const node = {};
  const start = async ([crash, ...later]) => {
    let commits = 0;
    const tamper = (adapter) => ({
      ...adapter,
      async commit(batch) {
        const turn = node.isSpared ? commits - 1 : commits++;
        if (!crash || turn < crash.afterCommits) return adapter.commit(batch);
        if (turn === crash.afterCommits) {
          if (crash.wasApplied) await adapter.commit(batch);
          node.current = node.current.then(({ server }) => server.close()).then(() => start(later));
        }
        throw new Error("dead");
      },
    });
    return startServer(run, { store, tamper, lease: ON_POSTGRES ? "400ms" : "1h" });
  };
  node.current = start(crashes);
  await node.current;
  return node;
}

/** A caller who keeps trying, and remembers everything that it was told. */
async function follow(node, { program, cancelAt }) {
  const told = { events: [], snapshots: [], wasCancelled: false };
  const persist = async (attempt) => {
    for (const deadline = Date.now() + 30_000; ; await sleep(5)) {
      try {
        return await attempt((await node.current).wire);
      } catch (error) {
        if ((error.code < 0 && error.code !== -32603) || Date.now() > deadline) throw error;
      }
    }
  };
  const send = (message) =>
    persist((wire) =>
      wire.rpc("SendMessage", { message, configuration: { returnImmediately: true } }),
    );
  const unlessEnded = (error) => expect([-32002, -32004]).toContain(error.code);

  const { task } = await send(userMessage([{ data: program }]));
  told.snapshots.push(task);
  await persist(async (wire) => {
    const stream = await wire.replay(task.id, told.events.length);
    for (let event = await stream.next(); event; event = await stream.next()) {
      told.events.push(event);
      if (told.events.length === cancelAt) {
        await persist((other) => other.cancel(task.id)).then((cancelled) => {
          told.snapshots.push(cancelled);
          told.wasCancelled = true;
        }, unlessEnded);
      }
      if (stateOf(event) === "INPUT_REQUIRED") {
        const question = event.statusUpdate.status.message.parts[0].text;
        const answer = userMessage(`answer to ${question}`, { taskId: task.id });
        await send(answer).then((reply) => told.snapshots.push(reply.task), unlessEnded);
      }
      if (TERMINAL.includes(stateOf(event))) return;
    }
    throw new Error("The task has not ended");
  });
  return { id: task.id, ...told };
}

function artifactNames(each, name) {
  if (each.all) return each.all.flatMap((inner, index) => artifactNames(inner, `${name}-${index}`));
  return each === "stream" || each === "artifact" ? [name] : [];
}

test("promises 1 to 4 hold through random programs, cancels and crashes", {
  timeout: 240_000,
}, async () => {
  const property = fc.asyncProperty(scenario, async ({ tasks, crashes }) => {
    const world = { seen: new Map(), faults: [] };
    const node = await mortalServer(interpreter(world), crashes);
    // 3: accepted work ends, or `follow` gives up.
    const callers = await Promise.all(tasks.map((task) => follow(node, task)));
    node.isSpared = true;
    const { wire, server } = await node.current;
    expect((await wire.rpc("ListTasks", {})).totalSize).toBe(tasks.length);

    for (const [index, told] of callers.entries()) {
      // 2: one history with no gaps, whose first terminal state is its last event.
      const log = await (await wire.replay(told.id)).all();
      expect(log.map(generationOf)).toEqual(log.map((_, place) => place + 1));
      expect(fold(log)).toEqual(await wire.get(told.id));

      // 1: all that was said, before any crash, is in the log.
      expect(told.events).toEqual(log);
      for (const snapshot of told.snapshots) {
        expect(snapshot).toEqual(fold(log.slice(0, snapshot.metadata.generation)));
      }

      const end = stateOf(log.at(-1));
      if (told.wasCancelled) expect(end).toBe("CANCELED");
      if (end === "CANCELED" && tasks[index].cancelAt) continue;
      expect(end).toBe("COMPLETED");
      const names = tasks[index].program.flatMap((each, place) =>
        artifactNames(each, `op${place}`),
      );
      for (const name of names) expect(artifactText(fold(log), name)).toBe(streamText(name));
    }

    // 4: no finished step ran again, and every run saw the same results.
    expect(world.faults).toEqual([]);
    await server.close();
  });

  const numRuns = Number(process.env.RUNS ?? (ON_POSTGRES ? 15 : 60));
  await fc.assert(property, { seed: Number(process.env.SEED ?? 1), numRuns, endOnFailure: true });
});
