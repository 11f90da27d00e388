import { ProtocolError } from "../../protocol/errors.ts";
import type { Allowance } from "../../tasks/reading.ts";
import { Shares } from "../../tasks/shares.ts";
import type { Outlet } from "../call.ts";

/** A reply of less is not counted, so large ones never hold up a small one. */
const SMALL_REPLY_BYTES: number = 32 * 1024;

interface Want {
  bytes: number;
  resolve(): void;
  reject(error: ProtocolError): void;
}

/** One account's large replies. */
interface Line {
  account: string;
  /** Oldest first. */
  holds: Set<Hold>;
  /** Those that wait, in the order that they began to. A page of tasks makes several reads at once. */
  wants: Map<Hold, Want[]>;
}

/**
 * The bytes of large replies that are being read from the log or written to callers. Past its share,
 * a caller's replies wait for room. Its oldest never waits, so a task of any size can be read, and
 * replies that are half read cannot wait for each other.
 */
export class Unsent {
  readonly #bytes: Shares;
  readonly #lines: Map<string, Line> = new Map();
  /** The lines in which some wait. */
  readonly #stalled: Set<Line> = new Set();

  constructor(limit: number) {
    this.#bytes = new Shares(limit);
  }

  /** Counts the bytes, at once or when the promise resolves. */
  add(hold: Hold, bytes: number): Promise<void> | undefined {
    const { account } = hold;
    const line = this.#lines.get(account) ?? { account, holds: new Set(), wants: new Map() };
    this.#lines.set(account, line);
    line.holds.add(hold);
    if (this.#bytes.roomFor(account) > 0 || oldestIn(line) === hold)
      return void this.#count(hold, bytes);

    this.#stalled.add(line);
    return new Promise((resolve, reject) => {
      line.wants.set(hold, [...(line.wants.get(hold) ?? []), { bytes, resolve, reject }]);
    });
  }

  remove(hold: Hold): void {
    const line = this.#lines.get(hold.account);
    if (!line?.holds.delete(hold)) return;
    this.#count(hold, -hold.counted);
    for (const want of this.#stopWaiting(line, hold)) want.reject(callerHasGone());

    if (line.holds.size === 0) this.#lines.delete(line.account);
    else if (line.wants.size > 0) this.#grant(line, oldestIn(line));

    // The room may be what another caller was waiting for.
    for (const each of this.#stalled) {
      for (const waiter of each.wants.keys()) {
        if (this.#bytes.roomFor(each.account) === 0) break;
        this.#grant(each, waiter);
      }
    }
  }

  #grant(line: Line, hold: Hold): void {
    for (const want of this.#stopWaiting(line, hold)) {
      this.#count(hold, want.bytes);
      want.resolve();
    }
  }

  #stopWaiting(line: Line, hold: Hold): Want[] {
    const wants = line.wants.get(hold) ?? [];
    line.wants.delete(hold);
    if (line.wants.size === 0) this.#stalled.delete(line);
    return wants;
  }

  #count(hold: Hold, change: number): void {
    this.#bytes.add(hold.account, change);
    hold.counted += change;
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
  #onClose: Outlet["onClose"] | undefined;
  #turn: Promise<void> | undefined;
  #isClosed: boolean = false;

  constructor(unsent: Unsent, account: string, { onClose, turn }: Outlet) {
    this.account = account;
    this.#unsent = unsent;
    this.#onClose = onClose;
    this.#turn = turn?.then(() => (this.#turn = undefined));
  }

  take(bytes: number): Promise<void> | undefined {
    if (bytes <= 0) return undefined;
    this.bytes += bytes;
    if (this.bytes < SMALL_REPLY_BYTES) return undefined;
    // Sooner, it could take the room that the reply ahead of it needs, and neither would be sent.
    return this.#turn ? this.#turn.then(() => this.#join(bytes)) : this.#join(bytes);
  }

  /** All that it took has been sent. */
  release(): void {
    if (this.bytes >= SMALL_REPLY_BYTES) this.#unsent.remove(this);
    this.bytes = 0;
  }

  #join(bytes: number): Promise<void> | undefined {
    // Only now, to spare small replies the listener.
    this.#onClose?.(() => {
      this.#isClosed = true;
      this.release();
    });
    this.#onClose = undefined;
    if (this.#isClosed) throw callerHasGone();
    return this.#unsent.add(this, bytes);
  }
}

/** Reads each piece of a download of `size` bytes only when there is room for it. */
export async function* inTurn(
  pieces: AsyncIterable<Uint8Array>,
  size: number,
  pieceBytes: number,
  hold: Hold,
): AsyncGenerator<Uint8Array> {
  let unread = size;
  await hold.take(pieceBytes);
  for await (const piece of pieces) {
    yield piece;
    unread -= piece.length;
    if (unread === 0) return;
    hold.release();
    await hold.take(pieceBytes);
  }
}

function oldestIn({ holds }: Line): Hold {
  return holds.values().next().value as Hold;
}

function callerHasGone(): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The caller has gone");
}
