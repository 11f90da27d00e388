import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { forever, gate } from "../support/gate.ts";
import {
  expectUnbroken,
  localWebhooks,
  publishedKeys,
  startHook,
  startWithHook,
  verifyPost,
} from "../support/hook.ts";
import { movableClock, startServer } from "../support/server.ts";
import { artifactText, fold, generationOf, stateOf } from "../support/wire.ts";
import { askOnce, echo, range, writer } from "./scene.ts";

const statusOf = async (server, taskId) => (await server.webhooks.ofTask(taskId))[0];
const reaches = (server, taskId, state) =>
  expect.poll(() => statusOf(server, taskId)).toMatchObject({ state });

describe("a post", () => {
  test("I1: is one bare event, with the token, the authorization, the trace and a signature", async () => {
    const hook = await startHook();
    const { wire, server } = await startServer(echo, localWebhooks());
    const traceparent = `00-${"ab".repeat(16)}-${"cd".repeat(8)}-01`;
    const authentication = { scheme: "Bearer", credentials: "test\n" };
    const config = { url: `${hook.url}?a=1`, token: "t0ken", authentication };
    const { id } = await startWithHook(wire.with({ traceparent }), config, "grüße");

    expect(await hook.until("COMPLETED")).toEqual(await (await wire.replay(id)).all());
    const keys = await publishedKeys(server.url);
    expect(keys.keys.filter((key) => "d" in key)).toEqual([]);
    for (const post of hook.posts) {
      expect(post.headers).toMatchObject({
        authorization: "Bearer test",
        "x-a2a-notification-token": "t0ken",
        "content-type": "application/a2a+json",
        "content-length": `${Buffer.byteLength(post.body)}`,
        traceparent,
      });
      expect((await verifyPost(post, keys)).payload).toMatchObject({
        aud: hook.url,
        taskId: id,
        generation: generationOf(post.event),
        bodySha256: createHash("sha256").update(post.body).digest("hex"),
        iat: expect.any(Number),
      });
    }
  });

  test("B6: tells of a handler that threw, and has the JWT for a scheme with no credentials", async () => {
    const hook = await startHook();
    const { wire } = await startServer(() => Promise.reject(new Error("broken")), localWebhooks());
    const { id } = await startWithHook(wire, { ...hook, authentication: { scheme: "Bearer" } });
    expect(fold(await hook.until("FAILED")).id).toBe(id);
    const { headers } = hook.posts[0];
    expect(headers.authorization).toBe(`Bearer ${headers["longhaul-signature"]}`);
  });

  test("links to a large file", async () => {
    const hook = await startHook();
    const { wire } = await startServer(() => new Uint8Array(300_000), localWebhooks());
    await startWithHook(wire, hook);
    const [{ url }] = fold(await hook.until("COMPLETED")).artifacts[0].parts;
    expect((await (await fetch(url)).arrayBuffer()).byteLength).toBe(300_000);
  });

  test("verifies across a rotation, even with keys cached before it, until they are revoked", async () => {
    const hook = await startHook();
    const { wire, server } = await startServer(echo, localWebhooks());
    const post = async () => {
      hook.posts.length = 0;
      await startWithHook(wire, hook);
      await hook.until("COMPLETED");
      return hook.posts[0];
    };

    const cached = await publishedKeys(server.url);
    const before = await post();
    const kid = await server.webhooks.rotateKey();
    expect((await verifyPost(await post(), cached)).protectedHeader.kid).toBe(kid);
    expect(
      (await verifyPost(before, await publishedKeys(server.url))).protectedHeader.kid,
    ).not.toBe(kid);

    await server.webhooks.rotateKey({ revoke: true });
    const keys = await publishedKeys(server.url);
    await expect(verifyPost(before, keys)).rejects.toThrow("no applicable key");
    await verifyPost(await post(), keys);
  });
});

