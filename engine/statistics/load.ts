// How busy each node is, and how fast its link to this one has been.
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Node } from '../cluster/node.ts';

/** A smaller reply measures the round trip, and not the rate. */
const MIN_TIMED_BYTES = 8192;
const RATES_KEPT = 16;
/** Below this, deflating a batch takes less time than it saves. */
const SLOW_BYTES_PER_MS = 10_000;

export class Load {
  /** The heavy statements, and parts of other nodes' statements, that are running here. */
  running = 0;
  /** Since the node started. */
  readonly totals = { rowsSent: 0, bytesSent: 0, rowsReceived: 0, bytesReceived: 0 };
  /** As heartbeats last told. */
  readonly ofPeers = new Map<NodeName, number>();
  readonly #rates = new Map<NodeName, number[]>();

  constructor(private readonly node: Node) {}

  of(name: NodeName): number {
    return name === this.node.name ? this.running : (this.ofPeers.get(name) ?? 0);
  }

  noteTransfer(peer: NodeName, bytes: number, ms: number): void {
    if (bytes < MIN_TIMED_BYTES) return;
    this.#rates.set(peer, [...(this.#rates.get(peer) ?? []).slice(1 - RATES_KEPT), bytes / Math.max(ms, 0.01)]);
  }

  /** The best of the recent ones, since a busy thread at either end makes any link look slow. */
  bytesPerMs(peer: NodeName): number {
    const rates = this.#rates.get(peer) ?? [];
    return rates.length < RATES_KEPT / 2 ? Infinity : Math.max(...rates);
  }

  isSlow(peer: NodeName): boolean {
    return this.bytesPerMs(peer) < SLOW_BYTES_PER_MS;
  }
}
