// How busy each node is, and how fast its link to this one has been.
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Node } from '../cluster/node.ts';

/** A smaller reply measures the round trip, and not the rate. */
const MIN_TIMED_BYTES = 8192;
/** A call may wait this long for the threads at its two ends, however fast the link is. */
const QUEUEING_MS = 4;
const RATES = { least: 8, kept: 64, lastMs: 60_000 };
/** Below this, deflating a batch takes less time than it saves. */
const SLOW_BYTES_PER_MS = 10_000;

export class Load {
  /** Since the node started. */
  readonly totals = { rowsSent: 0, bytesSent: 0, rowsReceived: 0, bytesReceived: 0 };
  /** How many of other nodes' transactions each peer is working for, as its last heartbeat told. */
  readonly reported = new Map<NodeName, number>();
  /** By node and then transaction: the pieces of work that this node knows to be under way. */
  readonly #work = new Map<NodeName, Map<string, number>>();
  readonly #rates = new Map<NodeName, { recent: number[]; at: number }>();

  constructor(private readonly node: Node) {}

  count(name: NodeName, transaction: string, change: 1 | -1): void {
    const work = this.#work.get(name) ?? new Map<string, number>();
    const count = (work.get(transaction) ?? 0) + change;
    this.#work.set(name, work);
    if (count > 0) work.set(transaction, count);
    else work.delete(transaction);
  }

  /** How many transactions have heavy work under way on a node. */
  of(name: NodeName): number {
    const known = [...(this.#work.get(name)?.keys() ?? [])];
    if (name === this.node.name) return known.length;
    return known.filter((id) => id.startsWith(`${this.node.name}:`)).length + (this.reported.get(name) ?? 0);
  }

  /** A peer knows its own work sooner than a heartbeat could tell it, and must not count what has just ended. */
  reportFor(peer: NodeName): number {
    return [...(this.#work.get(this.node.name)?.keys() ?? [])].filter((id) => !id.startsWith(`${peer}:`)).length;
  }

  noteTransfer(peer: NodeName, bytes: number, ms: number): void {
    if (bytes < MIN_TIMED_BYTES) return;
    const recent = [...this.#ratesOf(peer).slice(1 - RATES.kept), bytes / Math.max(ms - QUEUEING_MS, 0.01)];
    this.#rates.set(peer, { recent, at: this.node.host.clock.monotonicMs() });
  }

  #ratesOf(peer: NodeName): readonly number[] {
    const known = this.#rates.get(peer);
    return known && this.node.host.clock.monotonicMs() - known.at < RATES.lastMs ? known.recent : [];
  }

  /** The best of the recent ones, since a busy thread at either end makes any link look slow. */
  bytesPerMs(peer: NodeName): number {
    const rates = this.#ratesOf(peer);
    return rates.length < RATES.least ? Infinity : Math.max(...rates);
  }

  isSlow(peer: NodeName): boolean {
    return this.bytesPerMs(peer) < SLOW_BYTES_PER_MS;
  }
}
