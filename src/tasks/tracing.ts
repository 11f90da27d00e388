/**
 * A task outlives processes, so no span can stay open for it. Its *anchor*, a short span at its
 * acceptance, is stored on its row, and every later span, on any node, is a child of that.
 */

import { randomUUID } from "node:crypto";
import {
  type Attributes,
  type Context,
  createTraceState,
  INVALID_SPAN_CONTEXT,
  isSpanContextValid,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from "@opentelemetry/api";
import { isTerminal } from "../protocol/states.ts";
import { readTraceparent } from "../protocol/traceparent.ts";
import type { TaskStatusUpdateEvent } from "../protocol/types.ts";
import { type Usage, usageOf } from "../protocol/usage.ts";
import { type DraftEvent, parseEvent, type TaskRef } from "./events.ts";
import { openQuestion } from "./question.ts";

/** The W3C headers. */
export interface TraceHeaders {
  traceparent?: string;
  tracestate?: string;
}

/** Does nothing until an OpenTelemetry SDK is registered. */
const tracer: Tracer = trace.getTracer("longhaul");

const NO_SPAN: Span = trace.wrapSpanContext(INVALID_SPAN_CONTEXT);

export function traceHeaders({ trace: stored }: Pick<TaskRef, "trace">): TraceHeaders {
  if (!stored) return {};
  const [traceparent, tracestate] = [stored.slice(0, 55), stored.slice(56)];
  return tracestate ? { traceparent, tracestate } : { traceparent };
}

/** The ids that each log line about a task has. */
export function about({
  id,
  contextId,
  agent,
  parentId,
  trace: stored,
}: TaskRef): Record<string, string | undefined> {
  return {
    taskId: id,
    contextId,
    agent,
    parentId: parentId ?? undefined,
    traceId: stored?.slice(3, 35),
  };
}

/** The anchor of a new task, to be ended once the task exists, and what to store for it. */
export function anchor(
  name: string,
  task: TaskRef,
  from: TraceHeaders,
  more: Attributes,
): { span: Span; stored: string } {
  const kind = task.parentId ? SpanKind.CLIENT : SpanKind.SERVER;
  const options = isTracing() ? { kind, attributes: attributesOf(task, more) } : undefined;
  const span = tracer.startSpan(name, options, contextOf(from));
  const context = span.spanContext();

  // With no SDK and no caller's trace, one is begun all the same: it ties logs and hops together.
  if (!isSpanContextValid(context)) {
    const [one, other] = [randomUUID(), randomUUID()];
    const traceId = one.slice(0, 8) + one.slice(24) + other.slice(24);
    const spanId = other.slice(0, 8) + one.slice(9, 13) + other.slice(9, 13);
    return { span, stored: `00-${traceId}-${spanId}-01` };
  }
  const flags = context.traceFlags.toString(16).padStart(2, "0");
  return {
    span,
    stored:
      `00-${context.traceId}-${context.spanId}-${flags} ${context.traceState?.serialize() ?? ""}`.trim(),
  };
}

export function startSpan(
  task: TaskRef,
  name: string,
  attributes: Attributes,
  startTime?: number,
): Span {
  if (!isTracing()) return NO_SPAN;
  const options = {
    startTime: startTime === undefined ? undefined : new Date(startTime),
    attributes: attributesOf(task, attributes),
  };
  return tracer.startSpan(name, options, contextOf(traceHeaders(task)));
}

/** `inputTokens` is `gen_ai.usage.input_tokens`. Totals go by another prefix, so that sums count each once. */
export function usageAttributes(
  usage: Usage | undefined,
  prefix: string = "gen_ai.usage",
): Attributes {
  const snakeCase = (name: string): string =>
    name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
  return Object.fromEntries(
    Object.entries(usage ?? {}).map(([name, count]) => [`${prefix}.${snakeCase(name)}`, count]),
  );
}

/** The spans that a committed status closes: the question that was open, and the task or hop itself. */
export function traceStatus(task: TaskRef, event: DraftEvent): void {
  const { state, at, question } = event.status as NonNullable<DraftEvent["status"]>;
  const waited =
    task.question && task.question !== question && openQuestion({ question: task.question });
  if (waited) {
    const { name, operation, expiresAt, timeout } = waited;
    startSpan(task, `wait ${name}`, { "longhaul.wait": operation }, expiresAt - timeout).end(
      new Date(at),
    );
  }
  if (!isTerminal(state)) return;

  const name = task.parentId ? "hop" : `invoke_agent ${task.agent}`;
  const span = startSpan(task, name, { "a2a.task.state": state }, task.createdAt);
  if (!span.isRecording()) return;

  const { metadata } = (parseEvent(event) as { statusUpdate: TaskStatusUpdateEvent }).statusUpdate;
  span.setAttributes(usageAttributes(usageOf(metadata), "longhaul.total_usage"));
  if (state === "TASK_STATE_FAILED") span.setStatus({ code: SpanStatusCode.ERROR });
  span.end(new Date(at));
}

/** Even a span that goes nowhere costs its attributes and its parent's parsing. */
function isTracing(): boolean {
  const provider = trace.getTracerProvider() as Partial<ProxyTracerProvider>;
  return !provider.getDelegateTracer || provider.getDelegateTracer("longhaul") !== undefined;
}

function attributesOf({ id, contextId, agent, parentId }: TaskRef, more: Attributes): Attributes {
  const whose = parentId ? { "longhaul.parent_task.id": parentId } : { "gen_ai.agent.name": agent };
  return { "a2a.task.id": id, "gen_ai.conversation.id": contextId, ...whose, ...more };
}

function contextOf({ traceparent, tracestate }: TraceHeaders): Context {
  const parent = readTraceparent(traceparent);
  if (!parent) return ROOT_CONTEXT;

  const traceState = tracestate ? createTraceState(tracestate) : undefined;
  return trace.setSpanContext(ROOT_CONTEXT, Object.assign(parent, { traceState, isRemote: true }));
}
