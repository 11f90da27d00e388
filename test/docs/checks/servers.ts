/** Options files, and code that serves: each starts a server, which is then called. */

import { createServer } from "node:http";
import express from "express";
import Fastify from "fastify";
import { apiKeys } from "longhaul";
import { expect, onTestFinished, vi } from "vitest";
import { bearer, startIssuer } from "../../auth/issuer.ts";
import { listen } from "../../support/listen.ts";
import { startServer } from "../../support/server.ts";
import { artifactText, refusal, statusText, Wire } from "../../support/wire.ts";

const KEY = "a-key-that-is-long-enough";
const ISSUER = "https://login.example.com";

const namesCaller = ({ caller }) => caller.id;
const asks = async (task) => (await task.ask("approve", "Go on?")).text;

/** Serves the agents with a sample's options, on a port of the system's choosing. */
async function serveWith(loading, agents = namesCaller, more = {}) {
  return startServer(agents, { ...(await loading).default, port: 0, ...more });
}

/** A scheme that takes the request's word for who it is from. */
const authenticate = ({ headers }) => JSON.parse(headers.caller);
const as = (wire, caller) => wire.with({ caller: JSON.stringify(caller) });

async function cardOf(wire) {
  return (await wire.http("GET", "/.well-known/agent-card.json")).json();
}

async function retentionOf(wire) {
  const { extensions } = (await cardOf(wire)).capabilities;
  return extensions.find(({ uri }) => uri === "urn:longhaul:retention").params;
}

