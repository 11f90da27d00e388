import { expect, test } from "vitest";
import { defineAgent } from "./define.ts";
import { check, stepOptions } from "./options.ts";

test("a misspelt field of an agent is reported, and not the one that it leaves missing", () => {
  expect(() => defineAgent({ name: "a", descripton: "b", run() {} })).toThrow(
    'There is no option "descripton". Did you mean "description"?',
  );
});

test.each([
  [{ retries: 3 }, 'Did you mean "retry"?'],
  [{ timeoutMs: 3 }, 'Did you mean "timeout"?'],
  [{ retry: { max_delay: 3 } }, 'Did you mean "maxDelay"?'],
  [{ colour: 3 }, "The options are retry, timeout"],
])("the step options %j get: %s", (options, advice) => {
  expect(() => check(stepOptions, options, "task.step")).toThrow(advice);
});