describe("delivery", () => {
  test("I2: outlasts a 503, a hang and a restart, and holds up neither the task nor others", async () => {
    const [hook, other] = [await startHook(() => 503), await startHook()];
    const first = await startServer(askOnce, localWebhooks({ timeout: "1h" }));
    const task = await startWithHook(first.wire, hook);
    await hook.asked(2);
    hook.answer = forever;
    await hook.asked(hook.requests.length + 1);

    await first.wire.until(task.id, "INPUT_REQUIRED");
    await startWithHook(first.wire, other, "red", { taskId: task.id });
    await other.until("COMPLETED");

    await first.server.close();
    hook.answer = () => 200;
    const { wire } = await first.restart();
    expect(await hook.until("COMPLETED")).toEqual(await (await wire.replay(task.id)).all());
  });

  test("I2: times out, gives up visibly, and is redriven from where it stopped", async () => {
    const clock = movableClock();
    const hook = await startHook(({ event }) => (event.task ? 200 : forever()));
    const { wire, server, logs } = await startServer(askOnce, {
      clock,
      ...localWebhooks({ timeout: 300 }),
    });
    const { id } = await startWithHook(wire, hook);
    await expect
      .poll(() => statusOf(server, id))
      .toMatchObject({ state: "retrying", delivered: 1 });
    await wire.until(id, "INPUT_REQUIRED");
    clock.advance(23 * 3_600_000);
    await hook.asked(hook.requests.length + 2);
    await wire.send("red", { taskId: id });
    clock.advance(3_600_000);

    await reaches(server, id, "given up");
    const [status] = await server.webhooks.givenUp();
    expect(status.attempts.at(-1)).toMatchObject({
      generation: 2,
      error: "No answer within 300 ms",
    });
    expect(await server.webhooks.givenUp({ after: status })).toEqual([]);
    await expect.poll(() => logs.filter(({ msg }) => msg === "webhook given up")).toHaveLength(1);

    hook.answer = () => 200;
    expect(await server.webhooks.redrive({ origin: "https://example.com" })).toBe(0);
    expect(await server.webhooks.redrive({ origin: hook.origin })).toBe(1);
    const events = await hook.until("COMPLETED");
    expect([...new Set(events.map(generationOf))]).toEqual(range(1, generationOf(events.at(-1))));
  });

  test("waits as long as Retry-After asks, until its owner gives the webhook again", async () => {
    const hook = await startHook(() => ({ status: 429, headers: { "retry-after": "300" } }));
    const { wire, server } = await startServer(echo, localWebhooks({ retry: { maxDelay: "10m" } }));
    const { id: taskId } = await startWithHook(wire, { ...hook, id: "c" });
    await reaches(server, taskId, "retrying");
    const { nextTryAt, attempts } = await statusOf(server, taskId);
    expect(attempts).toEqual([
      { at: expect.any(Number), generation: 1, status: 429, error: "HTTP 429" },
    ]);
    expect(nextTryAt - attempts[0].at).toBeGreaterThanOrEqual(299_000);

    const mended = await startHook();
    await wire.rpc("CreateTaskPushNotificationConfig", { taskId, id: "c", url: mended.url });
    expectUnbroken(await mended.until("COMPLETED"));
  });

  test("a webhook that is replaced during a post does not inherit its failure", async () => {
    const posting = gate();
    const [old, next] = [await startHook(() => posting.pass().then(() => 410)), await startHook()];
    const { wire } = await startServer(echo, localWebhooks());
    const { id: taskId } = await startWithHook(wire, { ...old, id: "c" });
    await posting.reached;
    await wire.rpc("CreateTaskPushNotificationConfig", { taskId, id: "c", url: next.url });
    posting.open();
    expectUnbroken(await next.until("COMPLETED"));
  });

  test("I3: keeps its order behind a slow post, past the length of its lease", async () => {
    const slow = gate();
    const hook = await startHook(({ event }) =>
      stateOf(event) === "WORKING" ? slow.pass().then(() => 200) : 200,
    );
    const { wire, adapter } = await startServer(echo, { lease: "2s", ...localWebhooks() });
    const { id } = await startWithHook(wire, hook);
    await Promise.all([slow.reached, wire.until(id, "COMPLETED")]);

    const lease = () =>
      adapter.db.selectFrom("webhooks").select(["holder", "dueAt"]).executeTakeFirst();
    const { holder, dueAt } = await lease();
    await expect.poll(async () => (await lease()).dueAt).toBeGreaterThan(dueAt + 2000);
    expect([(await lease()).holder, hook.requests.length]).toEqual([holder, 2]);
    slow.open();
    expectUnbroken(await hook.until("COMPLETED"));
  });

  test.each([200, 503])(
    "I5: stops at a delete, when the post under way then gets %i",
    async (status) => {
      const posting = gate();
      const hook = await startHook(({ url }) =>
        url === "/hook" ? posting.pass().then(() => status) : 200,
      );
      // With one post at a time, the later webhook's last shows that this one has had its turns.
      const { wire } = await startServer(echo, localWebhooks({ perHost: 1, retry: { delay: 1 } }));
      const { id: taskId } = await startWithHook(wire, { ...hook, id: "c" });
      await posting.reached;
      for (const _ of [1, 2])
        await wire.rpc("DeleteTaskPushNotificationConfig", { taskId, id: "c" });
      posting.open();

      await startWithHook(wire, { url: `${hook.origin}/later` });
      await hook.until("COMPLETED");
      expect(hook.requests.filter(({ url }) => url === "/hook")).toHaveLength(1);
    },
  );

  test("has only so many posts under way to one host, and the rest do not wait for it", async () => {
    const slow = gate();
    const [hook, other] = [await startHook(() => slow.pass().then(() => 200)), await startHook()];
    const { wire } = await startServer(echo, localWebhooks({ perHost: 3, timeout: "1h" }));
    await Promise.all(range(1, 20).map(() => startWithHook(wire, hook)));
    await hook.asked(3);
    await startWithHook(wire, other);
    await other.until("COMPLETED");
    expect(hook.requests).toHaveLength(3);

    slow.open();
    await expect.poll(() => hook.posts.length).toBe(80);
  });

  test("has only so many posts under way in all", async () => {
    const slow = gate();
    const hooks = await Promise.all(
      range(1, 3).map(() => startHook(() => slow.pass().then(() => 200))),
    );
    const { wire } = await startServer(echo, localWebhooks({ concurrency: 2, timeout: "1h" }));
    const tasks = await Promise.all(hooks.map((hook) => startWithHook(wire, hook)));
    await Promise.all(tasks.map(({ id }) => wire.until(id, "COMPLETED")));
    await expect.poll(() => hooks.flatMap(({ requests }) => requests)).toHaveLength(2);

    slow.open();
    await Promise.all(hooks.map((hook) => hook.until("COMPLETED")));
  });

  test("a URL that hangs leaves room for another on its origin", async () => {
    const slow = gate();
    const hook = await startHook(({ url }) =>
      url === "/hook" ? slow.pass().then(() => 200) : 200,
    );
    const { wire } = await startServer(echo, localWebhooks({ perHost: 4, timeout: "1h" }));
    await Promise.all(range(1, 6).map(() => startWithHook(wire, hook)));
    await hook.asked(3);
    await startWithHook(wire, { url: `${hook.origin}/healthy` });
    await hook.until("COMPLETED");
    expect(hook.requests.filter(({ url }) => url === "/hook")).toHaveLength(3);

    slow.open();
    await expect.poll(() => hook.posts.length).toBe(28);
  });

  test("misses no event that commits as it goes idle", async () => {
    const hook = await startHook();
    const run = async (task) => {
      for (const n of range(1, 6)) await task.step(`s${n}`, (step) => step.progress(`${n}`));
    };
    const { wire } = await startServer(run, localWebhooks());
    const tasks = await Promise.all(range(1, 60).map(() => startWithHook(wire, hook)));
    await expect
      .poll(() => hook.events().filter((event) => stateOf(event) === "COMPLETED"))
      .toHaveLength(60);
    for (const { id } of tasks)
      expectUnbroken(hook.events().filter((event) => fold([event]).id === id));
  });

  test("begins with a challenge if one is wanted, and posts nothing until it is echoed", async () => {
    const hook = await startHook(() => ({ status: 200, body: "Welcome" }));
    const { wire, server } = await startServer(echo, localWebhooks({ challenge: true }));
    const { id } = await startWithHook(wire, { url: `${hook.url}?a=b%20c` });
    await hook.asked(2);
    expect((await statusOf(server, id)).attempts[0].error).toBe("The challenge was not echoed");
    expect(hook.posts).toEqual([]);

    hook.answer = ({ url }) => ({
      status: 200,
      body: /^\/hook\?a=b%20c&validationToken=(\w+)$/.exec(url)?.[1],
    });
    expectUnbroken(await hook.until("COMPLETED"));
    expect(hook.requests.map(({ method }) => method).join()).toMatch(/^(GET,)+(POST,?){4}$/);
  });
});

