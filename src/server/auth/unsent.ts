import { ProtocolError } from "../../protocol/errors.ts";
import type { Allowance } from "../../tasks/reading.ts";
import { Shares } from "../../tasks/shares.ts";

/** A reply of less is not counted, so large ones never hold up a small one. */
const SMALL_REPLY_BYTES: number = 32 * 1024;

interface Want {
  hold: Hold;
  bytes: number;
  settle(error?: ProtocolError): void;
}

/** One account's large replies, oldest first. */
interface Line {
  holds: Set<Hold>;
  wants: Want[];
}

/**
 * The bytes of large replies that are being read from the log or written to callers. Past its share,
 * a caller's replies wait for its earlier ones to be taken. The oldest never waits, so a task of any
 * size can be read, and replies that are half read cannot wait for each other.
 */
export class Unsent {
  readonly #bytes: Shares;
  readonly #lines: Map<string, Line> = new Map();

  constructor(limit: number) {
    this.#bytes = new Shares(limit);
  }

  /** Counts the bytes, at once or when the promise resolves. */
  add(hold: Hold, bytes: number): Promise<void> | undefined {
    const line = this.#lines.get(hold.account) ?? { holds: new Set(), wants: [] };
    this.#lines.set(hold.account, line);
    line.holds.add(hold);
    if (line.wants.length === 0 || isOldest(line, hold)) {
      if (this.#grant(line, hold, bytes)) return undefined;
    }
    return new Promise((resolve, reject) => {
      line.wants.push({ hold, bytes, settle: (error) => (error ? reject(error) : resolve()) });
    });
  }

  remove(hold: Hold): void {
    const line = this.#lines.get(hold.account);
    if (!line?.holds.delete(hold)) return;
    if (line.holds.size === 0) this.#lines.delete(hold.account);
    this.#bytes.add(hold.account, -hold.counted);
    hold.counted = 0;

    line.wants = line.wants.filter((want) => {
      if (want.hold === hold) want.settle(callerHasGone());
      else if (this.#grant(line, want.hold, want.bytes)) want.settle();
      else return true;
      return false;
    });
  }

  #grant(line: Line, hold: Hold, bytes: number): boolean {
    if (this.#bytes.roomFor(hold.account) === 0 && !isOldest(line, hold)) return false;
    this.#bytes.add(hold.account, bytes);
    hold.counted += bytes;
    return true;
  }
}

/** What one call holds. */
export class Hold implements Allowance {
  readonly account: string;
  /** What it has taken. */
  bytes: number = 0;
  /** How much of that the node's total includes. */
  counted: number = 0;
  readonly #unsent: Unsent;
  #onClose: ((callback: () => void) => void) | undefined;
  #isClosed: boolean = false;

  constructor(unsent: Unsent, account: string, onClose: (callback: () => void) => void) {
    this.account = account;
    this.#unsent = unsent;
    this.#onClose = onClose;
  }

  take(bytes: number): Promise<void> | undefined {
    if (bytes <= 0) return undefined;
    this.bytes += bytes;
    if (this.bytes < SMALL_REPLY_BYTES) return undefined;

    // Only now, to spare small replies the listener.
    this.#onClose?.(() => {
      this.#isClosed = true;
      this.release();
    });
    this.#onClose = undefined;
    if (this.#isClosed) throw callerHasGone();
    return this.#unsent.add(this, bytes);
  }

  /** All that it took has been sent. */
  release(): void {
    if (this.bytes >= SMALL_REPLY_BYTES) this.#unsent.remove(this);
    this.bytes = 0;
  }
}

function isOldest({ holds }: Line, hold: Hold): boolean {
  return holds.values().next().value === hold;
}

function callerHasGone(): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The caller has gone");
}
