import { type Client, Metadata as GrpcMetadata, type StatusObject, status } from "@grpc/grpc-js";
import { type AgentInterface, CARD_PATH } from "../../protocol/card.ts";
import { explain, invalidField } from "../../protocol/errors.ts";
import type { Metadata } from "../../protocol/types.ts";
import type { Discovery } from "../discovery.ts";
import { ClientError, hasCode, invalidResponse, tooLarge } from "../errors.ts";
import { Connection } from "../http/connection.ts";
import { type Http, secretsIn, validHeaders } from "../http/http.ts";
import { after } from "../time.ts";
import {
  mapBatches,
  type StreamMethod,
  type Transport,
  type TransportCall,
  type UnaryMethod,
} from "../transport.ts";
import { limitsIn, tooHeavy } from "../weight.ts";
import type { GrpcOptions } from "./binding.ts";
import { Channel, probe } from "./channel.ts";
import { asIs, RPCS, type Rpc } from "./codec.ts";
import { requireFewKeys } from "./keys.ts";
import { failureOf } from "./refusal.ts";
import { Replies } from "./replies.ts";
import { requireKnownHost, type Target, targetOf } from "./target.ts";

export class GrpcTransport implements Transport {
  readonly isTrusted: boolean;
  readonly httpUrl: string;
  readonly #http: Http;
  readonly #options: GrpcOptions;
  readonly #target: Target;
  readonly #channel: Channel;
  readonly #maxMessageBytes: number;

