import type { Checkpoint, Delay, Operation, Settlement } from "../tasks/checkpoints.ts";
import { AgentError } from "./errors.ts";
import { WatchedPromise } from "./watched-promise.ts";

interface Slot {
  settlement?: Settlement;
  /** Set once this run has asked for it. */
  resolve?: (settlement: Settlement) => void;
  isRecorded?: boolean;
  /** Its turn came before this run asked for it. */
  wasPassed?: boolean;
}

/** How many operations settle before other work in the process gets a turn. */
const BURST: number = 100;

/**
 * Gives a run the results of its operations, in the order the log holds them. First runs and
 * later ones take the same path: one result at a time, each only once the code that the one
 * before it woke has run as far as it can. So `Promise.race` and its kin always agree.
 */
export class Replay {
  /** How many `task.progress` calls earlier runs made. */
  progressCalls: number = 0;
  readonly #onIdle: () => void;
  readonly #slots: Map<string, Slot> = new Map();
  readonly #delays: Map<string, Delay> = new Map();
  readonly #inLogOrder: Slot[] = [];
  readonly #passed: Slot[] = [];
  #cursor: number = 0;
  #open: number = 0;
  #awaited: number = 0;
  #ready: number = 0;
  #isPumping: boolean = false;
  #isStopped: boolean = false;

  /** `onIdle` is called each time the run has gone as far as what is recorded takes it. */
  constructor(past: readonly Checkpoint[], onIdle: () => void) {
    this.#onIdle = onIdle;
    for (const checkpoint of past) {
      if (checkpoint.kind === "progress") this.progressCalls++;
      else if ("until" in checkpoint) this.#delays.set(checkpoint.name, checkpoint);
      else if ("operation" in checkpoint) this.#record(checkpoint);
    }
  }

  /** Operations that the run has begun and has no result for. */
  get open(): number {
    return this.#open;
  }

  /** How many operations a replay would go through. */
  get size(): number {
    return this.#slots.size;
  }

  /** If not, the run must be waiting for something that is not recorded. */
  get isAwaited(): boolean {
    return this.#awaited > 0;
  }

  /** The result of an operation, as the agent's code is given it. */
  watch<T>(result: Promise<T>): Promise<T> {
    return WatchedPromise.of(result, () => {
      const settled = (): number => this.#awaited--;
      this.#awaited++;
      result.then(settled, settled);
      this.#wake();
    });
  }

  get isIdle(): boolean {
    return !this.#isPumping;
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** The timer or retry that an earlier run left this operation waiting for. */
  delayOf(name: string): Delay | undefined {
    return this.#delays.get(name);
  }

  /** Takes a name for an operation that is made of others, and records nothing itself. */
  claim(operation: Operation, name: string): void {
    this.#free(operation, name).resolve = () => {};
  }

  /** The operation's result. `begin` is called if none is recorded, and must get one committed. */
  request(operation: Operation, name: string, begin: () => void): Promise<Settlement> {
    const slot = this.#free(operation, name);
    const recorded = slot.settlement;
    const result = new Promise<Settlement>((resolve) => (slot.resolve = resolve));
    // Woken first, so that nothing takes the run for idle before the calling code has gone on.
    this.#wake();
    if (recorded) this.#ready++;
    else begin();
    this.#open++;
    if (slot.wasPassed) this.#passed.push(slot);
    return result;
  }

  /** Takes in what has just been committed. */
  add(checkpoints: readonly Checkpoint[]): void {
    for (const checkpoint of checkpoints) if ("operation" in checkpoint) this.#record(checkpoint);
    this.#wake();
  }

  /** From now on nothing settles, so the run stays where it is and has nothing to catch. */
  stop(): void {
    this.#isStopped = true;
  }

  #free(operation: Operation, name: string): Slot {
    const slot = this.#slot(operation, name);
    const recorded = slot.settlement;
    if (slot.resolve) throw repeatedName(operation, name);
    if (recorded && recorded.operation !== operation) throw changedKind(operation, recorded);
    return slot;
  }

  #slot(operation: Operation, name: string): Slot {
    // An artifact may share its name with the step that makes its content.
    const key = operation === "artifact" ? `\n${name}` : name;
    const slot = this.#slots.get(key) ?? {};
    this.#slots.set(key, slot);
    return slot;
  }

  #record(settlement: Settlement): void {
    const slot = this.#slot(settlement.operation, settlement.name);
    // A task that crashes just after sending a signal sends it again.
    if (slot.isRecorded) return;
    slot.isRecorded = true;
    slot.settlement = settlement;
    this.#inLogOrder.push(slot);
    if (slot.resolve) this.#ready++;
  }

  #wake(): void {
    if (this.#isPumping || this.#isStopped) return;
    this.#isPumping = true;
    afterMicrotasks(() => this.#pump(1));
  }

  #pump(count: number): void {
    if (this.#isStopped) return;
    if (this.#ready === 0) {
      this.#isPumping = false;
      this.#onIdle();
      return;
    }

    const slot = this.#nextReady();
    this.#ready--;
    this.#open--;
    slot.resolve?.(slot.settlement as Settlement);
    slot.settlement = undefined;
    (count % BURST === 0 ? setImmediate : afterMicrotasks)(() => this.#pump(count + 1));
  }

  /** Results that the run has not asked for are passed over: new code may never ask. */
  #nextReady(): Slot {
    for (;;) {
      const slot = this.#passed.shift() ?? (this.#inLogOrder[this.#cursor++] as Slot);
      if (slot.resolve) return slot;
      slot.wasPassed = true;
    }
  }
}

/** A tick that is queued from a microtask runs only once no microtask is left. */
function afterMicrotasks(callback: () => void): void {
  queueMicrotask(() => process.nextTick(callback));
}

function repeatedName(operation: Operation, name: string): AgentError {
  return new AgentError(
    "REPEATED_NAME",
    `The name "${name}" is used twice in this task, the second time by task.${operation}`,
    `Give each operation its own name; in a loop, add the index, as in "${name}-1"`,
  );
}

function changedKind(expected: Operation, { operation, name }: Settlement): AgentError {
  return new AgentError(
    "CHANGED_OPERATION",
    `"${name}" is now a task.${expected}, but this task recorded it as a task.${operation}`,
    "Give the new operation a new name, or give the agent a new revision",
  );
}
