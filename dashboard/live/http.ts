import { LonghaulError } from "../../src/protocol/errors.ts";
import type { Refusal } from "../../src/server/operator/api.ts";

/** Where the page is served, under whatever path a proxy or a host server has given it. */
export const ROOT: string = new URL(".", document.baseURI).pathname.slice(0, -1);
export const API: string = `${ROOT}/api/`;

/** A read that hangs, as on a laptop that slept, would keep its view from ever refreshing. */
const READ_TIMEOUT: number = 30_000;

class RefusedError extends LonghaulError {
  readonly status: number;

  constructor(status: number, { code, message, hint }: Refusal["error"]) {
    super(code, message, { hint });
    this.status = status;
  }
}

export function statusOf(error: unknown): number | undefined {
  return error instanceof RefusedError ? error.status : undefined;
}

/** The server was not reached or could not answer, so asking again may help. */
export function isPassing(error: unknown): boolean {
  return (statusOf(error) ?? 500) >= 500;
}

export function taskPath(id: string, below = ""): string {
  return `tasks/${encodeURIComponent(id)}${below && `/${below}`}`;
}

export function get<T>(path: string, query: object = {}): Promise<T> {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = given.length > 0 ? `?${new URLSearchParams(given)}` : "";
  return request(path + search, { signal: AbortSignal.timeout(READ_TIMEOUT) });
}

export function post<T>(path: string, body: object = {}): Promise<T> {
  const headers = { "content-type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}

async function request<T>(path: string, init: RequestInit): Promise<T> {
  const response = await fetch(API + path, init).catch((cause) => {
    throw new LonghaulError("UNREACHABLE", "The server did not answer", {
      hint: "Check that it is running",
      cause,
    });
  });
  if (response.ok) return response.json();

  // A proxy's refusal is not in our shape.
  const refusal: Partial<Refusal> = await response.json().catch(() => ({}));
  const bare = { code: "HTTP", message: `The server answered with HTTP ${response.status}` };
  throw new RefusedError(response.status, refusal.error?.message ? refusal.error : bare);
}
