import type { IncomingHttpHeaders } from "node:http";
import type { z } from "zod";
import { callback } from "../../agent/options.ts";
import type { Caller } from "../../tasks/caller.ts";

/** Says who a request is from, or gives undefined to refuse it with 401. */
export type Authenticate = (request: {
  headers: IncomingHttpHeaders;
}) => Caller | undefined | Promise<Caller | undefined>;

export interface AuthOptions {
  /** Without it, every caller is anonymous. */
  authenticate?: Authenticate;
}

export type AuthSettings = AuthOptions;

export const authOptions: { [Key in keyof Required<AuthSettings>]: z.ZodType<AuthSettings[Key]> } =
  {
    authenticate: callback<Authenticate>().optional(),
  };
