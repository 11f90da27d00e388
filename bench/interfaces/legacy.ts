/** A2A 0.3 over JSON-RPC, which names no version. */

import type { Part } from "longhaul";
import { envelope, overHttp, resultOf } from "./http.ts";
import { type Dial, type Request, type Result, unsupported } from "./line.ts";

const METHODS: Readonly<Partial<Record<Request["method"], string>>> = {
  SendMessage: "message/send",
  SendStreamingMessage: "message/stream",
  GetTask: "tasks/get",
};

const MEMBERS: Readonly<Record<string, keyof Result>> = {
  task: "task",
  "status-update": "statusUpdate",
  "artifact-update": "artifactUpdate",
};

export const legacy: Dial = (server) =>
  overHttp(server, {}, (request) => ({
    target: "/",
    body: envelope(METHODS[request.method] ?? unsupported(request), paramsOf(request)),
    read: (json) => resultOf(JSON.stringify(JSON.parse(json, modernise))),
  }));

function paramsOf({ params }: Request): object {
  if (!("message" in params)) return params;
  const parts = params.message.parts.map(legacyPart);
  return {
    message: { ...params.message, kind: "message", role: "user", parts },
    configuration: { blocking: true },
  };
}

function legacyPart({ text, data, raw, filename }: Part): object {
  if (raw !== undefined) return { kind: "file", file: { bytes: raw, name: filename } };
  return text === undefined ? { kind: "data", data } : { kind: "text", text };
}

/** Only what the checks read. A reply that is not in 0.3's spelling then fails them. */
function modernise(key: string, value: unknown): unknown {
  if (key === "state") return `TASK_STATE_${`${value}`.toUpperCase().replace("-", "_")}`;
  return key === "result" ? { [`${MEMBERS[(value as { kind: string }).kind]}`]: value } : value;
}
