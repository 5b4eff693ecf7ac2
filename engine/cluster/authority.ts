import { andThen, type MaybePromise } from '../../catalog/env.ts';
import { Catalog, type CatalogChange } from '../../catalog/schema/catalog.ts';
import { isSplitOf } from '../../catalog/schema/image.ts';
import type { CatalogObject, Oid, Table } from '../../catalog/schema/objects.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { lookUp, scan } from '../../storage/store/read.ts';
import type { Store } from '../../storage/store/store.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import type { Projection, Timestamp, TreeSpec } from '../../storage/store/tree.ts';
import { collect, runTask, type Task } from '../../storage/stream.ts';
import type { Coordinator } from './coordinator.ts';
import { Counter } from './counter.ts';

/** Each object's kind, name and whole definition, by OID. */
export const CATALOG_TREE: TreeSpec = { name: 'catalog', integerKey: true, columns: ['text', 'text', 'packed'] };
/** The OID that has each name, so that two transactions cannot both take one. */
export const NAMES_TREE: TreeSpec = { name: 'catalog_names', integerKey: false, columns: ['integer'] };

const DEFINITION: Projection = { columns: [2] };
const JOURNAL_VERSIONS = 1000;

export interface Moment {
  readonly timestamp: Timestamp;
  /** The catalog as of that timestamp. */
  readonly catalogVersion: number;
  /** When any table last split. */
  readonly lastSplit: Timestamp;
}

export interface CatalogUpdate {
  readonly version: number;
  /** The changes start from an empty catalog, not from the caller's. */
  readonly whole: boolean;
  /** They include all splits up to `lastSplit`. */
  readonly changes: readonly CatalogChange[];
  readonly lastSplit: Timestamp;
}

const changesOf = ({ versions }: StoreTransaction): CatalogChange[] =>
  versions
    .filter(({ entry }) => entry.delta.name === CATALOG_TREE.name)
    .map(({ entry, row }) => [entry.key as Oid, (row?.[2] ?? null) as CatalogObject | null]);

/** The duties of the system store's primary: timestamps, the committed catalog and the horizon. */
export class Authority {
  /** Each other node's oldest snapshot, as it last reported. */
  readonly oldestSnapshots = new Map<NodeName, Timestamp>();
  readonly #journal: { readonly after: number; readonly oids: Oid[] }[] = [];
  lastSplit: Timestamp;
  /** Each table's last split. Any table may have split before `#startedAt`. */
  readonly #splitAt = new Map<Oid, Timestamp>();
  readonly #startedAt: Timestamp;

  private constructor(
    private readonly store: Store,
    private readonly timestamps: Counter,
    public latest: Timestamp,
    public catalog: Catalog,
  ) {
    this.lastSplit = this.#startedAt = latest;
    store.onCommit = (transaction) => this.#noteCommit(transaction);
  }

  static async start(store: Store, coordinator: Coordinator): Promise<Authority> {
    const timestamps = new Counter(coordinator, 'timestamps', 1, 2 ** 30);
    const now = await timestamps.take();
    const view = { snapshot: now, transaction: '', statement: 0 };
    const rows = await runTask(
      collect(scan(store.trees, view, { tree: CATALOG_TREE.name, projection: DEFINITION, range: {} })),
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
    return { timestamp: this.latest, catalogVersion: this.catalog.version, lastSplit: this.lastSplit };
  }

  changesSince(version: number, splitsKnownTo: Timestamp): CatalogUpdate {
    const start = this.#journal.findIndex(({ after }) => after === version);
    const whole = start < 0 && version !== this.catalog.version;
    const { catalog, lastSplit } = this;
    const journal = start < 0 ? [] : this.#journal.slice(start);
    const oids = whole
      ? catalog.objects.keys()
      : new Set([...journal.flatMap(({ oids }) => oids), ...this.#splitSince(splitsKnownTo)]);
    const changes = [...oids].map((oid): CatalogChange => [oid, catalog.objects.get(oid) ?? null]);
    return { version: catalog.version, whole, changes, lastSplit };
  }

  /** The tables that have split since a time, as a snapshot sees them. */
  *tablesSplit(since: Timestamp, snapshot: Timestamp): Task<Table[]> {
    const view = { snapshot, transaction: '', statement: 0 };
    const { trees } = this.store;
    if (since < this.#startedAt) {
      const rows = yield* collect(scan(trees, view, { tree: CATALOG_TREE.name, projection: DEFINITION, range: {} }));
      return rows.map(([object]) => object as CatalogObject).filter((object) => object.kind === 'table');
    }
    const tables: Table[] = [];
    for (const oid of this.#splitSince(since))
      tables.push(...(((yield* lookUp(trees, view, CATALOG_TREE.name, oid, DEFINITION)) ?? []) as Table[]));
    return tables;
  }

  #splitSince(since: Timestamp): Oid[] {
    return [...this.#splitAt].flatMap(([oid, at]) => (at > since ? oid : []));
  }

  /** Whether it changes the catalog by more than splits. */
  redefines(transaction: StoreTransaction): boolean {
    return changesOf(transaction).some(([oid, object]) => !isSplitOf(this.catalog.find(oid), object));
  }

  #noteCommit(transaction: StoreTransaction): void {
    const [{ timestamp }, changes] = [transaction, changesOf(transaction)];
    if (changes.length === 0) return;
    const oids = changes.map(([oid]) => oid);
    if (!this.redefines(transaction)) {
      for (const oid of oids) this.#splitAt.set(oid, timestamp);
      this.lastSplit = Math.max(this.lastSplit, timestamp);
      this.catalog = this.catalog.grown(changes.map(([, table]) => table as Table));
      return;
    }
    if (this.#journal.push({ after: this.catalog.version, oids }) > JOURNAL_VERSIONS) this.#journal.shift();
    this.catalog = this.catalog.with(changes, timestamp);
  }
}
