import { describeDuration } from "../../protocol/duration.ts";
import { LonghaulError } from "../../protocol/errors.ts";
import { ClientError } from "../errors.ts";
import { abortable, after, either } from "../time.ts";

/** How Node says why a fetch failed. Browsers do not say. */
interface Failure {
  code?: string;
  syscall?: string;
  message?: string;
  /** OpenSSL's, without its codes and source lines. */
  reason?: string;
  cause?: Failure;
  errors?: Failure[];
}

/** One request's use of the network. Every wait on it is bounded and fails with a typed error. */
export class Connection {
  readonly signal: AbortSignal;
  readonly #origin: string;
  readonly #closer: AbortController = new AbortController();

  constructor(url: Pick<URL, "origin">, signal: AbortSignal | undefined) {
    this.#origin = url.origin;
    this.signal = either(this.#closer, signal);
  }

  async wait<T>(work: Promise<T>, timeout: number): Promise<T> {
    const clear = after(timeout, () => this.#closer.abort(this.#silence(timeout)));
    try {
      return await abortable(work, this.signal);
    } catch (error) {
      throw this.signal.aborted ? this.signal.reason : this.#explain(error);
    } finally {
      clear();
    }
  }

  close(): void {
    this.#closer.abort();
  }

  #silence(timeout: number): ClientError {
    const waited = describeDuration(Math.max(0, Math.round(timeout)));
    return new ClientError("NO_RESPONSE", `${this.#origin} was silent for ${waited}`, {
      hint: "Check the agent and the network, or allow it longer",
    });
  }

  #explain(cause: unknown): LonghaulError {
    const thrown = Object(cause) as Failure;
    const failure = cause instanceof LonghaulError ? cause : (thrown.cause ?? thrown);
    // A `fetch` of the caller's own may refuse an address, and has then said why.
    if (failure instanceof LonghaulError) return failure;

    const { code = "", message } = failure;
    const reason = `${this.#origin}: ${failure.reason || message || code}`;
    if (/CERT|_SSL_|_TLS_|UNABLE_TO_VERIFY/.test(code)) {
      const hint = "Check whether the address is http or https, and the server's certificate";
      return new ClientError("UNTRUSTED_CERTIFICATE", `No secure link to ${reason}`, {
        hint,
        cause,
      });
    }
    if (message === "bad port" || (failure.errors ?? [failure]).every(isBeforeSending)) {
      const hint = "Check the address, and that the agent is running";
      return new ClientError("UNREACHABLE", `Cannot reach ${reason}`, { hint, cause });
    }
    const hint = "Check the agent and the network";
    return new ClientError("CONNECTION_LOST", `Lost the connection to ${reason}`, { hint, cause });
  }
}

function isBeforeSending({ code, syscall }: Failure): boolean {
  return syscall === "connect" || syscall === "getaddrinfo" || code === "UND_ERR_CONNECT_TIMEOUT";
}
