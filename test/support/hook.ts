import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { createLocalJWKSet, jwtVerify } from "jose";
import { expect } from "vitest";
import { listen } from "./listen.ts";
import { stateOf } from "./wire.ts";

/** Server options that let webhooks reach this machine, and retry them quickly. */
export function localWebhooks(more = {}) {
  const retry = { delay: 10, maxDelay: 40, ...more.retry };
  return { webhooks: { allow: ["127.0.0.1"], ...more, retry } };
}

/**
 * A bare webhook endpoint. `hook.answer`, which a test may replace, gives the status for a request,
 * or `{ status, headers, body }`. `requests` has every one, and `posts` those that it accepted.
 */
export async function startHook(answer = () => 200, port = 0) {
  const hook = {
    answer,
    requests: [],
    posts: [],
    events: () => hook.posts.map((post) => post.event),
    /** The accepted events, once one of them has the state. */
    async until(state) {
      await expect.poll(() => hook.events().map(stateOf)).toContain(state);
      return hook.events();
    },
    asked: (times) => expect.poll(() => hook.requests.length).toBeGreaterThanOrEqual(times),
  };

  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const body = await text(incoming).catch(() => undefined);
    if (body === undefined) return;

    const request = { method, url, headers, body, event: body && JSON.parse(body) };
    hook.requests.push(request);
    const given = await hook.answer(request);
    const reply = typeof given === "number" ? { status: given } : given;
    if (method === "POST" && reply.status < 300) hook.posts.push(request);
    response.writeHead(reply.status, reply.headers).end(reply.body);
  });
  const { url: origin } = await listen(server, port);
  return Object.assign(hook, { origin, url: `${origin}/hook` });
}

/** Sends a message that carries a push configuration, and gives the task at once. */
export function startWithHook(wire, config, content = "go", fields = {}) {
  const { url, id, token, authentication } = config;
  const taskPushNotificationConfig = { url, id, token, authentication };
  return wire.send(content, fields, { returnImmediately: true, taskPushNotificationConfig });
}

export async function publishedKeys(serverUrl) {
  return (await fetch(`${serverUrl}/.well-known/jwks.json`)).json();
}

/** A post's JWT, checked against a key set. */
export function verifyPost({ headers }, keys) {
  return jwtVerify(headers["longhaul-signature"], createLocalJWKSet(keys));
}

/** Checks that the events are a whole log, in order and once each, though chunks may be joined. */
export function expectUnbroken(events, after = 0) {
  const metadata = events.map((event) => Object.values(event)[0].metadata);
  expect(metadata.map((each) => each["urn:longhaul:follows"] ?? each.generation - 1)).toEqual([
    after,
    ...metadata.slice(0, -1).map((each) => each.generation),
  ]);
}
