/** Imports point down the layout only. */

import { existsSync, readdirSync, readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { join, posix, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

const ROOT = fileURLToPath(new URL("..", import.meta.url));

/** From the top. Places on one level do not import each other. */
const LEVELS = [
  ["dashboard"],
  ["src/cli"],
  ["src/testing", "src/sdk", "src/receiver"],
  ["src/index"],
  ["src/server"],
  ["src/delegation", "src/push", "src/archive"],
  ["src/agent"],
  ["src/tasks"],
  ["src/store", "src/client"],
  ["src/protocol"],
];

const IMPORT =
  /^(?:(?:import|export)\s+(?<type>type\s)?[\w\s{},*$]*?\bfrom\s*|import\s*)"(?<fixed>[^"]+)"|\b(?:import|require)\(\s*"(?<lazy>[^"]+)"/gm;

const levelOf = (place) => LEVELS.findIndex((level) => level.includes(place));
const placeOf = (path) => /^(src\/)?[^/.]*/.exec(path)[0];

/** Where an import leads, if that is in this package. */
function targetOf(file, specifier) {
  const [name, entry = "index"] = specifier.split("/");
  if (name === "longhaul") return `src/${entry}`;
  return name.startsWith(".") ? placeOf(posix.join(file, "..", specifier)) : undefined;
}

function isAllowed(file, specifier, isTypeOnly) {
  const [from, to] = [placeOf(file), targetOf(file, specifier)];
  if (to === undefined) return !(from === "src/protocol" && isBuiltin(specifier));
  if (to === from) return true;
  // The operator API's types are in the server; none of its code may reach the page.
  if (from === "dashboard") return to === "src/protocol" || (to === "src/server" && isTypeOnly);
  return levelOf(to) > levelOf(from);
}

function violations(file, source) {
  if (levelOf(placeOf(file)) < 0) return [`${file} has no place in the layout`];
  return [...source.matchAll(IMPORT)].flatMap(({ groups: { type, fixed, lazy } }) =>
    isAllowed(file, fixed ?? lazy, Boolean(type)) ? [] : `${file} imports ${fixed ?? lazy}`,
  );
}

test("every import in the product points down the layout", () => {
  const files = ["src", "dashboard"]
    .filter((folder) => existsSync(join(ROOT, folder)))
    .flatMap((folder) =>
      readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name)),
    )
    .map((file) => file.replaceAll(sep, "/"))
    .filter((file) => /(?<!\.test)\.tsx?$/.test(file) && !file.includes("node_modules"));

  expect(files).toContain("src/server/http/sse.ts");
  const found = files.flatMap((file) => violations(file, readFileSync(join(ROOT, file), "utf8")));
  expect(found).toEqual([]);
});

test.each([
  ["src/store/a.ts", 'import { a } from "../tasks/core.ts";'],
  ["src/store/sqlite/a.ts", 'import type {\n  A,\n  B,\n} from "../../agent/task.ts";'],
  ["src/tasks/a.ts", 'export * from "../server/serve.ts";'],
  ["src/agent/a.ts", 'const { a } = await import("../push/outbox.ts");'],
  ["src/server/a.ts", 'import "../cli/main.ts";'],
  ["src/server/a.ts", 'import { a } from "../index.ts";'],
  ["src/server/a.ts", 'import { a } from "../../dashboard/a.ts";'],
  ["src/delegation/a.ts", 'import { a } from "longhaul";'],
  ["src/archive/a.ts", 'import { a } from "../blobs/a.ts";'],
  ["src/client/a.ts", 'import type { A } from "../store/rows.ts";'],
  ["src/protocol/a.ts", 'import { a } from "node:crypto";'],
  ["src/protocol/a.ts", 'import a from "fs";'],
  ["src/cli/a.ts", 'import { a } from "../../test/support/wire.ts";'],
  ["dashboard/src/a.tsx", 'import { a } from "../../src/server/operator.ts";'],
  ["dashboard/src/a.tsx", 'import type { A } from "../../src/tasks/core.ts";'],
  ["src/utils/a.ts", ""],
])("the check fails for %s with %j", (file, source) => {
  expect(violations(file, source)).toHaveLength(1);
});

test.each([
  ["src/delegation/a.ts", 'import { connect } from "../client/index.ts";'],
  ["src/client/a.ts", 'import { a } from "../protocol/json.ts";\nimport "node:http";'],
  ["src/protocol/a.ts", 'import { z } from "zod";\n/**\n * import { a } from "longhaul";\n */'],
  ["dashboard/src/a.tsx", 'import type { A } from "../../src/server/operator.ts";'],
])("the check passes %s with %j", (file, source) => {
  expect(violations(file, source)).toEqual([]);
});
