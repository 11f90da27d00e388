import { hash } from "node:crypto";
import { base64url, SignJWT, UnsecuredJWT } from "jose";
import { apiKeys, customScheme, jwt } from "longhaul";
import { connect } from "longhaul/client";
import { describe, expect, test } from "vitest";
import { explain } from "../../src/protocol/errors.ts";
import { echo } from "../server/scene.ts";
import { grpcCaller } from "../support/grpc.ts";
import { dumpStore, movableClock, startServer } from "../support/server.ts";
import { artifactText, refusal, stateOf } from "../support/wire.ts";
import { AUDIENCE, bearer, newKey, startIssuer } from "./issuer.ts";

const CARD = "/.well-known/agent-card.json";
const KEY = "0123456789abcdef-ann";
const [MINUTE, HOUR] = [60_000, 3_600_000];

const whoami = (task) => JSON.stringify(task.caller);
const callerOf = async (wire) => JSON.parse(artifactText(await wire.send("go")));
const statusOf = async (wire) => (await wire.call("ListTasks", {})).status;

async function withIssuer(agent, options = {}, clock = movableClock()) {
  const issuer = await startIssuer(clock.now);
  const authenticate = jwt({ ...issuer.options, ...options });
  const started = await startServer(agent, { authenticate, clock, grpcPort: 0 });
  const as = async (claims, key) => started.wire.with(bearer(await issuer.token(claims, key)));
  return { ...started, issuer, clock, as };
}

describe("API keys", () => {
  test("stand for their callers, given whole or as a hash, and two keys may be one caller", async () => {
    const keys = [
      { id: "ann", key: `${KEY}\r\n`, scopes: ["read"], team: "blue" },
      { id: "ann", sha256: hash("sha256", "her next key").toUpperCase() },
      { id: "ann", key: "her key of last year", expiresAt: Date.now() - 1 },
    ];
    const started = await startServer(whoami, { authenticate: apiKeys({ keys }) });
    const using = (key) => started.wire.with({ "x-api-key": key });

    const caller = { id: "ann", scheme: "apiKey", scopes: ["read"], team: "blue" };
    expect(await callerOf(using(KEY))).toEqual(caller);
    expect((await using("her next key").list()).totalSize).toBe(1);
    for (const wrong of ["", `${KEY}0`, "her key of last year", hash("sha256", "her next key")]) {
      const { status, headers } = await refusal(using(wrong).list());
      expect([status, headers.get("www-authenticate")]).toEqual([401, 'ApiKey header="X-API-Key"']);
    }
    expect((await dumpStore(started)) + JSON.stringify(started.logs)).not.toContain(KEY);
  });

  test("may be bearer tokens", async () => {
    const authenticate = apiKeys({ keys: [{ id: "ann", key: KEY }], header: "Authorization" });
    const { wire } = await startServer(echo, { authenticate });
    expect(await statusOf(wire.with({ authorization: `bearer  ${KEY}` }))).toBe(200);
    expect(await statusOf(wire.with({ "x-api-key": KEY }))).toBe(401);
  });
});

