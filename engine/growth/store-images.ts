// A store's image of a table is a row that each split there writes. So it commits with the split, is on every copy,
// and is read as of a snapshot.

import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { generationOf, type Image } from '../../catalog/schema/image.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import type { Row } from '../../catalog/types/type.ts';
import { lookUp } from '../../storage/store/read.ts';
import type { Store, WriteRequest, WriteResult } from '../../storage/store/store.ts';
import type { Projection, Timestamp, TreeSpec } from '../../storage/store/tree.ts';
import type { Trees } from '../../storage/store/trees.ts';
import type { Task } from '../../storage/stream.ts';
import { Misaddressed } from '../cluster/channel.ts';
import { fragmentOfTree, storageOfTree, treeName } from '../tables/layout.ts';

const GENERATION: Projection = { columns: [0] };
const WHOLE: Projection = { columns: [1] };

const imageTree = (rows: StorageId): string => `t${rows}_image`;

export const imageEntry = ({ placement }: Table, image: Image): { tree: TreeSpec; key: number; row: Row } => ({
  tree: { name: imageTree(placement.rows), integerKey: true, columns: ['integer', 'packed'] },
  key: 0,
  row: [generationOf(image.fragments), image],
});

interface Known {
  readonly image: Image;
  readonly generation: number;
  readonly ids: ReadonlySet<number>;
}

/** The last that was read of each, since every request by a doubtful address needs it. */
const decoded = new WeakMap<Trees, Map<string, Known>>();

const hasTree = ({ deltas, base }: Trees, name: string): boolean => deltas.has(name) || base.rowCounts.has(name);

function* imageAt(trees: Trees, rows: StorageId, snapshot: Timestamp): Task<Known | undefined> {
  const tree = imageTree(rows);
  if (!hasTree(trees, tree)) return undefined;
  const view = { snapshot, transaction: '', statement: 0 };
  const [generation] = (yield* lookUp(trees, view, tree, 0, GENERATION)) ?? [];
  if (generation === undefined) return undefined;
  const cache = decoded.get(trees) ?? new Map<string, Known>();
  if (cache.get(tree)?.generation === generation) return cache.get(tree);
  const image = must(yield* lookUp(trees, view, tree, 0, WHOLE))[0] as unknown as Image;
  const ids = new Set(image.fragments.map(({ id }) => id));
  const known = { image, generation: generationOf(image.fragments), ids };
  decoded.set(trees, cache.set(tree, known));
  return known;
}

const hasSplit = ({ generation, ids }: Known, fragment: number): boolean =>
  fragment <= generation && !ids.has(fragment);

/** Throws `Misaddressed` if one of a table's fragments had split by the time of the snapshot. */
export function* checkAddresses(
  trees: Trees,
  rows: StorageId,
  snapshot: Timestamp,
  fragments: readonly number[],
): Task<void> {
  const known = yield* imageAt(trees, rows, snapshot);
  if (known && fragments.some((id) => hasSplit(known, id))) throw new Misaddressed(known.image);
}

/** Writes nothing unless all addresses are right. The table's lock comes first, so that no split is in doubt. */
export function* writeByImage(store: Store, request: WriteRequest, rows: StorageId): Task<WriteResult> {
  if (hasTree(store.trees, imageTree(rows))) {
    const locked = yield* store.write({ ...request, writes: [] });
    if (typeof locked === 'string') return locked;
    const fragments = request.writes.map(({ tree }) => fragmentOfTree(tree.name));
    yield* checkAddresses(store.trees, rows, must(request.lock).asOf, fragments);
    return yield* store.write({ ...request, joined: true });
  }
  return yield* store.write(request);
}

/** Those of a store's trees that no table has. Where the store knows of a later split than `catalog`, it decides. */
export function* unusedTrees(trees: Trees, catalog: Catalog, horizon: Timestamp): Task<string[]> {
  const live = new Map<Table, ReadonlySet<number>>();
  const unused: string[] = [];
  for (const name of trees.names()) {
    const storage = storageOfTree(name);
    const table = ownerOfStorage(catalog, storage)?.table;
    if (table && !live.has(table)) {
      const { rows, fragments } = table.placement;
      const known = yield* imageAt(trees, rows, Math.max(horizon, trees.timestamp));
      const isLater = known && known.generation > generationOf(fragments);
      live.set(table, isLater ? known.ids : new Set(fragments.map(({ id }) => id)));
    }
    const id = fragmentOfTree(name);
    if (!table || (name === treeName(storage, id) && !live.get(table)?.has(id))) unused.push(name);
  }
  return unused;
}
