import { ProtocolError } from "../../protocol/errors.ts";
import { peerOf } from "../../tasks/account.ts";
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

/** The large replies of one account, or of all those behind one proxy. */
interface Peer {
  /** Oldest first. */
  holds: Set<Hold>;
  /** The accounts of which some wait. */
  lines: Map<string, Line>;
}

/** Those that wait, in the order that they began to. A page of tasks makes several reads at once. */
type Line = Map<Hold, Want[]>;

/**
 * The bytes of large replies that are being read from the log or written to callers. Past its share,
 * a caller's replies wait for room. A peer's oldest never waits, so a task of any size can be read,
 * and replies that are half read cannot wait for each other. Were that so of each caller behind a
 * proxy, forged ones could hold any amount.
 */
export class Unsent {
  readonly #bytes: Shares;
  readonly #peers: Map<string, Peer> = new Map();
  /** The peers of which some wait. */
  readonly #stalled: Map<string, Peer> = new Map();

  constructor(limit: number) {
    this.#bytes = new Shares(limit);
  }

  /** Counts the bytes, at once or when the promise resolves. */
  add(hold: Hold, bytes: number): Promise<void> | undefined {
    const { account } = hold;
    const name = peerOf(account);
    const peer = this.#peers.get(name) ?? { holds: new Set(), lines: new Map() };
    this.#peers.set(name, peer);
    peer.holds.add(hold);
    if (this.#bytes.roomFor(account) > 0 || oldestOf(peer) === hold)
      return void this.#count(hold, bytes);

    const line: Line = peer.lines.get(account) ?? new Map();
    peer.lines.set(account, line);
    this.#stalled.set(name, peer);
    return new Promise((resolve, reject) => {
      line.set(hold, [...(line.get(hold) ?? []), { bytes, resolve, reject }]);
    });
  }

  remove(hold: Hold): void {
    const name = peerOf(hold.account);
    const peer = this.#peers.get(name);
    if (!peer?.holds.delete(hold)) return;
    this.#count(hold, -hold.counted);
    for (const want of this.#stopWaiting(peer, hold)) want.reject(callerHasGone());

    if (peer.holds.size === 0) this.#peers.delete(name);
    else if (peer.lines.size > 0) this.#grant(peer, oldestOf(peer));

    // The room may be what another caller was waiting for.
    for (const [eachName, each] of this.#stalled) this.#grantRoom(eachName, each);
  }

  #grantRoom(name: string, peer: Peer): void {
    for (const [account, line] of peer.lines) {
      if (this.#bytes.roomFor(name) === 0) return;
      for (const waiter of line.keys()) {
        if (this.#bytes.roomFor(account) === 0) break;
        this.#grant(peer, waiter);
      }
    }
  }

  #grant(peer: Peer, hold: Hold): void {
    for (const want of this.#stopWaiting(peer, hold)) {
      this.#count(hold, want.bytes);
      want.resolve();
    }
  }

  #stopWaiting({ lines }: Peer, hold: Hold): Want[] {
    const line = lines.get(hold.account);
    const wants = line?.get(hold) ?? [];
    line?.delete(hold);
    if (line?.size === 0) lines.delete(hold.account);
    if (lines.size === 0) this.#stalled.delete(peerOf(hold.account));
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

function oldestOf({ holds }: Peer): Hold {
  return holds.values().next().value as Hold;
}

function callerHasGone(): ProtocolError {
  return new ProtocolError("UNAVAILABLE", "The caller has gone");
}