describe("a JWT", () => {
  test("gives the caller that a resumed task still has, and no part of it is stored or logged", async () => {
    const run = async (task) => {
      await task.ask("go on", "Go on?");
      return whoami(task);
    };
    const started = await withIssuer(run, { tenantClaim: "org", claims: ["email"] });
    const claims = { org: 7, email: "ann@example.com", phone: "private", scope: "read write" };
    const token = await started.issuer.token(claims);
    const { id } = await started.wire.with(bearer(token)).send("go");

    const restarted = await started.restart();
    const narrower = bearer(await started.issuer.token({ org: 7, scp: ["read"] }));
    const done = await restarted.wire.with(narrower).send("yes", { taskId: id });
    expect(JSON.parse(artifactText(done))).toEqual({
      id: "ann",
      scheme: "bearer",
      issuer: started.issuer.url,
      tenant: "7",
      scopes: ["read", "write"],
      email: "ann@example.com",
    });
    const kept = (await dumpStore(restarted)) + JSON.stringify([started.logs, restarted.logs]);
    for (const secret of [...token.split(".").slice(1), "private"])
      expect(kept).not.toContain(secret);
  });

  test("that is wrong in any way gets 401, which says how", async () => {
    const { wire, issuer } = await withIssuer(echo, { tenantClaim: "org" });
    const soon = Math.floor(Date.now() / 1000) + 600;
    const claims = { iss: issuer.url, aud: AUDIENCE, sub: "ann", org: "acme", exp: soon };
    const token = (changes, key) => issuer.token({ ...claims, ...changes }, key);
    const [head, , signature] = (await token()).split(".");
    const { kid, jwk } = issuer.keys[0];
    const hmac = new SignJWT(claims).setProtectedHeader({ alg: "HS256", kid });

    expect(await statusOf(wire.with(bearer(await token())))).toBe(200);
    for (const [wrong, words] of [
      [token({ exp: 1 }), "has expired"],
      [token({ exp: undefined }), "exp claim"],
      [token({ nbf: soon }), "nbf claim"],
      [token({ aud: "mail" }), "aud claim"],
      [token({ aud: undefined }), "aud claim"],
      [token({ sub: undefined }), "names no caller"],
      [token({ sub: "ann\x1facme" }), "names no caller"],
      [token({ org: "" }), "names no tenant"],
      [token({ iss: `${issuer.url}/other` }), "missing or not valid"],
      [token({}, await newKey()), "known key"],
      [
        `${head}.${base64url.encode(JSON.stringify({ ...claims, sub: "bob" }))}.${signature}`,
        "known key",
      ],
      [new UnsecuredJWT(claims).encode(), "algorithm"],
      [hmac.sign(Buffer.from(JSON.stringify(jwk))), "algorithm"],
      ["not.a.token", "missing or not valid"],
    ]) {
      const error = await refusal(wire.with(bearer(await wrong)).list());
      expect(error).toMatchObject({ status: 401, message: expect.stringContaining(words) });
      expect(error.headers.get("www-authenticate")).toMatch(/^Bearer($| error="invalid_token")/);
    }
  });

  test("without a scope gets 403, and is told which", async () => {
    const { as } = await withIssuer(echo, { scopes: ["read", "write"] });
    const { status, headers } = await refusal((await as({ scope: "read writer" })).list());
    expect(status).toBe(403);
    expect(headers.get("www-authenticate")).toBe(
      'Bearer error="insufficient_scope", scope="read write"',
    );
    expect(await statusOf(await as({ scp: "write read" }))).toBe(200);
  });

  test("may be signed with RSA or Ed25519, unless the options narrow that", async () => {
    const keys = await Promise.all([newKey("RS256"), newKey("EdDSA")]);
    for (const [options, statuses] of [
      [{}, [200, 200]],
      [{ algorithms: ["RS256"] }, [200, 401]],
    ]) {
      const { as, issuer } = await withIssuer(echo, options);
      issuer.keys = keys;
      expect(await Promise.all(keys.map(async (key) => statusOf(await as({}, key))))).toEqual(
        statuses,
      );
    }
  });

  test("that was accepted is refused once it expires", async () => {
    const { as, clock } = await withIssuer(echo);
    const wire = await as();
    expect(await statusOf(wire)).toBe(200);
    clock.advance(HOUR + MINUTE);
    expect(await statusOf(wire)).toBe(401);
  });
});

describe("an issuer's keys", () => {
  /** Moves only when told to, so that a slow machine cannot outlast a cool-down. */
  function stillClock() {
    let now = Date.now();
    return { ...movableClock(), now: () => now, advance: (by) => (now += by) };
  }
  const fetches = (issuer) => issuer.requests.filter((path) => path !== "/keys").length;

  test("are fetched once for a crowd, and once more for a crowd of unknown keys", async () => {
    const { as, issuer, clock } = await withIssuer(echo, {}, stillClock());
    const crowd = (key) =>
      Promise.all(
        Array.from({ length: 20 }, async (_, n) => statusOf(await as({ n }, await key()))),
      );

    expect(new Set(await crowd(() => undefined))).toEqual(new Set([200]));
    expect(fetches(issuer)).toBe(1);
    clock.advance(MINUTE);
    for (const _ of [1, 2]) expect(new Set(await crowd(newKey))).toEqual(new Set([401]));
    expect(fetches(issuer)).toBe(2);
  });

  test("keep working while it is down, when unknown ones are refused", async () => {
    const { as, issuer, clock, logs } = await withIssuer(echo, {}, stillClock());
    expect(await statusOf(await as())).toBe(200);

    issuer.isDown = true;
    issuer.keys.push(await newKey());
    clock.advance(24 * HOUR);
    expect(await statusOf(await as())).toBe(200);
    expect(await statusOf(await as({}, issuer.keys[1]))).toBe(401);
    expect(logs).toEqual([expect.objectContaining({ level: 40, issuer: issuer.url })]);

    issuer.isDown = false;
    clock.advance(MINUTE);
    expect(await statusOf(await as({}, issuer.keys[1]))).toBe(200);
  });

  test("stop working once withdrawn, even for a token that was accepted", async () => {
    const { as, issuer, clock } = await withIssuer(echo, {}, stillClock());
    for (const pause of [6 * MINUTE, 20 * MINUTE]) {
      const wire = await as();
      expect(await statusOf(wire)).toBe(200);
      issuer.keys = [await newKey()];
      clock.advance(pause);
      // After a quiet spell, not even the first request gets in.
      if (pause > 10 * MINUTE) expect(await statusOf(wire)).toBe(401);
      else await expect.poll(() => statusOf(wire)).toBe(401);
    }
  });

  test.each([
    [{ issuer: "https://other.example" }, "calls itself"],
    [{ jwks_uri: "ftp://127.0.0.1/keys" }, "not HTTPS"],
  ])("are not taken from a configuration with %j", async (configuration, words) => {
    const { as, issuer, logs } = await withIssuer(echo);
    issuer.configuration = configuration;
    expect(await statusOf(await as())).toBe(401);
    expect(logs[0].problem).toContain(words);
  });
});

