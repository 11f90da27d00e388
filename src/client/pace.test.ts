import { beforeEach, expect, test, vi } from "vitest";
import { ClientError, RemoteError } from "./errors.ts";
import { settingsFrom } from "./options.ts";
import { Pace } from "./pace.ts";

const settings = settingsFrom({});
const lost = new ClientError("CONNECTION_LOST", "Lost");
const busy = new RemoteError("OVERLOADED", "Busy");

function run(pace, count, round) {
  return Array.from({ length: count }, () =>
    pace.after(
      { kind: pace.next, owesSnapshot: true, brought: "nothing", duration: 0, ...round },
      true,
    ),
  );
}

beforeEach(() => {
  const random = vi.spyOn(Math, "random").mockReturnValue(1);
  return () => random.mockRestore();
});

test("reconnecting backs off while there is no news, with jitter, up to the longest delay", () => {
  const pace = new Pace(settings, true);
  expect(run(pace, 7, { brought: "old news" })).toEqual([
    500, 1000, 2000, 4000, 8000, 15_000, 15_000,
  ]);
  expect(run(pace, 1, { brought: "news" })).toEqual([250]);
  Math.random.mockReturnValue(0);
  expect(run(pace, 1, { brought: "news" })).toEqual([125]);
});

test("polling slows under load, recovers by degrees, and rests as long as a slow answer took", () => {
  const pace = new Pace(settings, false);
  expect(run(pace, 3, { error: busy })).toEqual([1500, 4500, 13_500]);
  expect(run(pace, 4, { brought: "news" })).toEqual([2000, 1000, 500, 500]);
  expect(run(pace, 1, { brought: "news", duration: 3000 })).toEqual([3000]);
});

test("streams that bring nothing give way to polling, and are later tried again", () => {
  const pace = new Pace(settings, true);
  run(pace, 2, { error: lost });
  expect(pace.next).toBe("stream");
  run(pace, 1, { error: lost });
  expect(pace.next).toBe("poll");
  run(pace, 20, { brought: "old news" });
  expect(pace.next).toBe("stream");
});

test("a quiet replay that is cut after hours of heartbeats is not an outage", () => {
  const pace = new Pace(settings, true);
  run(pace, 100, { owesSnapshot: false, brought: "heartbeats", duration: 3_600_000, error: lost });
  expect(pace.next).toBe("stream");
});

test("short outages do not add up over a quiet week", () => {
  const pace = new Pace(settings, true);
  const offline = new ClientError("UNREACHABLE", "Offline");
  for (let day = 0; day < 7; day++) {
    run(pace, 1, { owesSnapshot: false, brought: "heartbeats", duration: 270_000 });
    run(pace, 4, { owesSnapshot: false, error: offline });
  }
  expect(pace.next).toBe("stream");
});
