import { SqlError } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { rowStorages, type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import { buildSegment, nextRangeToBuild } from '../../storage/columns/build.ts';
import { sleep } from '../../storage/host.ts';
import type { Store } from '../../storage/store/store.ts';
import { runTask } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { Control } from '../executor/control.ts';
import { unusedTrees } from '../growth/store-images.ts';
import { fragmentOfTree, storageOfTree, treeName } from '../tables/layout.ts';
import { layoutOf, MIN_COLUMN_ROWS } from './policy.ts';

/** Scans that come close together, as the first few after a load do, ask for one round of building. */
const DELAY_MS = 50;
/** Bounds the base's write-ahead file, which holds new segments until a checkpoint. */
const SEGMENTS_PER_CHECKPOINT = 16;
/** How long a request to finish waits for recent commits to reach the base. An old snapshot can hold them back. */
const SETTLE_MS = 2000;

/** Builds and renews this node's column copies in the background, one segment at a time, as scans ask for them. */
export class ColumnBuilder {
  readonly #wanted = new Map<string, StoreId>();
  #running: Promise<void> | undefined;

  constructor(private readonly node: Node) {}

  want(store: StoreId, tree: string): void {
    this.#wanted.set(tree, store);
    this.#running ??= this.#run();
  }

  /** Resolves once every table here that would gain from a column copy has a current one. */
  async finish(): Promise<void> {
    const { node } = this;
    const { catalog } = node.snapshots;
    // The stores say which fragments they have, since this node's images may be stale.
    for (const { id: store, trees } of node.copies.stores().filter(({ id }) => id !== SYSTEM_STORE)) {
      const names = [...trees.names()].filter((tree) => this.#readAt(store, tree) && !trees.base.hasOnlyKeysOf(tree));
      if (names.length === 0) continue;
      const unused = new Set(await runTask(unusedTrees(trees, catalog, Infinity)));
      for (const tree of names) {
        const table = unused.has(tree) ? undefined : ownerOfStorage(catalog, storageOfTree(tree))?.table;
        const holdsRows = (rows: number) => tree === treeName(rows, fragmentOfTree(tree));
        if (!table || !rowStorages(table.placement).some(holdsRows)) continue;
        if (layoutOf(node, table) !== 'rows' && trees.estimatedRows(tree) >= this.#minRows(table))
          this.want(store, tree);
      }
    }
    while (this.#running) await this.#running;
  }

  /** This node's copy of a store, if scans of the tree come to it: the primary, or the one that keeps that order. */
  #readAt(id: StoreId, tree: string): Store | undefined {
    const { stores, copies } = this.node;
    const copy = copies.find(id);
    return stores.get(id) ?? (copy?.trees.base.keepsOrderOf(tree) ? copy : undefined);
  }

  #minRows(table: Table | undefined): number {
    return table && layoutOf(this.node, table) === 'columns' ? 1 : MIN_COLUMN_ROWS / 2;
  }

  async #run(): Promise<void> {
    const { node } = this;
    await sleep(node.host.clock, DELAY_MS);
    for (const [tree, id] of this.#wanted) {
      const store = this.#readAt(id, tree);
      try {
        if (store) await this.#build(store, tree);
      } catch (error) {
        if (!(error instanceof SqlError)) node.host.log.error({ err: error }, 'could not build a column copy');
      }
      this.#wanted.delete(tree);
    }
    this.#running = undefined;
  }

  async #build(store: Store, tree: string): Promise<void> {
    const { node } = this;
    const { clock } = node.host;
    const control = new Control(clock);
    const table = ownerOfStorage(node.snapshots.catalog, storageOfTree(tree))?.table;
    const isOpen = () => !node.stopped && !store.trees.failure;
    // Waiting goes on for as long as the delta shrinks.
    for (
      let least = Infinity, deadline = Infinity;
      isOpen() && clock.monotonicMs() < deadline;
      await sleep(clock, DELAY_MS)
    ) {
      const unsettled = store.trees.deltas.get(tree)?.size ?? 0;
      if (unsettled === 0) break;
      const toGo = unsettled - store.settler.bytesSwept;
      if (toGo < least) [least, deadline] = [toGo, clock.monotonicMs() + SETTLE_MS];
    }
    // Under heavy writes segments are dropped as fast as they are made, so one round is bounded by the table's size.
    const rounds = 4 + store.trees.estimatedRows(tree) / 4096;
    for (let built = 0; isOpen() && built < rounds; ) {
      const range = nextRangeToBuild(store.trees, tree, this.#minRows(table));
      if (!range) break;
      await runTask(buildSegment(store, tree, range, control.pace));
      if (++built % SEGMENTS_PER_CHECKPOINT === 0) await store.checkpoint();
    }
  }
}

export const finishColumnCopies = defineProcedure('columns.finish', (node, _: null) =>
  node.service(ColumnBuilder).finish(),
);
