import { andThen, type MaybePromise } from '../../catalog/env.ts';
import { Catalog, type CatalogChange } from '../../catalog/schema/catalog.ts';
import type { CatalogObject, Oid } from '../../catalog/schema/objects.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { scan } from '../../storage/store/read.ts';
import type { Store } from '../../storage/store/store.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Timestamp, TreeSpec } from '../../storage/store/tree.ts';
import { collect, runTask } from '../../storage/stream.ts';
import type { Coordinator } from './coordinator.ts';
import { Counter } from './counter.ts';

/** Each object's kind, name and whole definition, by OID. */
export const CATALOG_TREE: TreeSpec = { name: 'catalog', integerKey: true, columns: ['text', 'text', 'packed'] };
/** The OID that has each name, so that two transactions cannot both take one. */
export const NAMES_TREE: TreeSpec = { name: 'catalog_names', integerKey: false, columns: ['integer'] };

const JOURNAL_VERSIONS = 1000;

export interface Moment {
  readonly timestamp: Timestamp;
  /** The catalog as of that timestamp. */
  readonly catalogVersion: number;
}

export interface CatalogUpdate {
  readonly version: number;
  /** The changes start from an empty catalog, not from the caller's. */
  readonly whole: boolean;
  readonly changes: readonly CatalogChange[];
}

/** The duties of the system store's primary: timestamps, the committed catalog and the horizon. */
export class Authority {
  /** Each other node's oldest snapshot, as it last reported. */
  readonly oldestSnapshots = new Map<NodeName, Timestamp>();
  readonly #journal: { readonly after: number; readonly changes: CatalogChange[] }[] = [];

  private constructor(
    private readonly store: Store,
    private readonly timestamps: Counter,
    public latest: Timestamp,
    public catalog: Catalog,
  ) {
    store.onCommit = (transaction) => this.#noteCommit(transaction);
  }

  static async start(store: Store, coordinator: Coordinator): Promise<Authority> {
    const timestamps = new Counter(coordinator, 'timestamps', 1, 2 ** 30);
    const now = await timestamps.take();
    const view = { snapshot: now, transaction: '', statement: 0 };
    const rows = await runTask(
      collect(scan(store.trees, view, { tree: CATALOG_TREE.name, projection: { columns: [2] }, range: {} })),
    );
    const objects = rows.map(([object]) => [(object as CatalogObject).oid, object as CatalogObject] as const);
    return new Authority(store, timestamps, now, Catalog.empty.with(objects, now));
  }

  commitTimestamp(): MaybePromise<Timestamp> {
    return andThen(this.timestamps.take(), (timestamp) => {
      this.latest = Math.max(this.latest, timestamp);
      return timestamp;
    });
  }

  /** Covers every commit so far. Like any reader, it waits for a pending write, here one to the catalog. */
  now(): MaybePromise<Moment> {
    for (const transaction of this.store.transactions.values()) {
      if (transaction.state === 'pending' && transaction.altered.length > 0)
        return transaction.released().then(() => this.now());
    }
    return { timestamp: this.latest, catalogVersion: this.catalog.version };
  }

  changesSince(version: number): CatalogUpdate {
    const start = this.#journal.findIndex(({ after }) => after === version);
    const whole = start < 0 && version !== this.catalog.version;
    const changes = whole
      ? [...this.catalog.objects]
      : start < 0
        ? []
        : this.#journal.slice(start).flatMap(({ changes }) => changes);
    return { version: this.catalog.version, whole, changes };
  }

  #noteCommit({ versions, timestamp }: StoreTransaction): void {
    const changes = versions
      .filter(({ entry }) => entry.delta.name === CATALOG_TREE.name)
      .map(({ entry, row }): CatalogChange => [entry.key as Oid, (row?.[2] ?? null) as CatalogObject | null]);
    if (changes.length === 0) return;
    if (this.#journal.push({ after: this.catalog.version, changes }) > JOURNAL_VERSIONS) this.#journal.shift();
    this.catalog = this.catalog.with(changes, timestamp);
  }
}