describe("chunks", () => {
  test("that have queued up are joined, to the same task", async () => {
    const hook = await startHook(() => 503);
    const words = range(1, 3000).map((n) => `${n} `);
    const { wire } = await startServer(writer(...words, { data: 1 }, "end"), localWebhooks());
    const { id } = await startWithHook(wire, hook);
    const task = await wire.until(id, "COMPLETED");
    hook.answer = () => 200;

    const events = await hook.until("COMPLETED");
    expectUnbroken(events);
    expect(events.length).toBeLessThan(20);
    expect(fold(events).artifacts).toEqual(task.artifacts);
    expect(artifactText(task, "out")).toContain(words.join(""));
  });

  test("are the same ones when a post is repeated, whatever has come since", async () => {
    const [start, more] = [gate(), gate()];
    const hook = await startHook(({ event }) =>
      event.artifactUpdate ? 503 : start.pass().then(() => 200),
    );
    const { wire } = await startServer(writer("a", "b", more, "c", "d"), localWebhooks());
    const { id } = await startWithHook(wire, hook);
    await expect.poll(async () => artifactText(await wire.get(id), "out")).toBe("ab");
    start.open();
    await hook.asked(3);
    more.open();
    await wire.until(id, "COMPLETED");
    await hook.asked(hook.requests.length + 2);
    hook.answer = () => 200;

    expect(artifactText(fold(await hook.until("COMPLETED")), "out")).toBe("abcd");
    const refused = hook.requests[2];
    expect(hook.posts[2].body).toBe(refused.body);
  });

  test("of a discarded artifact are not sent once the task has ended", async () => {
    const held = gate();
    const hook = await startHook(() => held.pass().then(() => 200));
    const run = async (task) => {
      await task.artifact("whole", "kept");
      await writer("half a ", "secret", gate())(task);
    };
    const { wire } = await startServer({ run, partialArtifacts: "discard" }, localWebhooks());
    const { id } = await startWithHook(wire, hook);
    await expect.poll(async () => artifactText(await wire.get(id), "out")).toBe("half a secret");
    await wire.cancel(id);
    held.open();

    const events = await hook.until("CANCELED");
    expectUnbroken(events);
    expect(JSON.stringify(events)).not.toMatch(/half a|secret/);
    expect(artifactText(fold(events), "whole")).toBe("kept");
  });
});
