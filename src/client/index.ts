export type { AgentCard, AgentInterface } from "../protocol/card.ts";
export type { CardDefect, CardReading } from "../protocol/card-defects.ts";
export type { Duration } from "../protocol/duration.ts";
export { LonghaulError, ProtocolError } from "../protocol/errors.ts";
export { TaskReducer } from "../protocol/reducer.ts";
export type { ListPushConfigsRequest } from "../protocol/requests.ts";
export type { PushConfigPage } from "../protocol/responses.ts";
export type * from "../protocol/types.ts";
export type { RemoteAgent } from "./agent.ts";
export type { CallOptions, Calls, EventBatches, PushConfigKey } from "./calls.ts";
export type { CancelOptions } from "./cancel.ts";
export type { CardKeys, VerifiedCard } from "./card-signature.ts";
export { connect, discover, reattach, verifyCard } from "./connect.ts";
export type { Discovery } from "./discovery.ts";
export type { Download, DownloadOptions } from "./download.ts";
export {
  ClientError,
  type ClientErrorCode,
  isInDoubt,
  isTransient,
  RemoteError,
} from "./errors.ts";
export { type GrpcOptions, grpcBinding } from "./grpc/binding.ts";
export type { AnswerOptions, Handle, ReplyOptions, WaitOptions } from "./handle.ts";
export { Mirror, type MirrorOptions } from "./mirror.ts";
export type { ClientOptions, CredentialSource, Credentials } from "./options.ts";
export { artifactText, type Question, type Result } from "./result.ts";
export type { SavedHandle } from "./saved.ts";
export type { Content, SendOptions } from "./send.ts";
export type { Binding, StreamMethod, Transport, TransportCall, UnaryMethod } from "./transport.ts";
export type * from "./updates.ts";
