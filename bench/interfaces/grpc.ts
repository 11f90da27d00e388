/** gRPC on bare HTTP/2, so that here too a reply is decoded only after the clock has stopped. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, type IncomingHttpHeaders } from "node:http2";
import * as sdk from "@a2a-js/sdk";
import { A2AService } from "@a2a-js/sdk/server/grpc";
import type { AgentCard } from "longhaul";
import { VERSION } from "./http.ts";
import { asResult, type Dial, type Request, unsupported } from "./line.ts";

export const SERVE_GRPC: readonly string[] = ["--grpc-port", "0"];

/** Before each message: whether it is compressed, and its length. */
const PREFIX_BYTES: number = 5;

interface Codec {
  path: string;
  encode(json: unknown): Buffer;
  decode(bytes: Buffer): object;
}

const { sendMessage, sendStreamingMessage, getTask, listTasks } = A2AService;
const CODECS: Readonly<Partial<Record<Request["method"], Codec>>> = {
  SendMessage: codec(sendMessage, sdk.SendMessageRequest, sdk.SendMessageResponse),
  SendStreamingMessage: codec(sendStreamingMessage, sdk.SendMessageRequest, sdk.StreamResponse),
  GetTask: codec(getTask, sdk.GetTaskRequest, sdk.Task),
  ListTasks: codec(listTasks, sdk.ListTasksRequest, sdk.ListTasksResponse),
};

export const grpc: Dial = async ({ url }) => {
  const session = connect(await addressOn(url));
  await once(session, "connect");
  // A stream that is open is told too.
  session.on("error", () => {});

  return {
    async call(request) {
      const { path, encode, decode } = CODECS[request.method] ?? unsupported(request);
      const stream = session.request({
        ":method": "POST",
        ":path": path,
        "content-type": "application/grpc",
        te: "trailers",
        ...VERSION,
      });
      const pieces: Buffer[] = [];
      let ending: IncomingHttpHeaders = {};
      for (const name of ["response", "trailers"]) stream.on(name, (fields) => (ending = fields));
      stream.on("data", (bytes: Buffer) => pieces.push(bytes)).end(framed(encode(request.params)));
      await once(stream, "end");

      return () => {
        assert.equal(ending["grpc-status"], "0", `The server answered ${ending["grpc-message"]}`);
        return messagesOf(Buffer.concat(pieces)).map((bytes) => asResult(request, decode(bytes)));
      };
    },
    close: () => session.destroy(),
  };
};

async function addressOn(url: string): Promise<string> {
  const response = await fetch(`${url}/.well-known/agent-card.json`, { headers: VERSION });
  const { supportedInterfaces } = (await response.json()) as AgentCard;
  const entry = supportedInterfaces.find(({ protocolBinding }) => protocolBinding === "GRPC");
  assert.ok(entry, "The card offers no gRPC");
  return `http://${entry.url.replace(/^\w+:\/\//, "")}`;
}

function codec<In, Out>(
  method: {
    path: string;
    requestSerialize(value: In): Buffer;
    responseDeserialize(b: Buffer): Out;
  },
  input: { fromJSON(json: unknown): NoInfer<In> },
  output: { toJSON(value: NoInfer<Out>): unknown },
): Codec {
  return {
    path: method.path,
    encode: (json) => method.requestSerialize(input.fromJSON(json)),
    decode: (bytes) => output.toJSON(method.responseDeserialize(bytes)) as object,
  };
}

function framed(message: Buffer): Buffer {
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

function messagesOf(bytes: Buffer): Buffer[] {
  const messages: Buffer[] = [];
  for (let at = 0; at < bytes.length; ) {
    const start = at + PREFIX_BYTES;
    at = start + bytes.readUInt32BE(at + 1);
    messages.push(bytes.subarray(start, at));
  }
  return messages;
}
