/** Finds the programs that tests run, and installs those that are missing. */

import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const run = promisify(execFile);
const TOOLS = fileURLToPath(new URL("../../.tools", import.meta.url));

/** The package that has each program, and its file if that has another name. */
export const PROGRAMS = {
  initdb: { conda: "postgresql", debian: "postgresql" },
  pgbouncer: { debian: "pgbouncer" },
  nginx: { conda: "nginx", debian: "nginx-light" },
  weed: { conda: "seaweedfs" },
  // The whole browser builds a window for each test, which costs more than the page in it.
  chromium: { debian: "chromium-headless-shell", file: "chromium-headless-shell" },
  curl: { debian: "curl" },
  jq: { conda: "jq", debian: "jq" },
};

function find(name) {
  const debian = "/usr/lib/postgresql";
  const folders = [
    ...(existsSync(debian)
      ? readdirSync(debian).map((version) => join(debian, version, "bin"))
      : []),
    ...(process.env.PATH ?? "").split(delimiter),
    "/usr/sbin",
    join(TOOLS, name, "bin"),
    join(TOOLS, name, "sbin"),
  ];
  const file = PROGRAMS[name]?.file ?? name;
  return folders.map((folder) => join(folder, file)).find((path) => existsSync(path));
}

/** From conda-forge into `.tools`, or from Debian when root. Call it for one program at a time. */
export async function install(name) {
  const { conda, debian } = PROGRAMS[name];
  const attempt = (command, args) => {
    console.log(`Installing ${name}: ${command} ${args.join(" ")}`);
    const env = { ...process.env, DEBIAN_FRONTEND: "noninteractive" };
    return run(command, args, { env }).catch((error) => console.warn(error.message));
  };

  const installer = conda && ["micromamba", "mamba", "conda"].map(find).find(Boolean);
  if (!find(name) && installer) {
    const channel = ["--override-channels", "-c", "conda-forge"];
    await attempt(installer, ["create", "-q", "-y", "-p", join(TOOLS, name), ...channel, conda]);
  }
  if (!find(name) && debian && process.getuid?.() === 0 && find("apt-get")) {
    await attempt("apt-get", ["update", "-qq"]);
    await attempt("apt-get", ["install", "-y", "-qq", "--no-install-recommends", debian]);
  }
}

/** The program's path. If it is missing: undefined, for `describe.skipIf`, or in CI an error. */
export async function program(name) {
  const path = find(name);
  if (path) return path;

  const { conda, debian } = PROGRAMS[name];
  const sources = [debian && `Debian's ${debian}`, conda && `conda-forge's ${conda}`].filter(
    Boolean,
  );
  const advice = `${name} is missing: install ${sources.join(" or ")}`;
  if (process.env.CI === "true") throw new Error(advice);
  console.warn(`Skipping some tests. ${advice}`);
  return undefined;
}
