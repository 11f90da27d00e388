/** Where a reader types the samples. Each goes to a bash of its own, which stops at a failure. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import { delimiter, dirname, join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { Wire } from "../../support/wire.ts";
import { fillIn } from "../pages.ts";
import { makeHome } from "./home.ts";

const ADDRESS =
  /(?<=:\/\/)[^/\s"']+|(?<=(?:-a|_CARD|--host|--(?:grpc-)?port)[ =])(?!\w+:\/\/)[^/\s]+|(?:localhost|127\.0\.0\.1):\d+/g;
/** The system's ports and those of `freePort` have five digits, and the manual's have four. */
const OURS = /^(\S+@)?(localhost|127\.0\.0\.1):\d{5}$|^127\.0\.0\.2$|^0$/;

const LAST_COMMAND = "The last command begins";

const NPM_FETCHES_NOTHING = {
  npm_config_offline: "true",
  npm_config_yes: "false",
  npm_config_audit: "false",
  npm_config_update_notifier: "false",
};

/** The lines of a sample, with continued ones joined, and without comments and blank ones. */
export function commandsOf(code) {
  return code.split(/(?<!\\)\n/).filter((line) => /^[^#]/.test(line));
}

/** The addresses and ports in a script that are not those of a test's own servers. */
export function foreignAddresses(script) {
  return (script.replace(/ # .*/g, "").match(ADDRESS) ?? []).filter((each) => !OURS.test(each));
}

/** Puts a server's port in place of the manual's. */
export function portOf({ url }) {
  return { 4100: new URL(url).port };
}

export class Terminal {
  /** The commands that have been run, as the page has them. */
  typed = [];

  constructor() {
    const { home, bin } = makeHome();
    this.folder = join(home, "project");
    this.env = {
      PATH: [bin, dirname(process.execPath), process.env.PATH].join(delimiter),
      HOME: home,
      XDG_CACHE_HOME: process.env.XDG_CACHE_HOME,
      LONGHAUL_PORT: "0",
      ...NPM_FETCHES_NOTHING,
    };
  }

  path(name) {
    return join(this.folder, name);
  }

  cd(folder) {
    this.folder = this.path(folder);
  }

  /** Runs commands to their end, and gives their standard output. */
  async run(code, replace) {
    const { output, ended } = this.#start(code, replace);
    expect(await ended, output.stdout + output.stderr).toBe(0);
    return output.stdout;
  }

  /** Runs commands of which the last is a server, until it is listening. */
  async serve(code, replace, neverCalled) {
    const marked = commandsOf(code).toSpliced(-1, 0, `echo ${LAST_COMMAND}`).join("\n");
    const { output, isOver, kill } = this.#start(marked, replace, neverCalled);
    const urlOf = () => /listening on (http:\/\/127\.0\.0\.\d:\d+)\n/.exec(output.stdout)?.[1];
    await expect.poll(() => isOver() || urlOf()).toBeTruthy();
    expect(urlOf(), output.stdout + output.stderr).toBeDefined();
    expect(output.stdout, "What follows a server is never run").toContain(LAST_COMMAND);
    return { url: urlOf(), wire: new Wire(urlOf()), output, kill };
  }

  #start(code, replace = {}, neverCalled = []) {
    const script = fillIn(code, replace);
    expect(foreignAddresses(script)).toEqual(neverCalled);
    this.typed.push(...commandsOf(code));

    // In a process group of its own, so that what it starts can be killed with it.
    const options = { cwd: this.folder, env: this.env, detached: true };
    const child = spawn("bash", ["--norc", "-eo", "pipefail", "-c", script], options);
    child.stdin.end();
    const output = { stdout: "", stderr: "" };
    for (const name of Object.keys(output))
      child[name].on("data", (text) => (output[name] += text));

    const ended = once(child, "close").then(([status]) => status);
    const isOver = () => child.exitCode !== null || child.signalCode !== null;
    const kill = async () => {
      if (!isOver()) process.kill(-child.pid, "SIGKILL");
      await ended;
    };
    onTestFinished(kill);
    return { output, ended, isOver, kill };
  }
}
