import { SqlError, SqlState } from '../../catalog/errors.ts';
import { sleep } from '../../storage/host.ts';
import type { Host } from './host.ts';

export interface Versioned {
  readonly value: string;
  /** Rises with each write of the key. */
  readonly revision: number;
}

export type LeaseId = string;
/** A key without a value has gone with its lease. */
export type Watcher = (key: string, value: string | undefined) => void;

/** What any call may fail with. A write that fails so may still take effect. */
export class CoordinatorUnavailable extends SqlError {
  constructor(readonly why: string) {
    super(SqlState.systemError, `the coordinator cannot be reached: ${why}`);
  }
}

/** The little state that all nodes must agree on. Skerry writes no consensus, and takes this from elsewhere. */
export interface Coordinator {
  get(key: string): Promise<Versioned | undefined>;
  /** Writes only if the key is still at `revision`, where 0 means absent. */
  compareAndSwap(key: string, revision: number, value: string): Promise<boolean>;
  /** Reports every key before it resolves, and each change from then on. After an outage it may skip to the latest. */
  watch(watcher: Watcher): Promise<void>;
  /** Makes a key that goes away no sooner than `ms` after its last renewal. Undefined if the key exists. */
  grantLease(key: string, value: string, ms: number): Promise<LeaseId | undefined>;
  /** False once the lease has lapsed. */
  renewLease(id: LeaseId): Promise<boolean>;
  revokeLease(id: LeaseId): Promise<void>;
  /** For one that can renew away from the node's own thread. See `keepAlive` in lease.ts. */
  keepAlive?(lease: Readonly<{ id: LeaseId; ms: number }>, onRenewed: (sentAt: number) => void): Promise<void>;
  close(): void;
}

/** What a watcher has been told, so that a watch can resume from a fresh listing. */
export class Mirror {
  readonly #known = new Map<string, string>();

  constructor(private readonly watcher: Watcher) {}

  set(key: string, value: string | undefined): void {
    if (this.#known.get(key) === value) return;
    if (value === undefined) this.#known.delete(key);
    else this.#known.set(key, value);
    this.watcher(key, value);
  }

  replace(entries: readonly (readonly [string, string])[]): void {
    const latest = new Map(entries);
    for (const key of new Set([...latest.keys(), ...this.#known.keys()])) this.set(key, latest.get(key));
  }
}

/** Repeats `work` for as long as the coordinator is away. */
export async function persist<T>({ clock, log }: Host, work: () => Promise<T>): Promise<T> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof CoordinatorUnavailable)) throw error;
      if (attempt === 0) log.warn(`waiting, because ${error.message}`);
      await sleep(clock, 200);
    }
  }
}

/** Applies `change` until it wins the race, and gives the value that it replaced. */
export async function update<T>(
  coordinator: Coordinator,
  key: string,
  change: (current: T | undefined) => T,
): Promise<T | undefined> {
  for (;;) {
    const found = await coordinator.get(key);
    const current = found && (JSON.parse(found.value) as T);
    const value = JSON.stringify(change(current));
    if (value === found?.value || (await coordinator.compareAndSwap(key, found?.revision ?? 0, value))) return current;
  }
}