describe("when its token expires", () => {
  /** A clock that holds back the timers of half an hour to two hours, and rings them on demand. */
  function alarmClock() {
    const clock = movableClock();
    const alarms = new Set();
    return {
      ...clock,
      alarms,
      after(delay, ring) {
        if (delay < HOUR / 2 || delay > 2 * HOUR) return clock.after(delay, ring);
        alarms.add(ring);
        return () => alarms.delete(ring);
      },
      expire() {
        clock.advance(HOUR + MINUTE);
        for (const ring of [...alarms]) ring();
      },
    };
  }

  test("a stream ends with an error, and its task goes on", async () => {
    const run = (task) => task.authorize("crm", "Sign in", { timeout: "1d" });
    const { as, clock, server } = await withIssuer(run, {}, alarmClock());
    const wire = await as();
    const sending = await wire.sendStream();
    const { statusUpdate } = await sending.until((event) => stateOf(event) === "AUTH_REQUIRED");
    const { taskId } = statusUpdate;
    const [watching, leaving] = [await wire.subscribe(taskId), await wire.subscribe(taskId)];
    leaving.close();
    await expect.poll(() => clock.alarms.size).toBe(2);
    const { authorization } = wire.headers;
    const overGrpc = grpcCaller(server, { authorization }).call("SubscribeToTask", { id: taskId });
    await expect.poll(() => clock.alarms.size).toBe(3);

    clock.expire();
    for (const stream of [sending, watching])
      expect(await refusal(stream.all())).toMatchObject({ reason: "UNAUTHENTICATED", taskId });
    expect((await overGrpc).error).toMatchObject({ status: "UNAUTHENTICATED", taskId });
    expect(stateOf({ task: await (await as()).get(taskId) })).toBe("AUTH_REQUIRED");
  });

  test("our client gets a new one, and follows the task to its end", async () => {
    const nap = (task) => task.sleep("nap", "1d");
    const { server, issuer, clock, as } = await withIssuer(nap, {}, alarmClock());
    const { id } = await (await as()).start();
    let token = await issuer.token();
    const credentials = async ({ refresh }) => (refresh ? (token = await issuer.token()) : token);
    const agent = await connect(server.url, { credentials, pollInterval: 10, retryDelay: 10 });

    const states = [];
    const following = (async () => {
      for await (const update of await agent.attach(id)) states.push(update.status?.state);
    })();
    await expect.poll(() => clock.alarms.size).toBe(1);
    clock.expire();
    await (await as()).cancel(id);
    await following;
    expect(states).toContain("TASK_STATE_CANCELED");
  });
});

