/** The SDK leaves authentication to Express middleware, and takes the user that it found. */

import type { UserBuilder } from "@a2a-js/sdk/server/express";
import type { RequestHandler } from "express";
import { createRemoteJWKSet, jwtVerify } from "jose";
import { AUDIENCE } from "./work.ts";

export function requireToken(issuer: string): RequestHandler {
  const keys = createRemoteJWKSet(new URL(issuer));
  return (request, response, next) => {
    const token = request.headers.authorization?.slice("Bearer ".length) ?? "";
    jwtVerify(token, keys, { issuer, audience: AUDIENCE }).then(
      ({ payload }) => {
        response.locals.subject = payload.sub;
        next();
      },
      () => response.sendStatus(401),
    );
  };
}

export const bearer: UserBuilder = async ({ res }) => ({
  isAuthenticated: true,
  userName: res?.locals.subject,
});
