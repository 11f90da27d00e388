/** Does what agents do that is no business of the runtime's: it prints, and it reads files. */

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineAgent } from "longhaul";

export default defineAgent({
  name: "careless",
  description: "Prints, or reads a folder",
  run({ input }) {
    const folder = input.data?.folder;
    console.log(input.text);
    console.error(input.text);
    if (folder) for (const name of readdirSync(folder)) readFileSync(join(folder, name));
  },
});
