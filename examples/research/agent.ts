/**
 * Answers a question from a folder of documents, by way of three other agents and a person:
 * retrieve, summarise, approve, verify. The task is parked while any of them has the work.
 */

import { defineAgent, type TaskContext } from "longhaul";
import { z } from "zod";
import { asText } from "../text/escape.ts";
import { type Claim, readDraft, writeDraft } from "./draft.ts";
import { draft, findings, review } from "./messages.ts";

const MAX_QUESTION_LENGTH: number = 500;
const MAX_ROUNDS: number = 3;

const ADVICE: string =
  'Answer "yes" to publish it, "no" to drop it, or with the draft as you want it: ' +
  "one sentence to a line, each ending with its [document, line number]";

/** True, false or an edited draft. Only a plain yes approves: "yes, but…" is refused. */
const decision: z.ZodType<boolean | Claim[]> = z
  .union([z.boolean(), z.string()], ADVICE)
  .transform((answer, context) => {
    if (typeof answer === "boolean") return answer;
    if (/^\W*(y|yes|ok|okay|approved?)\W*(please\W*)?$/i.test(answer)) return true;
    if (/^\W*(n|no|nope|reject)\W*(thanks\W*)?$/i.test(answer)) return false;

    const edited = draft.safeParse({ claims: readDraft(answer) }).data;
    if (!edited) context.addIssue(ADVICE);
    return edited?.claims ?? z.NEVER;
  });

export default defineAgent({
  name: "research",
  description: "Answers a question from a folder of documents, with checked sources",
  skills: [
    {
      id: "research",
      name: "Research a question",
      description: "Send a question. You approve or edit the draft, and a verifier checks it.",
      tags: ["research", "documents"],
      examples: ["What happens to a step after a crash?"],
      needsApproval: true,
    },
  ],
  defaultOutputModes: ["text/markdown"],

  async run(task) {
    const question = task.input.text.trim();
    if (!question || question.length > MAX_QUESTION_LENGTH) {
      return task.reject(`Send a question as text, of up to ${MAX_QUESTION_LENGTH} characters.`);
    }

    await task.progress("Searching the documents");
    const retrieved = await task.delegate("retrieve", { to: "retrieve", message: question });
    // Another agent's output is input like any other, so it is parsed.
    const found = findings.parse(retrieved.data);
    const skipped = found.skipped.map((reason) => `Not read: ${asText(reason)}`);
    if (found.passages.length === 0) {
      return task.reject(["No document says anything about that.", ...skipped].join("\n\n"));
    }

    await task.progress("Drafting an answer");
    const summary = await task.delegate("summarise", { to: "summarise", message: found });
    const claims = await approveAndVerify(task, draft.parse(summary.data).claims, skipped);

    const report = [`# ${asText(question)}`, writeDraft(claims), ...skipped].join("\n\n");
    await task.artifact("report.md", `${report}\n`, { mediaType: "text/markdown" });
  },
});

/** The verifier goes last: a person may edit the draft, and the documents may change meanwhile. */
async function approveAndVerify(
  task: TaskContext,
  claims: Claim[],
  notes: string[],
): Promise<Claim[]> {
  for (let round = 1; ; round++) {
    const prompt = [...notes, "The draft:", writeDraft(claims), `${ADVICE}.`].join("\n\n");
    const { data } = await task.ask(`approve ${round}`, prompt, { schema: decision });
    if (data === false) return task.reject("The draft was not approved.");
    if (data !== true) claims = data;

    const checked = await task.delegate(`verify ${round}`, { to: "verify", message: { claims } });
    const { problems } = review.parse(checked.data);
    if (problems.length === 0) return claims;

    notes = ["The verifier rejected the draft.", ...problems.map(asText)];
    if (round === MAX_ROUNDS) return task.reject(notes.join("\n\n"));
  }
}
