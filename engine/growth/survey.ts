// What one node can say about its copy of a tree: order-independent checksums by bucket, and the entries of some buckets.
import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { Row, StorageClass } from '../../catalog/types/type.ts';
import { scanVectors } from '../../storage/columns/scan.ts';
import { type Vector, valueAt } from '../../storage/columns/vector.ts';
import { nextTurn } from '../../storage/host.ts';
import { checksumOf } from '../../storage/store/checksum.ts';
import { type Entry, readEntries } from '../../storage/store/entries.ts';
import { scan } from '../../storage/store/read.ts';
import { STORED_FORMS, toStored } from '../../storage/store/stored-values.ts';
import type { Key, Projection, ReadView, TreeSpec } from '../../storage/store/tree.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { admitRead } from '../cluster/reads.ts';
import { Control } from '../executor/control.ts';
import { eachPage } from './pages.ts';

export const BUCKETS = 256;

export interface Subject {
  readonly store: StoreId;
  readonly spec: TreeSpec;
  readonly projection: Projection;
  readonly view: ReadView;
}

export const bucketOfKey = (key: Key): number => checksumOf([key]) % BUCKETS;

const storedValues = (classes: readonly StorageClass[], row: Row): unknown[] =>
  row.map((value, i) => toStored(STORED_FORMS[classes[i] as StorageClass], value));

export const checksumOfEntry = ({ columns }: TreeSpec, [key, row]: Entry): number =>
  checksumOf([key, ...storedValues(columns, row)]);

/** Sums, so that the order in which entries are met does not matter. */
export class Sums {
  readonly values: number[] = Array(BUCKETS).fill(0);

  add(spec: TreeSpec, entry: Entry): void {
    const bucket = bucketOfKey(entry[0]);
    this.values[bucket] = ((this.values[bucket] as number) + checksumOfEntry(spec, entry) + 1) % 2 ** 48;
  }
}

function* eachOwnEntry(
  node: Node,
  { store, spec, projection, view }: Subject,
  use: (entry: Entry) => void,
): Task<void> {
  yield* admitRead(node, { store, view, joined: false });
  const { trees } = node.store(store);
  const read = (after?: Key) => readEntries(trees, { tree: spec.name, projection, view, after });
  yield* eachPage(node, read, (entries) => {
    for (const entry of entries) use(entry);
  });
}

function* survey(node: Node, subject: Subject): Task<{ sums: number[]; brokenSeals: Key[] }> {
  const sums = new Sums();
  yield* eachOwnEntry(node, subject, (entry) => sums.add(subject.spec, entry));
  const { trees } = node.store(subject.store);
  const brokenSeals: Key[] = [];
  for (let after: Key | undefined; ; yield nextTurn(node.host.clock)) {
    trees.checkReadable(subject.view.snapshot);
    const page = trees.base.table(subject.spec.name)?.brokenSeals(after);
    // A row that has since been written again is on its way to the base.
    for (const key of page?.keys ?? [])
      if (!trees.deltas.get(subject.spec.name)?.find(key)?.newest) brokenSeals.push(key);
    after = page?.last;
    if (after === undefined) return { sums: sums.values, brokenSeals };
  }
}

export const surveyTree = defineProcedure('check.survey', (node, subject: Subject) => runTask(survey(node, subject)));

export const listEntries = defineProcedure('check.entries', async (node, [subject, buckets]: [Subject, number[]]) => {
  const found: Entry[] = [];
  await runTask(eachOwnEntry(node, subject, (entry) => buckets.includes(bucketOfKey(entry[0])) && found.push(entry)));
  return found;
});

function* columnsAgree(node: Node, { store, spec, projection, view }: Subject): Task<boolean> {
  yield* admitRead(node, { store, view, joined: false });
  const { trees } = node.store(store);
  if (trees.base.columns.segmentsOf(spec.name).length === 0) return true;
  const classes = projection.columns.map((position) => spec.columns[position] as StorageClass);
  const request = { tree: spec.name, projection, range: {}, classes };
  const { pace } = new Control(node.host.clock);
  let balance = 0;
  const count = (row: Row, sign: number) => {
    balance = (balance + sign * (checksumOf(storedValues(classes, row)) + 1)) % 2 ** 48;
  };
  for (const item of scan(trees, view, request, pace)) {
    if (item instanceof Promise) yield item;
    else for (const row of item) count(row, 1);
  }
  try {
    for (const item of scanVectors(trees, view, request, pace)) {
      if (item instanceof Promise) yield item;
      else {
        for (const { vectors, start, end } of item)
          for (let at = start; at < end; at++)
            count(
              classes.map((storage, i) => valueAt(vectors[i] as Vector, storage, at)),
              -1,
            );
      }
    }
  } catch {
    // Unless the store itself has failed, a segment could not even be decoded.
    trees.checkReadable(view.snapshot);
    return false;
  }
  return balance === 0;
}

export const checkColumnCopy = defineProcedure('check.columns', (node, subject: Subject) =>
  runTask(columnsAgree(node, subject)),
);

/** It is built again from the rows when next it is wanted. */
export const discardColumnCopy = defineProcedure('check.discard', async (node, [name, tree]: [StoreId, string]) => {
  const store = node.store(name);
  const discard = () => store.trees.base.columns.forget(tree) ?? true;
  while (!store.changeBase(discard) && !store.trees.failure) await store.checkpoint();
  await store.checkpoint();
});

/** The in-sync copies that can be asked, the primary first. */
export function holdersOf({ map, peers }: Node, store: StoreId): NodeName[] {
  const primary = map.primaryOf(store);
  return [primary, ...(map.stores.get(store)?.inSync ?? []).filter((name) => name !== primary && peers.isUp(name))];
}
