export type { Notification } from "../client/receiver/inbox.ts";
export type { ReceiverOptions } from "../client/receiver/options.ts";
export { createReceiver, type Receiver } from "../client/receiver/receiver.ts";
