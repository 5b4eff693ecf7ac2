import { SqlError } from '../../catalog/errors.ts';
import { type Clock, sleep } from '../../storage/host.ts';
import { type Coordinator, type LeaseId, persist } from './coordinator.ts';
import type { Host } from './host.ts';
import { Signal } from './signal.ts';

/** The shortest that etcd grants with its default timing. */
export const DEFAULT_LEASE_MS = 2000;
const RENEWALS_PER_LEASE = 6;
/** How much slower than the coordinator's this node's clock may run. */
export const MAX_DRIFT = 0.1;

/**
 * Renews a lease until it is gone or `goOn` says to stop. `onRenewed` gets the time at which the request left, since
 * the coordinator cannot have begun to count any earlier.
 */
export async function keepAlive(
  coordinator: Pick<Coordinator, 'renewLease'>,
  clock: Clock,
  lease: Readonly<{ id: LeaseId; ms: number }>,
  onRenewed: (sentAt: number) => void,
  goOn: () => boolean,
): Promise<void> {
  while (goOn()) {
    const sentAt = clock.monotonicMs();
    try {
      if (!(await coordinator.renewLease(lease.id))) return;
      onRenewed(sentAt);
      await sleep(clock, lease.ms / RENEWALS_PER_LEASE);
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      await sleep(clock, 100);
    }
  }
}

/** A node's right to act as a primary. No other node takes its stores while the key `alive/NAME` holds its term. */
export class Lease {
  /** Names one unbroken stretch of holding the lease. Absent between two. */
  term: string | undefined;
  /** Called before a new term can begin. */
  onLost: (() => void) | undefined;
  readonly renewed: Signal;
  #id: LeaseId | undefined;
  #validUntil = -Infinity;
  #released = false;

  constructor(
    private readonly host: Host,
    private readonly coordinator: Coordinator,
    private readonly node: string,
    readonly ms: number,
  ) {
    this.renewed = new Signal(host.clock);
  }

  /** False from the moment that it may have lapsed. */
  get held(): boolean {
    return this.host.clock.monotonicMs() < this.#validUntil;
  }

  /** Resolves once it is held, and keeps taking it from then on. An earlier run's lease must lapse first. */
  async acquire(): Promise<void> {
    const { coordinator, host, ms } = this;
    const term = host.randomBytes(9).toString('base64url');
    const extend = (sentAt: number) => {
      if (this.term !== term) return;
      this.#validUntil = sentAt + ms * (1 - MAX_DRIFT);
      this.renewed.notify();
    };
    for (; !this.#released; await sleep(host.clock, ms / 12)) {
      const sentAt = host.clock.monotonicMs();
      const id = await persist(host, () => coordinator.grantLease(`alive/${this.node}`, term, ms));
      if (id === undefined) continue;
      [this.#id, this.term] = [id, term];
      extend(sentAt);
      const kept =
        coordinator.keepAlive?.({ id, ms }, extend) ??
        keepAlive(coordinator, host.clock, { id, ms }, extend, () => !this.#released);
      void kept.then(() => this.#lose());
      return;
    }
  }

  /** Lets other nodes take over at once. Nothing may be served any more. */
  async release(): Promise<void> {
    this.#released = true;
    [this.term, this.#validUntil] = [undefined, -Infinity];
    if (this.#id !== undefined) await this.coordinator.revokeLease(this.#id).catch(() => {});
  }

  #lose(): Promise<void> | undefined {
    if (this.#released) return undefined;
    this.host.log.warn('this node lost its lease, and has given up its stores');
    [this.term, this.#validUntil] = [undefined, -Infinity];
    this.onLost?.();
    return this.acquire();
  }
}
