export type { Content } from "./agent/content.ts";
export type { Authorization, Credential, SecretMessage } from "./agent/credential.ts";
export { type Agent, defineAgent } from "./agent/define.ts";
export {
  type Delegated,
  type DelegateOptions,
  DelegationError,
  type DelegationPolicy,
  type Try,
  type Verdict,
} from "./agent/delegation.ts";
export { AgentError, StepError, WaitTimeoutError } from "./agent/errors.ts";
export type { Escalation, EscalationQueue } from "./agent/escalation.ts";
export type { Input, InputFile, Turn } from "./agent/input.ts";
export type * from "./agent/task.ts";
export type { GatewayOptions } from "./delegation/gateway/routes.ts";
export type { RemoteOptions } from "./delegation/remotes.ts";
export type { AgentCard, AgentExtension, AgentProvider, AgentSkill } from "./protocol/card.ts";
export type { Duration } from "./protocol/duration.ts";
export { LonghaulError, ProtocolError } from "./protocol/errors.ts";
export type * from "./protocol/types.ts";
export type { Usage } from "./protocol/usage.ts";
export type { Attempt } from "./push/attempts.ts";
export type { WebhookStatus, Webhooks } from "./push/operations.ts";
export type { WebhookOptions } from "./push/options.ts";
export type { Resolver, Transport } from "./push/transport.ts";
export * from "./server/auth/index.ts";
export { type Mounted, type MountOptions, mount } from "./server/mount.ts";
export {
  type Config,
  defineConfig,
  type ServeOptions,
} from "./server/options.ts";
export { type Server, serve } from "./server/serve.ts";
export type { Caller } from "./tasks/caller.ts";
export type { ReplyContext } from "./tasks/handler.ts";
export type { Limits } from "./tasks/limits.ts";
