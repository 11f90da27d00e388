/** JSON-RPC with a token from an issuer on loopback. Each line is a caller of its own. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { shortTask } from "../harness/jobs.ts";
import type { Server } from "../harness/server.ts";
import { AUDIENCE } from "../servers/work.ts";
import { jsonRpc } from "./http.ts";
import type { Dial } from "./line.ts";
import { listenAside } from "./listener.ts";

const HEADER = { alg: "RS256", kid: "bench" } as const;

/** The issuer's keys are at its own URL. */
export async function tokenIssuer(): Promise<{ issuer: string; dial: Dial }> {
  const { publicKey, privateKey } = await generateKeyPair(HEADER.alg);
  const keys = JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), ...HEADER }] });
  const issuer = await listenAside(createServer((_, response) => response.end(keys)));

  const dial: Dial = async (server) => {
    await requireRefusal(server);
    const token = await new SignJWT({ iss: issuer, aud: AUDIENCE, sub: randomUUID() })
      .setProtectedHeader(HEADER)
      .setExpirationTime("1h")
      .sign(privateKey);
    return jsonRpc(server, { authorization: `Bearer ${token}` });
  };
  return { issuer, dial };
}

/** A server that checked nothing would be quick. */
async function requireRefusal(server: Server): Promise<void> {
  const line = await jsonRpc(server);
  const reply = await line.call(shortTask.request(randomUUID())).finally(line.close);
  assert.throws(reply, /HTTP\/1.1 401/);
}
