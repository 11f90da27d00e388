import { ERROR_MAPPINGS, explain, ProtocolError } from "../../protocol/errors.ts";
import { CHALLENGE_PARAMETER } from "../../protocol/webhooks.ts";
import { RemoteAgent } from "../agent.ts";
import { connect } from "../connect.ts";
import { Inbox } from "./inbox.ts";
import type { Settings } from "./options.ts";
import { type Post, parseBody, parseStrangersBody, readBody, readPost } from "./post.ts";
import { type Header, Proof } from "./proof.ts";

/** A request, from whichever kind of server. */
export interface Arrival {
  method: string;
  url: string;
  header: Header;
  body(): AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export interface Answer {
  status: number;
  text: string;
}

interface Source {
  agent: RemoteAgent;
  proof: Proof;
}

/** Checks each request, and passes what is genuine to its task's inbox. */
export class Reception {
  readonly #settings: Settings;
  /** The least recently used first. */
  readonly #inboxes: Map<string, Inbox> = new Map();
  #source: Promise<Source> | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Never rejects. A 2xx means that the handler has taken all that the post had to say. */
  async receive(arrival: Arrival): Promise<Answer> {
    try {
      const source = await this.#connected();
      const admitted = await this.#admit(source.proof, arrival).catch(refusal);
      if ("status" in admitted) return admitted;

      await this.#inbox(source, admitted.taskId).take(admitted);
      return { status: 200, text: "" };
    } catch (error) {
      this.#settings.onError(error);
      return { status: 503, text: "The post could not be taken; send it again" };
    }
  }

  /** A post to take, or the whole answer to a challenge. */
  async #admit(proof: Proof, { method, url, header, body }: Arrival): Promise<Post | Answer> {
    const challenge = new URLSearchParams(url.replace(/^[^?]*/, "")).get(CHALLENGE_PARAMETER);
    const isChallenge = method === "GET" && challenge !== null;
    if (method !== "POST" && !isChallenge) return { status: 405, text: "Use POST" };

    const claims = await proof.ofHeaders(header);
    if (isChallenge) {
      await proof.ofTask(header, claims?.taskId ?? "");
      return { status: 200, text: challenge };
    }

    const bytes = await readBody(body(), this.#settings.maxBodyBytes);
    await proof.ofBody(bytes, claims);
    const isKnown = claims !== undefined || typeof this.#settings.token === "string";
    const json = isKnown ? parseBody(bytes) : parseStrangersBody(bytes);
    const post = readPost(json, header, claims);
    await proof.ofTask(header, post.taskId);
    return post;
  }

  #inbox({ agent, proof }: Source, taskId: string): Inbox {
    const { onEvent, maxTasks } = this.#settings;
    const inbox = this.#inboxes.get(taskId) ?? new Inbox(agent, proof.isSigned, onEvent);
    this.#inboxes.delete(taskId);

    for (const [id, oldest] of this.#inboxes) {
      if (this.#inboxes.size < maxTasks) break;
      if (!oldest.isBusy) this.#inboxes.delete(id);
    }
    this.#inboxes.set(taskId, inbox);
    return inbox;
  }

  /** Not before the first post, so that a receiver can start while its agent is down. */
  #connected(): Promise<Source> {
    const open = async (given: Settings["agent"]): Promise<Source> => {
      const agent = given instanceof RemoteAgent ? given : await connect(given);
      return { agent, proof: new Proof(agent, this.#settings) };
    };
    this.#source ??= open(this.#settings.agent).catch((error) => {
      this.#source = undefined;
      throw error;
    });
    return this.#source;
  }
}

function refusal(error: unknown): Answer {
  if (!(error instanceof ProtocolError)) throw error;
  return { status: ERROR_MAPPINGS[error.code].http, text: explain(error) };
}
