export type { Authenticate } from "./options.ts";