test("several schemes are each declared, challenged for and tried, and a bad token falls to none", async () => {
  const issuer = await startIssuer();
  const declaration = { mtlsSecurityScheme: {} };
  const { wire } = await startServer(whoami, {
    authenticate: [
      jwt({ ...issuer.options, scopes: ["tasks"] }),
      jwt({
        issuer: "urn:partner",
        audience: AUDIENCE,
        jwksUrl: `${issuer.url}/keys`,
        name: "partner",
      }),
      apiKeys({ keys: [{ id: "ann", key: KEY }] }),
      customScheme({
        name: "mesh",
        declaration,
        challenge: "Mesh",
        authenticate: ({ headers }) => headers["x-peer"] && { id: headers["x-peer"] },
      }),
    ],
  });

  const card = await (await wire.http("GET", CARD)).json();
  const openIdConnectUrl = `${issuer.url}/.well-known/openid-configuration`;
  expect(card.securitySchemes).toEqual({
    bearer: { openIdConnectSecurityScheme: { openIdConnectUrl } },
    partner: { httpAuthSecurityScheme: { scheme: "Bearer", bearerFormat: "JWT" } },
    apiKey: { apiKeySecurityScheme: { location: "header", name: "X-API-Key" } },
    mesh: declaration,
  });
  expect(card.securityRequirements.map(({ schemes }) => schemes)).toEqual([
    { bearer: { list: ["tasks"] } },
    ...["partner", "apiKey", "mesh"].map((name) => ({ [name]: { list: [] } })),
  ]);
  const { headers } = await refusal(wire.list());
  expect(headers.get("www-authenticate")).toBe('Bearer, ApiKey header="X-API-Key", Mesh');

  const peer = wire.with({ "x-peer": "ann" });
  expect(await callerOf(peer)).toEqual({ id: "ann", scheme: "mesh" });
  const partner = wire.with(bearer(await issuer.token({ iss: "urn:partner" })));
  expect(await callerOf(partner)).toMatchObject({ id: "ann", scheme: "partner" });
  expect(await statusOf(peer.with(bearer(await issuer.token({ exp: 1 }))))).toBe(401);
});

test.each([
  ["the request's token", ({ headers }) => ({ id: "ann", sent: headers.authorization })],
  ["a tenant that is no name", () => ({ id: "ann", tenant: "" })],
  ["an id too long to index", () => ({ id: "😀".repeat(500) })],
  ["an expiry that is no number", () => ({ id: "ann", expiresAt: "soon" })],
])("nobody gets in when a function returns %s", async (_, authenticate) => {
  const started = await startServer(echo, { authenticate });
  const error = await refusal(started.wire.with(bearer(KEY)).send("go"));
  expect(error.message).toBe("Internal error");
  expect((await dumpStore(started)) + JSON.stringify(started.logs)).not.toContain(KEY);
});

const ISSUER = { issuer: "https://login.example.com", audience: AUDIENCE };
const anyone = () => ({ id: "anyone" });
const serving = (options) => () => startServer(echo, options);

test.each([
  ["unset", () => apiKeys({ keys: [{ id: "ann", key: undefined }] })],
  ["undefined", () => apiKeys({ keys: [{ id: "ann", key: KEY, tenant: undefined }] })],
  ["a Date", () => apiKeys({ keys: [{ id: "ann", key: KEY, expiresAt: undefined }] })],
  ["undefined", () => jwt({ ...ISSUER, scopes: undefined })],
  ["undefined", () => jwt({ ...ISSUER, tenantClaim: undefined })],
  ['mean "expiresAt"', () => apiKeys({ keys: [{ id: "ann", key: KEY, expires: new Date(0) }] })],
  ['mean "tenant"', () => apiKeys({ keys: [{ id: "ann", key: KEY, tenantId: "north" }] })],
  ["at least 16", () => apiKeys({ keys: [{ id: "ann", key: "fifteen letters \n" }] })],
  ["twice", () => apiKeys({ keys: ["ann", "bob"].map((id) => ({ id, key: KEY })) })],
  ["Name this server", () => jwt({ issuer: ISSUER.issuer })],
  ["https", () => jwt({ ...ISSUER, issuer: "http://login.example.com" })],
  ["https", () => jwt({ ...ISSUER, jwksUrl: "http://login.example.com/keys" })],
  ["RS256", () => jwt({ ...ISSUER, algorithms: ["HS256"] })],
  ["by itself", () => jwt({ ...ISSUER, scopes: ["read write"] })],
  ["sets that itself", () => jwt({ ...ISSUER, claims: ["tenant"] })],
  [
    "one member",
    () => customScheme({ name: "a", declaration: { type: "http" }, authenticate: anyone }),
  ],
  ["its own name", serving({ authenticate: [anyone, () => {}] })],
  ["at least one scheme", serving({ authenticate: [] })],
  ["Use apiKeys", serving({ authenticate: ISSUER })],
  ["Set authenticate", serving({ policy: () => true })],
  ["Set authenticate", serving({ extendedCard: () => ({}) })],
  ["no path or wildcard", serving({ cors: ["*"] })],
  ["list of origins", serving({ cors: true })],
  ["whose key", () => apiKeys({ keys: [KEY] })],
  ["private EC", serving({ signCards: ["not a key"] })],
  ["Set publicUrl", serving({ signCards: true, host: "example.invalid" })],
])("a wrong option is told: %s", async (words, use) => {
  const error = await refusal((async () => use())());
  expect(error.code).toBe("INVALID_OPTION");
  expect(explain(error)).toContain(words);
});
