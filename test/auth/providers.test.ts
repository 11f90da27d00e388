/** Tokens in the shapes that identity providers give them, and callers as databases do. */

import { apiKeys, jwt } from "longhaul";
import { expect, test } from "vitest";
import { explain } from "../../src/protocol/errors.ts";
import { startServer } from "../support/server.ts";
import { artifactText, refusal } from "../support/wire.ts";
import { bearer, startIssuer } from "./issuer.ts";

const whoami = (task) => JSON.stringify(task.caller);
const callerOf = async (wire) => JSON.parse(artifactText(await wire.send("go")));

async function withIssuer(options) {
  const issuer = await startIssuer();
  const authenticate = jwt({ ...issuer.options, ...options });
  const { wire } = await startServer(whoami, { authenticate });
  return { issuer, as: async (claims) => wire.with(bearer(await issuer.token(claims))) };
}

test.each([
  {
    shape: "a client_id and no aud",
    options: { audienceClaim: "client_id", audience: ["web", "batch"] },
    good: { aud: undefined, client_id: "batch" },
    caller: { id: "ann" },
    bad: [{ aud: "batch" }, { aud: "batch", client_id: "other" }],
    status: 401,
  },
  {
    shape: "roles in place of scopes",
    options: { scopeClaims: ["scp", "roles"], scopes: ["Tasks.Run"], idClaim: "oid" },
    good: { oid: "app", roles: ["Tasks.Run", "Tasks.Read"] },
    caller: { id: "app", scopes: ["Tasks.Run", "Tasks.Read"] },
    bad: [
      { oid: "app", scope: "Tasks.Run" },
      { oid: "app", roles: ["No Tasks.Run"] },
    ],
    status: 403,
  },
  {
    shape: "nested claims, and a list of one organisation",
    options: { scopeClaims: ["realm_access.roles"], tenantClaim: "organization" },
    good: { realm_access: { roles: ["tasks"] }, organization: ["acme"] },
    caller: { tenant: "acme", scopes: ["tasks"] },
    bad: [{ organization: ["acme", "globex"] }, { organization: [] }],
    status: 401,
  },
  {
    shape: "a claim that is named by a URL",
    options: { tenantClaim: "https://example.com/org" },
    good: { sub: "auth0|1", aud: ["agents", "userinfo"], "https://example.com/org": "acme" },
    caller: { id: "auth0|1", tenant: "acme" },
    bad: [{}],
    status: 401,
  },
])("a token may have $shape", async ({ options, good, caller, bad, status }) => {
  const { as } = await withIssuer(options);
  expect(await callerOf(await as(good))).toMatchObject(caller);
  for (const claims of bad) expect((await refusal((await as(claims)).list())).status).toBe(status);
});

test("an issuer that differs only by a trailing slash is refused in those words", async () => {
  const { as, issuer } = await withIssuer();
  const { status, headers } = await refusal((await as({ iss: `${issuer.url}/` })).list());
  expect(status).toBe(401);
  expect(headers.get("www-authenticate")).toContain("trailing slash");
});

test("one issuer cannot be given twice, since the first would refuse the second's tokens", async () => {
  const issuer = "https://login.example.com";
  const authenticate = ["web", "batch"].map((name) => jwt({ issuer, audience: name, name }));
  expect(explain(await refusal(startServer(whoami, { authenticate })))).toContain("issuer once");
});

test("a function's caller may be a row, with a numbered id, nulls and a Date", async () => {
  const rows = {
    ann: { id: 7, tenant: null, expiresAt: new Date(Date.now() + 3_600_000) },
    bob: { id: 8, tenant: 3, expiresAt: null },
    eve: { id: 9, expiresAt: new Date(Date.now() - 1) },
  };
  const { wire } = await startServer(whoami, { authenticate: ({ headers }) => rows[headers.user] });
  expect(await callerOf(wire.with({ user: "ann" }))).toEqual({ id: "7" });
  expect(await callerOf(wire.with({ user: "bob" }))).toEqual({ id: "8", tenant: "3" });
  expect((await refusal(wire.with({ user: "eve" }).list())).status).toBe(401);
});

test("an expiry in seconds is named as the fault, and is not taken for 1970", async () => {
  const expiresAt = Math.floor(Date.now() / 1000) + 3600;
  expect(() => apiKeys({ keys: [{ id: "ann", key: "k".repeat(16), expiresAt }] })).toThrow(
    /expiresAt/,
  );

  const authenticate = () => ({ id: "ann", expiresAt });
  const { wire, logs } = await startServer(whoami, { authenticate });
  expect((await wire.http("GET", "/tasks")).status).toBe(500);
  expect(JSON.stringify(logs)).toContain("not seconds");
});
