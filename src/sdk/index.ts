export { fromExecutor } from "./agent.ts";
export type { ExecutorOptions } from "./options.ts";