export const SERVERS = {
  async "docs/serving.md#from-the-command-line"(run) {
    const { wire } = await serveWith(run());

    expect(artifactText(await wire.send("go"))).toBe("anonymous");
  },

  async "docs/serving.md#from-code"(run) {
    const once = vi.spyOn(process, "once").mockReturnThis();
    const replace = { "port: 4100": 'port: 0, log: "silent"' };
    const { server } = await run({ replace, keep: ["server"] });
    onTestFinished(server.close);
    const wire = new Wire(server.url);

    expect((await wire.send("ping")).parts).toEqual([{ text: "pong" }]);
    const close = vi.spyOn(server, "close");
    await once.mock.calls.find(([event]) => event === "SIGTERM")[1]();
    expect(close).toHaveResolved();
  },

  async "docs/mounting.md#mounting-in-your-own-server"(run) {
    const [app, fastify] = [express(), Fastify()];
    const { url } = await listen(createServer(app));
    const replace = { '"https://example.com/a2a"': `"${url}/a2a", log: "silent"` };
    const { longhaul } = await run({ replace, keep: ["longhaul"] });
    onTestFinished(() => fastify.close());
    app.use(longhaul.handler);
    fastify.register(longhaul.plugin);

    for (const origin of [url, await fastify.listen({ host: "127.0.0.1", port: 0 })]) {
      expect((await new Wire(`${origin}/a2a`).send("ping")).parts).toEqual([{ text: "pong" }]);
    }
  },

  async "docs/storage.md#retention"(run) {
    const agents = ["search", "other"].map((name) => ({ name, run: namesCaller }));
    const { server, wire } = await serveWith(run(), agents);

    expect((await retentionOf(wire)).policies).toHaveLength(2);
    expect((await retentionOf(wire.at(server.agents[1].url))).policies).toHaveLength(1);
  },

  async "docs/production.md#production-checklist"(run) {
    const issuer = await startIssuer();
    const neverCalled = ["https://agents.example.com"];
    const { wire } = await serveWith(run({ replace: { [ISSUER]: issuer.url }, neverCalled }));

    expect((await refusal(wire.send("go"))).status).toBe(401);
    expect(artifactText(await wire.with(bearer(await issuer.token())).send("go"))).toBe("ann");
  },

  async "docs/authentication.md#authentication"(run) {
    const issuer = await startIssuer();
    vi.stubEnv("BILLING_KEY", KEY);
    const { wire } = await serveWith(run({ replace: { [ISSUER]: issuer.url } }));
    const sendWith = async (scope) => wire.with(bearer(await issuer.token({ scope }))).send("go");

    expect(artifactText(await sendWith("tasks"))).toBe("ann");
    expect((await refusal(sendWith("other"))).status).toBe(403);
    expect(artifactText(await wire.with({ "x-api-key": KEY }).send("go"))).toBe("billing");
  },

  async "docs/authentication.md#your-own-function"(run) {
    const session = { userId: "ann", orgId: "acme", endsAt: new Date(Date.now() + 3_600_000) };
    const sessions = { find: async (header) => header && session };
    const { wire } = await serveWith(run({ given: { sessions } }));

    expect((await refusal(wire.send("go"))).status).toBe(401);
    expect(artifactText(await wire.with(bearer("a session")).send("go"))).toBe("ann");
  },

  async "docs/authentication.md#your-own-function 2"(run) {
    const sessions = { callerOf: async (header) => header && { id: "ann" } };
    const { wire } = await serveWith(run({ given: { sessions } }));

    expect((await cardOf(wire)).securitySchemes).toHaveProperty("session");
    expect(artifactText(await wire.with(bearer("a session")).send("go"))).toBe("ann");
  },

  async "docs/authentication.md#sharing-a-task"(run) {
    const issuer = await startIssuer();
    const { wire } = await serveWith(run({ replace: { [ISSUER]: issuer.url } }), asks);
    const [ann, bob, boss] = await Promise.all(
      [{ sub: "ann" }, { sub: "bob" }, { sub: "boss", scope: "approve" }].map(async (claims) =>
        wire.with(bearer(await issuer.token({ org: "acme", ...claims }))),
      ),
    );
    const { id } = await ann.send("go");

    expect((await refusal(bob.get(id))).reason).toBe("TASK_NOT_FOUND");
    expect((await refusal(boss.cancel(id))).reason).toBe("TASK_NOT_FOUND");
    expect(artifactText(await boss.send("yes", { taskId: id }))).toBe("yes");
  },

  async "docs/limits.md#limits-for-each-caller"(run) {
    const { wire } = await serveWith(run(), asks, { authenticate });
    const send = (id) => as(wire, { id }).send("go");
    for (const id of ["ann", "batch"]) await Promise.all(Array(20).fill(id).map(send));

    expect((await refusal(send("ann"))).status).toBe(429);
    expect(statusText(await send("batch"))).toBe("Go on?");
  },

  async "docs/cards.md#the-extended-card"(run) {
    const refundSkill = { id: "refund", name: "Refund", description: "Refunds", tags: ["money"] };
    const { wire } = await serveWith(run({ given: { refundSkill } }), asks, { authenticate });
    const skillsFor = async (scopes) =>
      (await as(wire, { id: "ann", scopes }).rpc("GetExtendedAgentCard", {})).skills;

    expect(await skillsFor(["admin"])).toContainEqual(refundSkill);
    expect(await skillsFor([])).not.toContainEqual(refundSkill);
  },

  async "docs/authentication.md#cors"(run) {
    const origin = "https://app.example.com";
    const { wire } = await serveWith(run({ neverCalled: [origin] }));
    const { headers } = await wire.with({ origin }).call("ListTasks", {});

    expect(headers.get("access-control-allow-origin")).toBe(origin);
  },

  async "docs/delegation.md#delegation 2"(run) {
    const writer = await startServer(() => "Written");
    const search = await startServer(namesCaller, {
      authenticate: apiKeys({ header: "Authorization", keys: [{ id: "ann there", key: KEY }] }),
    });
    const given = { tokenFor: async (id) => (id === "ann" ? KEY : "none") };
    const replace = {
      "https://writer.example.com": writer.server.url,
      "https://search.example.com": search.server.url,
    };
    const passesOn = async (task) =>
      (await task.delegate("pass", { to: task.input.text, message: "go" })).text;
    const { wire } = await serveWith(run({ given, replace }), passesOn, { authenticate });

    expect(artifactText(await as(wire, { id: "ann" }).send("writer"))).toBe("Written");
    expect(artifactText(await as(wire, { id: "ann" }).send("search"))).toBe("ann there");
  },

  async "docs/delegation.md#people 2"(run) {
    const page = vi.fn();
    const escalate = { to: "managers", after: 10 };
    const escalates = (task) => task.ask("approve", "Refund?", { escalate });
    const { wire } = await serveWith(run({ given: { page } }), escalates);
    const { id } = await wire.send("go");

    await expect.poll(() => page.mock.lastCall).toEqual([id, "Refund?", expect.any(String)]);
  },
};
