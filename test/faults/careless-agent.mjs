/** Does what agents do that is no business of the runtime's: it prints, and it reads files. */

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineAgent } from "longhaul";

/** As the sqlite3 shell would. */
const PEEK = `require("better-sqlite3")(process.argv[1]).exec("SELECT 1 FROM tasks").close()`;

export default defineAgent({
  name: "careless",
  description: "Prints, or reads a folder",
  run({ input }) {
    const folder = input.data?.folder;
    console.log(input.text);
    console.error(input.text);
    if (!folder) return;

    for (const name of readdirSync(folder)) readFileSync(join(folder, name));
    execFileSync(process.execPath, ["-e", PEEK, join(folder, "tasks.db")]);
  },
});
