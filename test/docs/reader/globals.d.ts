/** What the samples take to be the reader's own. A sample's check gives those that it uses. */

type Order = { id: string; total: string };
type Caller = { id: string };
type Session = { userId: string; orgId: string; endsAt: Date };

declare function findOrder(id: string, signal: AbortSignal): Promise<Order | undefined>;
declare function refund(order: Order, options: { idempotencyKey: string }): Promise<string>;
declare function generate(signal: AbortSignal): AsyncIterable<string>;
declare function syncCrm(token: string): Promise<void>;
declare function tokenFor(id: string): Promise<string>;
declare function page(taskId: string, prompt: string, key: string): Promise<void>;
declare function findKey(id: string): Promise<import("node:crypto").KeyObject>;

declare const url: string;
declare const credentials: string;
declare const handle: import("longhaul/client").Handle;
declare const tokens: { get(options: { force: boolean }): Promise<string> };
declare const sessions: {
  find(authorization: string | undefined): Promise<Session | undefined>;
  callerOf(authorization: string | undefined): Promise<Caller | undefined>;
};
declare const refundSkill: import("longhaul").AgentSkill;

declare const planner: import("longhaul").Agent;
declare const budgetAgent: import("longhaul").Agent;
declare const shop: import("longhaul").Agent;
declare const charges: Set<string>;
declare const mailer: { sent: string[] };
