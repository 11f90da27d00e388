import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { expect, onTestFinished } from "vitest";
import { CLI } from "./process.ts";

export const CTRL_C = "\x03";
export const CTRL_D = "\x04";
const ERASE_LINE = "\r\x1b[K";

/** The built `longhaul` command on a real terminal, made by util-linux's `script`. */
export function spawnOnTerminal(args, { env, cwd } = {}) {
  const words = [process.execPath, CLI, ...args].map(
    (word) => `'${word.replaceAll("'", "'\\''")}'`,
  );
  const command = `stty cols 200 rows 50; exec ${words.join(" ")}`;
  const child = spawn("script", ["--quiet", "--return", "--flush", "-c", command, "/dev/null"], {
    env: { PATH: process.env.PATH, SHELL: "/bin/sh", TERM: "xterm-256color", ...env },
    cwd,
  });
  onTestFinished(() => void child.kill("SIGKILL"));

  let raw = "";
  let position = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => (raw += text));
  const plain = () => stripVTControlCharacters(raw);

  return {
    type: (keys) => child.stdin.write(keys),

    /** Waits until the text is drawn, after whatever was last waited for. */
    async sees(text) {
      await expect.poll(() => plain().slice(position)).toContain(text);
      position = plain().indexOf(text, position) + text.length;
    },

    /** `raw` is every byte. `screen` is what stays: of a line that was redrawn, the last drawing. */
    exited: once(child, "close").then(([code]) => {
      const lines = raw.split(/\r*\n/).map((line) => line.split(ERASE_LINE).at(-1));
      return { code, raw, screen: stripVTControlCharacters(lines.join("\n")) };
    }),
  };
}
