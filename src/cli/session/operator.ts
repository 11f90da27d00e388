/** Calling a Longhaul server's operator API. */

import { userInfo } from "node:os";
import type { Option } from "commander";
import { LonghaulError } from "../../protocol/errors.ts";
import type { Refusal } from "../../server/operator/api.ts";
import { usageError } from "./failure.ts";
import { flag, word } from "./flags.ts";
import type { Session } from "./session.ts";

export interface OperatorFlags {
  operatorToken?: string;
  operatorName?: string;
}

/** What may follow the server's own address in the address of an agent, its card or the page. */
const BELOW_ROOT: RegExp = /(\/agents\/[^/]+|\/dashboard)?(\/\.well-known\/[^/]+)?\/*$/;

export function operatorFlags(): Option[] {
  return [
    flag("--operator-token <token>", "or the login link; safer in LONGHAUL_OPERATOR_TOKEN", word),
    flag("--operator-name <name>", "who to record (default: your user name)", word),
  ];
}

/** A GET of one of the task's routes, or a POST if there is a body. */
export async function callAsOperator<Result>(
  { flags, connection, output, signal }: Session<OperatorFlags>,
  taskId: string,
  route: string,
  body?: object,
): Promise<Result> {
  const token = tokenOf(flags);
  output.conceal(token);
  const root = rootOf(connection.reference);
  const send = await connection.network();

  const response = await send(
    `${root}/dashboard/api/tasks/${encodeURIComponent(taskId)}/${route}`,
    {
      method: body ? "POST" : "GET",
      body: body && JSON.stringify(body),
      headers: {
        authorization: `Bearer ${token}`,
        "content-type": "application/json",
        // A header is bytes, which the server reads as UTF-8.
        "longhaul-operator": Buffer.from(flags.operatorName ?? userName()).toString("latin1"),
      },
      redirect: "manual",
      signal,
    },
  ).catch((cause) => {
    signal.throwIfAborted();
    const problem = `Cannot reach ${root}: ${cause.cause?.code ?? cause.message}`;
    throw new LonghaulError("UNREACHABLE", problem, {
      hint: "Check that the server is running",
      cause,
    });
  });

  const result = await response.json().catch(() => undefined);
  if (response.ok && result) return result as Result;
  const { error } = (result ?? {}) as Partial<Refusal>;
  // Under a code of their own, because an agent's credentials would not help.
  if (error?.code === "UNAUTHENTICATED")
    throw noToken("OPERATOR_REFUSED", "The operator token was refused");
  if (error?.code === "FORBIDDEN")
    throw new LonghaulError("OPERATOR_REFUSED", error.message, error);
  if (typeof error?.code === "string") throw new LonghaulError(error.code, error.message, error);
  throw new LonghaulError(
    "INVALID_RESPONSE",
    `${root} answered ${response.status}, and not as an operator API`,
    {
      hint: "Give the address of a Longhaul server",
    },
  );
}

function tokenOf({ operatorToken = process.env.LONGHAUL_OPERATOR_TOKEN }: OperatorFlags): string {
  const given = operatorToken?.trim() ?? "";
  const token = given.includes("/#token=")
    ? new URLSearchParams(given.split("#")[1]).get("token")
    : given;
  if (!token) throw noToken("CREDENTIALS_MISSING", "This needs the operator token");
  if (/^[!-~]+$/.test(token)) return token;
  throw noToken("USAGE", "The operator token holds a space or another character that none has");
}

function noToken(code: string, problem: string): LonghaulError {
  const hint =
    "Set LONGHAUL_OPERATOR_TOKEN to the token, or to the login link that the server printed";
  return new LonghaulError(code, problem, { hint });
}

function rootOf(reference: string): string {
  if (/^https?:/.test(reference)) return reference.replace(/\?.*/, "").replace(BELOW_ROOT, "");
  throw usageError("An operator needs the server's address, not a card in a file", "Give -a URL");
}

/** A container's user may have no name. */
function userName(): string {
  try {
    return userInfo().username;
  } catch {
    return "";
  }
}
