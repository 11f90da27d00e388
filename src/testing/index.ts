export { type Delegation, type SendOptions, type TestAgent, testAgent } from "./agent.ts";
export { type CrashOptions, type CrashReport, crashTest } from "./crash/crash-test.ts";
export { CrashTestError } from "./crash/findings.ts";
export type { Scenario } from "./crash/trial.ts";
export type { AgentSource, TestOptions } from "./options.ts";
export { down, type StandIn } from "./stand-ins.ts";
export type { TestTask } from "./task.ts";
