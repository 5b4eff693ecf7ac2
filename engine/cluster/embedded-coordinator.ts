import type { Database } from 'better-sqlite3';
import { Channel, type Identity } from './channel.ts';
import type { Coordinator, Versioned } from './coordinator.ts';
import type { Host, Listener } from './host.ts';

type Watcher = (key: string, value: string) => void;

/** One SQLite table, in a single node or in the lab's supervisor. It does not survive the loss of its host. */
export class EmbeddedCoordinator implements Coordinator {
  readonly #db: Database;
  readonly #watchers = new Set<Watcher>();

  constructor(private readonly host: Host) {
    this.#db = host.disk.openDatabase('coordinator.sqlite');
    this.#db.exec(`
      PRAGMA journal_mode = WAL;
      PRAGMA synchronous = FULL;
      CREATE TABLE IF NOT EXISTS keys (key TEXT PRIMARY KEY, value TEXT NOT NULL, revision INTEGER NOT NULL)`);
  }

  async get(key: string): Promise<Versioned | undefined> {
    return this.#read(key);
  }

  async compareAndSwap(key: string, revision: number, value: string): Promise<boolean> {
    if ((this.#read(key)?.revision ?? 0) !== revision) return false;
    this.#db.prepare('REPLACE INTO keys VALUES (?, ?, ?)').run(key, value, revision + 1);
    for (const watcher of this.#watchers) watcher(key, value);
    return true;
  }

  async watch(onChange: Watcher): Promise<void> {
    for (const [key, value] of this.#db.prepare('SELECT key, value FROM keys').raw().all() as [string, string][])
      onChange(key, value);
    this.#watchers.add(onChange);
  }

  close(): void {
    this.#db.close();
  }

  /** Lets other processes use it through `connectToCoordinator`. */
  serve(address: string, secret: string): Promise<Listener> {
    const dispatch = (procedure: string, args: unknown, channel: Channel) => {
      const [key, revision, value] = args as [string, number, string];
      if (procedure === 'get') return this.get(key);
      if (procedure === 'compareAndSwap') return this.compareAndSwap(key, revision, value);
      const forward: Watcher = (...change) => void channel.call('changed', change).catch(() => channel.close());
      channel.closed.promise.then(() => this.#watchers.delete(forward));
      return this.watch(forward);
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
}

export async function connectToCoordinator(host: Host, address: string, self: Identity): Promise<Coordinator> {
  let watcher: Watcher | undefined;
  const link = await host.network.connect(address);
  const channel = await Channel.open(host, link, 'dialer', self, (_, change) =>
    watcher?.(...(change as [string, string])),
  );
  return {
    get: (key) => channel.call('get', [key]) as Promise<Versioned | undefined>,
    compareAndSwap: (...args) => channel.call('compareAndSwap', args) as Promise<boolean>,
    async watch(onChange) {
      watcher = onChange;
      await channel.call('watch', []);
    },
    close: () => channel.close(),
  };
}
