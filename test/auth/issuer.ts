/** An identity provider on loopback, whose keys and health a test controls. */

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { listen } from "../support/listen.ts";

export const AUDIENCE = "agents";

export async function newKey(alg = "ES256", kid = randomUUID()) {
  const { privateKey, publicKey } = await generateKeyPair(alg);
  return { alg, kid, privateKey, jwk: { ...(await exportJWK(publicKey)), kid } };
}

export const bearer = (token) => ({ authorization: `Bearer ${token}` });

export async function startIssuer(now = Date.now) {
  const issuer = { keys: [await newKey()], isDown: false, requests: [], configuration: {} };
  const { url } = await listen(
    createServer((request, response) => {
      issuer.requests.push(request.url);
      if (issuer.isDown) return void request.socket.destroy();
      const documents = {
        "/.well-known/openid-configuration": {
          issuer: url,
          jwks_uri: `${url}/keys`,
          ...issuer.configuration,
        },
        "/keys": { keys: issuer.keys.map(({ jwk }) => jwk) },
      };
      response.end(JSON.stringify(documents[request.url]));
    }),
  );

  return Object.assign(issuer, {
    url,
    /** For `jwt()`. */
    options: { issuer: url, audience: AUDIENCE },
    /** Good for an hour. A claim that is undefined is left out. */
    token(claims = {}, { alg, kid, privateKey } = issuer.keys[0]) {
      const exp = Math.floor(now() / 1000) + 3600;
      return new SignJWT({ iss: url, aud: AUDIENCE, sub: "ann", exp, ...claims })
        .setProtectedHeader({ alg, kid })
        .sign(privateKey);
    },
  });
}
