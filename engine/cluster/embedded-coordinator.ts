import type { Database } from 'better-sqlite3';
import type { Cancel } from '../../storage/host.ts';
import { Channel } from './channel.ts';
import type { Coordinator, LeaseId, Versioned, Watcher } from './coordinator.ts';
import type { Host, Listener } from './host.ts';

export const COORDINATOR_FILE = 'coordinator.sqlite';
/** Leases run down in ticks, and not by the clock, so that a stall of this process expires none. */
const TICK_MS = 100;
const REMOTE_METHODS = ['get', 'compareAndSwap', 'grantLease', 'renewLease', 'revokeLease'] as const;

/** One SQLite table, in a single node or in the lab's supervisor. It does not survive the loss of its host. */
export class EmbeddedCoordinator implements Coordinator {
  readonly #db: Database;
  readonly #watchers = new Set<Watcher>();
  readonly #leases = new Map<LeaseId, { key: string; ms: number; leftMs: number }>();
  #stopTicking: Cancel | undefined;

  constructor(private readonly host: Host) {
    this.#db = host.disk.openDatabase(COORDINATOR_FILE);
    this.#db.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      CREATE TABLE IF NOT EXISTS keys (
        key TEXT PRIMARY KEY, value TEXT NOT NULL, revision INTEGER NOT NULL, lease_ms INTEGER)`);
    // Their holders may be alive, and may have renewed just before this process last ended.
    const leased = this.#db.prepare('SELECT key, value, lease_ms FROM keys WHERE lease_ms IS NOT NULL').raw().all();
    for (const lease of leased as [string, string, number][]) this.#startLease(...lease);
  }

  entries(): [key: string, value: string][] {
    return this.#db.prepare('SELECT key, value FROM keys').raw().all() as [string, string][];
  }

  async get(key: string): Promise<Versioned | undefined> {
    return this.#read(key);
  }

  async compareAndSwap(key: string, revision: number, value: string): Promise<boolean> {
    return this.#swap(key, revision, value, null);
  }

  async watch(watcher: Watcher): Promise<void> {
    for (const [key, value] of this.entries()) watcher(key, value);
    this.#watchers.add(watcher);
  }

  async grantLease(key: string, value: string, ms: number): Promise<LeaseId | undefined> {
    return this.#swap(key, 0, value, ms) ? this.#startLease(key, value, ms) : undefined;
  }

  async renewLease(id: LeaseId): Promise<boolean> {
    const lease = this.#leases.get(id);
    if (lease) lease.leftMs = lease.ms;
    return lease !== undefined;
  }

  async revokeLease(id: LeaseId): Promise<void> {
    const lease = this.#leases.get(id);
    if (!lease) return;
    this.#leases.delete(id);
    this.#db.prepare('DELETE FROM keys WHERE key = ?').run(lease.key);
    for (const watcher of this.#watchers) watcher(lease.key, undefined);
  }

  close(): void {
    this.#stopTicking?.();
    this.#db.close();
  }

  /** Lets other processes use it as a `RemoteCoordinator`. */
  serve(address: string, secret: string): Promise<Listener> {
    const dispatch = (procedure: string, args: unknown, channel: Channel) => {
      const method = REMOTE_METHODS.find((name) => name === procedure);
      if (method) return Reflect.apply(this[method], this, args as unknown[]);
      const tell = (event: string, what: unknown) => void channel.call(event, what).catch(() => channel.close());
      const forward: Watcher = (...change) => tell('changed', change);
      tell('listed', this.entries());
      this.#watchers.add(forward);
      channel.closed.promise.then(() => this.#watchers.delete(forward));
    };
    return this.host.network.listen(address, (link) => {
      Channel.open(this.host, link, 'listener', { name: 'coordinator', secret }, dispatch).catch((error) =>
        this.host.log.warn(`refused a connection to the coordinator: ${error.message}`),
      );
    });
  }

  #read(key: string): Versioned | undefined {
    return this.#db.prepare('SELECT value, revision FROM keys WHERE key = ?').get(key) as Versioned | undefined;
  }

  #swap(key: string, revision: number, value: string, leaseMs: number | null): boolean {
    if ((this.#read(key)?.revision ?? 0) !== revision) return false;
    this.#db.prepare('REPLACE INTO keys VALUES (?, ?, ?, ?)').run(key, value, revision + 1, leaseMs);
    for (const watcher of this.#watchers) watcher(key, value);
    return true;
  }

  #startLease(key: string, value: string, ms: number): LeaseId {
    const id = `${key} ${value}`;
    this.#leases.set(id, { key, ms, leftMs: ms });
    this.#stopTicking ??= this.host.clock.after(TICK_MS, () => this.#tick());
    return id;
  }

  #tick(): void {
    for (const [id, lease] of this.#leases) {
      lease.leftMs -= TICK_MS;
      if (lease.leftMs < 0) void this.revokeLease(id);
    }
    this.#stopTicking = this.host.clock.after(TICK_MS, () => this.#tick());
  }
}