  constructor({ url }: AgentInterface, http: Http, found: Discovery, options: GrpcOptions) {
    const { fetch, maxEventBytes, maxTaskBytes, requestTimeout } = http.settings;
    const cardUrl = new URL(found.cardUrl);
    this.#http = http;
    this.#options = options;
    this.#target = targetOf(url, cardUrl, http);
    if (fetch && !options.anyHost) requireKnownHost(this.#target, cardUrl);

    this.isTrusted = this.#target.origin !== undefined;
    this.httpUrl = httpUrlOf(found);
    this.#maxMessageBytes = Math.max(maxEventBytes, maxTaskBytes);
    this.#channel = new Channel(this.#target, {
      maxMessageBytes: this.#maxMessageBytes,
      timeout: requestTimeout,
      insecure: options.insecure,
    });
  }

  async call(method: UnaryMethod, params: Metadata, call: TransportCall): Promise<unknown> {
    let result: unknown;
    for await (const [response] of this.#exchange(RPCS[method], params, call)) result ??= response;
    return result;
  }

  stream(method: StreamMethod, params: Metadata, call: TransportCall): AsyncIterable<unknown[]> {
    return this.#exchange(RPCS[method], params, call);
  }

  async *#exchange(rpc: Rpc, params: Metadata, call: TransportCall): AsyncGenerator<unknown[]> {
    const request = this.#encode(rpc, params);
    const attempt = (refresh: boolean): AsyncGenerator<unknown[]> =>
      mapBatches(this.#attempt(rpc, request, call, refresh), (bytes) => this.#decode(rpc, bytes));

    let hasAnswered = false;
    try {
      for await (const batch of attempt(false)) {
        hasAnswered ||= batch.length > 0;
        yield batch;
      }
    } catch (error) {
      const canRefresh = typeof this.#http.settings.credentials === "function" && !hasAnswered;
      if (!canRefresh || !hasCode(error, "UNAUTHENTICATED")) throw error;
      yield* attempt(true);
    }
  }

  async *#attempt(
    rpc: Rpc,
    request: Buffer,
    call: TransportCall,
    refresh: boolean,
  ): AsyncGenerator<Buffer[]> {
    const { address, origin } = this.#target;
    const connection = new Connection({ origin: address }, call.signal);
    const secrets = origin
      ? await this.#http.credentialsWithin(connection, origin, refresh, call)
      : {};
    const metadata = this.#metadata({ ...call.headers, ...secrets });
    const client = await this.#channel.ready(call.signal);

    const replies = new Replies(
      client.makeServerStreamRequest(rpc.path, asIs, asIs, request, metadata),
    );
    // Nobody may be reading when the caller gives up.
    const cancel = (): void => replies.cancel();
    call.signal?.addEventListener("abort", cancel);
    try {
      // Only a subscription may be quiet from the start.
      let deadline = rpc.name === "SubscribeToTask" ? undefined : performance.now() + call.timeout;
      for (;;) {
        const batch = await (deadline
          ? connection.wait(replies.next(), deadline - performance.now())
          : this.#listen(client, replies, connection));
        if (!batch) break;
        if (batch.length > 0 && rpc.isStream) deadline = undefined;
        yield batch;
      }
    } catch (error) {
      // A connection that died without a word would swallow every later call too.
      if (hasCode(error, "NO_RESPONSE")) this.#channel.retire(client);
      throw error;
    } finally {
      call.signal?.removeEventListener("abort", cancel);
      cancel();
    }

    const ending = replies.status as StatusObject;
    this.#options.log?.(`< ${status[ending.code]} ${ending.details}`);
    if (ending.code === status.OK) return;
    const maxMessageBytes = this.#maxMessageBytes;
    throw failureOf(ending, { rpc, address, secrets: secretsIn(secrets), maxMessageBytes });
  }

  /** gRPC has no heartbeats, and servers punish frequent pings, so a quiet link is probed. */
  #listen(client: Client, replies: Replies, connection: Connection): Promise<Buffer[] | undefined> {
    const { idleTimeout } = this.#http.settings;
    const clear = after(idleTimeout / 2, async () => {
      // It throws if the client has been retired, and the stream is then soon renewed.
      const problem = await probe(client, idleTimeout / 2).catch(explain);
      if (problem === undefined) replies.heartbeat();
    });
    return connection.wait(replies.next(), idleTimeout).finally(clear);
  }

  #metadata(fields: Record<string, string>): GrpcMetadata {
    const headers = validHeaders(fields);
    this.#options.rewrite?.(headers);
    const metadata = new GrpcMetadata();
    for (const [name, value] of headers) {
      try {
        metadata.set(name, name.endsWith("-bin") ? Buffer.from(value, "base64") : value);
      } catch {
        // The library's own message quotes the value.
        throw new ClientError("INVALID_OPTION", `gRPC cannot carry the header "${name}"`, {
          hint: "Use letters, digits and -_. in its name, and printable ASCII in its value",
        });
      }
    }
    return metadata;
  }

  #encode(rpc: Rpc, params: Metadata): Buffer {
    const json = JSON.stringify(params);
    this.#options.log?.(`> ${rpc.name} ${this.#target.address} ${json}`);
    try {
      return rpc.request.encode(json);
    } catch (error) {
      throw invalidField("params", explain(error));
    }
  }

  #decode(rpc: Rpc, bytes: Buffer): unknown {
    const option = rpc.isStream ? "maxEventBytes" : "maxTaskBytes";
    const limit = this.#http.settings[option];
    if (bytes.length > limit)
      throw tooLarge(rpc.isStream ? "An event" : "A response", limit, option);

    const { maxTaskBytes } = this.#http.settings;
    const limits = limitsIn(maxTaskBytes);
    try {
      requireFewKeys(`${rpc.name} response`, bytes, limits);
      const response = rpc.response.decode(bytes, limits.jsonValues);
      this.#options.log?.(`< ${JSON.stringify(response)}`);
      return response;
    } catch (error) {
      if (hasCode(error, "INVALID_PARAMS")) throw tooHeavy(maxTaskBytes);
      throw invalidResponse(`it is not the protobuf that ${rpc.name} gives`, error);
    }
  }
}

/** An HTTP interface if the card has one, and otherwise the place that the card is under. */
function httpUrlOf({ card, cardUrl }: Discovery): string {
  const offer = card.supportedInterfaces.find(
    ({ protocolBinding, url }) => !/grpc/i.test(protocolBinding) && /^https?:/.test(url),
  );
  return offer?.url ?? cardUrl.replace(CARD_PATH, "");
}
