import { type Agent, defineAgent } from "longhaul";
import type { Passage } from "../text/passages.ts";
import { type Claim, sentences } from "./draft.ts";
import { listFolder } from "./folder.ts";
import { dataOf, draft } from "./messages.ts";

/** It trusts no other agent's copy of the sources: it reads the folder for itself. */
export function verifier(folder: string): Agent {
  return defineAgent({
    name: "verify",
    description: "Checks that each claim of a draft is a sentence of the passage that it cites",

    async run(task) {
      const { claims } = dataOf(task, draft);

      return task.step("check", async () => {
        const cited = new Map<string, Passage[]>();
        for (const { name, read } of await listFolder(folder)) {
          if (claims.some(({ document }) => document === name)) cited.set(name, await read());
        }
        return {
          problems: claims.flatMap((claim) => problemOf(claim, cited.get(claim.document)) ?? []),
        };
      });
    },
  });
}

/** Only a whole sentence will do, since part of one may say the opposite. */
function problemOf({ text, document, line }: Claim, passages?: Passage[]): string | undefined {
  if (!passages) return `There is no document named ${document}.`;
  const isSaid = passages.some(
    (passage) => passage.line === line && sentences(passage.text).includes(text),
  );
  return isSaid ? undefined : `${document}, line ${line}, does not say "${text}"`;
}
