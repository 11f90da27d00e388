/** What the callers of a job do. */

import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { QUESTION_KEY, questionOf } from "../../src/protocol/extensions.ts";
import { bytesOf } from "./bytes.mjs";
import { Caller, isEnd, NOT_CANCELABLE, numberOf, statusOf, UNSUPPORTED } from "./caller.ts";
import { several } from "./plan.ts";

const messageOf = (parts, fields) => ({
  messageId: randomUUID(),
  role: "ROLE_USER",
  parts,
  ...fields,
});

/** Plays every caller of one job until its task has ended, or until `signal`. Never rejects. */
export async function runJob(job, urls, webhooks, signal) {
  const asked = new Set();
  const roles = [];
  const play = (role, offset = roles.length) => {
    const caller = new Caller(urls, job.firstNode + offset, job.told, signal);
    roles.push(
      role(caller).catch((error) => signal.aborted || job.failures.push(`${error.message}`)),
    );
  };

  const onEvent = (event) => {
    if (job.taskId === undefined) {
      job.taskId = event.task.id;
      // The first replays the log from its start, and the others begin with a snapshot.
      several(job.observers, (index) =>
        play((caller) => caller.follow(job.taskId, index ? undefined : 0)),
      );
      if (job.cancelAfter !== undefined) play((caller) => cancel(job, caller));
    }

    const question = statusOf(event)?.message;
    const name = questionOf(question)?.name;
    if (!name || asked.has(name)) return;
    asked.add(name);
    // The prompt says which task of the tree is asking.
    const [{ text: prompt }] = question.parts;
    job.answers[prompt] ??= randomUUID();
    const fields = { taskId: job.taskId, metadata: { [QUESTION_KEY]: name } };
    const answer = messageOf([{ text: job.answers[prompt] }], fields);
    several(job.copies, () => play((caller) => reply(job, caller, answer)));
  };

  const { path, stages } = job;
  const uploads = stages.flat().filter(({ kind }) => kind === "upload");
  const files = uploads.map(({ size }) => ({ raw: bytesOf(path, size).toString("base64") }));
  const request = {
    message: messageOf([{ data: { path, stages } }, ...files]),
    configuration: {
      returnImmediately: job.how === "immediate",
      taskPushNotificationConfig: job.posts && { url: webhooks.urlFor(job) },
    },
  };
  several(job.copies, () => play((caller) => send(job, caller, request, onEvent)));
  // Roles are added while this waits.
  for (const role of roles) await role;
}

async function send({ how }, caller, request, onEvent) {
  const method = how === "streaming" ? "SendStreamingMessage" : "SendMessage";
  const events = await caller.call(method, request, onEvent);

  const last = events.at(-1);
  if (!isEnd(last)) await caller.follow(events[0].task.id, numberOf(last), onEvent);
}

async function reply(job, caller, message) {
  await caller
    .call("SendMessage", { message, configuration: { returnImmediately: true } })
    .catch((error) => {
      // Only a cancel may get to the question first.
      if (error.code !== UNSUPPORTED || job.cancelAfter === undefined) throw error;
    });
}

async function cancel(job, caller) {
  await sleep(job.cancelAfter);
  await caller.call("CancelTask", { id: job.taskId }).catch((error) => {
    if (error.code !== NOT_CANCELABLE) throw error;
  });
}
