import { apiKeys } from "longhaul";
import { expect, test } from "vitest";
import { vouch } from "../../src/server/auth/voucher.ts";
import { Vault } from "../../src/tasks/vault.ts";
import { dumpStore, inspectStore, movableClock, startServer } from "../support/server.ts";
import { TEST_SECRET } from "../support/stores.ts";
import { artifactText, RestWire, refusal, userMessage, Wire } from "../support/wire.ts";

const keyOf = (id) => `0123456789abcdef-${id}`;
const as = (wire, id) => wire.with({ "x-api-key": keyOf(id) });
const authenticate = apiKeys({
  keys: ["ann", "bob"].map((id) => ({ id, key: keyOf(id), tenant: "acme", scopes: [id] })),
});

async function parent(task) {
  const hop = { to: "child", message: task.input.text, contextId: "one for all" };
  return (await task.delegate("hop", { ...hop, policy: { escalate: false } })).text;
}

const family = (run, options) =>
  startServer([parent, { name: "child", run }], { authenticate, ...options });

test("a sibling is called as the parent's caller, and its question is answered after a restart", async () => {
  const started = await family(async (task) => {
    const { text } = await task.ask("colour", "Which colour?");
    return JSON.stringify({ text, caller: task.caller });
  });
  const { id } = await as(started.wire, "ann").send("go");

  const restarted = await started.restart();
  const task = await as(restarted.wire, "ann").send("red", { taskId: id });
  expect(JSON.parse(artifactText(task))).toEqual({
    text: "red",
    caller: { id: "ann", scheme: "apiKey", tenant: "acme", scopes: ["ann"] },
  });
  expect((await dumpStore(restarted)) + JSON.stringify(restarted.logs)).not.toMatch(/voucher/i);
});

test("what is said to a sibling reaches neither the caller nor another caller's hop", async () => {
  const ids = [];
  const { wire, server } = await family(async (task) => {
    ids.push(task.id);
    return JSON.stringify(await task.conversation("so far"));
  });
  await as(wire, "ann").send("her first");
  expect(artifactText(await as(wire, "ann").send("her second"))).toContain("her first");
  expect(artifactText(await as(wire, "bob").send("his first"))).not.toContain("her first");

  const child = as(new Wire(server.agents[1].url), "ann");
  expect((await child.list()).totalSize).toBe(0);
  expect((await refusal(child.get(ids[0]))).code).toBe(-32001);
});

test("hops use none of the caller's allowance", async () => {
  const fanOut = async (task) => {
    const hops = ["a", "b", "c"].map((name) => task.delegate(name, { to: "child", message: name }));
    return (await Promise.all(hops)).map(({ text }) => text).join("");
  };
  const child = { name: "child", run: (task) => task.sleep("nap", 50).then(() => task.input.text) };
  const callerLimits = { requests: 1, per: "1h", liveTasks: 1 };
  const { wire } = await startServer([fanOut, child], { authenticate, callerLimits });
  expect(artifactText(await as(wire, "ann").send("go"))).toBe("abc");
});

test("a path without /agents does not take a sibling's name for a tenant of the first agent", async () => {
  const { server } = await startServer(
    ["first", "second", "acme"].map((name) => ({ name, run: () => name })),
    { authenticate },
  );
  const at = (path) => as(new RestWire(server.url + path), "ann");
  const response = await at("/second").call("SendMessage", { message: userMessage("go") });
  expect([response.status, await response.text()]).toEqual([
    404,
    expect.stringContaining("begin with /agents/second"),
  ]);
  expect(artifactText(await at("/acme").send("go"))).toBe("first");
});

test("a voucher is refused if it is old, changed or another store's", async () => {
  const clock = movableClock();
  const [ours, theirs] = await Promise.all([family(() => {}, { clock }), family(() => {})]);
  const voucherOf = async (started) => {
    const vault = await Vault.open(inspectStore(started), TEST_SECRET);
    return vouch({ vault, clock }, { owner: "ann", caller: '{"id":"ann"}' });
  };
  const statusWith = async (headers) =>
    (await ours.wire.with(headers).call("ListTasks", {})).status;

  const voucher = await voucherOf(ours);
  const [[header, sealed]] = Object.entries(voucher);
  expect(await statusWith(voucher)).toBe(200);
  for (const wrong of ["", "x", `AAAA${sealed}`])
    expect(await statusWith({ [header]: wrong })).toBe(401);
  expect(await statusWith(await voucherOf(theirs))).toBe(401);
  clock.advance(600_000);
  expect(await statusWith(voucher)).toBe(401);
});

test.each([
  ["a known caller", { authenticate }],
  ["a stranger", {}],
])("a URL that %s has a sibling repeat is not fetched with the voucher", async (_, options) => {
  const relay = async (task) =>
    (await task.delegate("hop", { to: "child", message: task.input.text })).artifacts[0].parts;
  const run = ({ input: { text } }) => (text === "file" ? new Uint8Array(2 ** 21) : { url: text });
  const { wire, server } = await startServer([relay, { name: "child", run }], options);
  const caller = as(wire, "ann").with({ via: "1.1 proxy" });
  const relayed = async (text) => (await caller.send(text)).artifacts.at(-1).parts[0].url;

  const link = new URL(await relayed("file"));
  expect((await (await fetch(link)).arrayBuffer()).byteLength).toBe(2 ** 21);

  const list = `${server.agents[1].url}/tasks?A2A-Version=1.0`;
  expect(await relayed(list)).toBe(list);
  // One that ends as a link does is taken for that file.
  const disguised = await relayed(`${list}&x=${link.pathname}${link.search}`);
  expect((await (await fetch(disguised)).text()).slice(0, 100)).not.toContain("tasks");
});
