// What each fragment of a table or index is asked for, and by which node's clients.
import { type Fragment, fragmentNumber, type NodeName, type StorageId } from '../../catalog/schema/placement.ts';
import { unpackSettings } from '../../catalog/settings.ts';
import type { Examined, Key } from '../../storage/store/tree.ts';
import { onlyLocks, type TreeWrite } from '../../storage/store/write.ts';
import type { Wait } from '../../storage/stream.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { partsOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import type { Edit } from '../executor/edit-site.ts';
import type { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { storageOfTree } from '../tables/layout.ts';
import { isMeasured } from './setting.ts';
import { addCounts } from './shapes.ts';

const SHORT_WRITE_ROWS = 32;

export class AccessCounts {
  /** Requests for rows by their keys. They are too short to time. */
  lookups = 0;
  scans = 0;
  scanMs = 0;
  rowsRead = 0;
  rowsReturned = 0;
  /** Requests to write a few rows. Those of a load say little about where a table is used. */
  shortWrites = 0;
  rowsWritten = 0;
  bytesShipped = 0;
}

export interface Access {
  readonly storage: StorageId;
  /** Its number, which a move keeps. */
  readonly fragment: number;
  readonly origin: NodeName;
  readonly counts: AccessCounts;
}

/** Reads are counted where they are served, and writes and shipped bytes where they are asked for. */
export class Accesses {
  readonly byOrigin = new Map<NodeName, Map<StorageId, Access[]>>();
  /** Of the tables and indexes that have gone. */
  dropped = new AccessCounts();
  readonly #own = new Map<StorageId, Access[]>();

  constructor(private readonly node: Node) {
    this.byOrigin.set(node.name, this.#own);
  }

  countsOf(storage: StorageId, fragment: number, origin = this.node.name): AccessCounts {
    const storages = origin === this.node.name ? this.#own : this.byOrigin.get(origin);
    const known = storages?.get(storage)?.[fragment];
    if (known) return known.counts;
    const all = storages ?? new Map<StorageId, Access[]>();
    const fragments = all.get(storage) ?? [];
    const access = { storage, fragment, origin, counts: new AccessCounts() };
    fragments[fragment] = access;
    this.byOrigin.set(origin, all.set(storage, fragments));
    return access.counts;
  }

  all(): Access[] {
    return [...this.byOrigin.values()].flatMap((storages) => [...storages.values()].flat());
  }

  keepOnly(isKept: (storage: StorageId) => boolean): void {
    for (const { storage, origin, counts } of this.all()) {
      if (isKept(storage)) continue;
      addCounts(this.dropped, counts);
      this.byOrigin.get(origin)?.delete(storage);
    }
  }
}

/** A transaction's id begins with the name of its client's node. */
const originOf = (transaction: string): NodeName => transaction.slice(0, transaction.indexOf(':'));

function countsFor({ node, env, view, fragment: own }: Frame, storage: StorageId, fragment = own) {
  if (!fragment || !isMeasured(env)) return undefined;
  const origin = 'visiting' in env ? originOf(view.transaction) : node.name;
  return node.service(Accesses).countsOf(storage, fragmentNumber(fragment), origin);
}

/** Gives the keys back. */
export function countLookUp(frame: Frame, storage: StorageId, keys: readonly Key[]): readonly Key[] {
  const counts = countsFor(frame, storage);
  if (!counts) return keys;
  counts.lookups++;
  counts.rowsRead += keys.length;
  counts.rowsReturned += keys.length;
  frame.control.rowsRead += keys.length;
  return keys;
}

/** An update or delete by key looks its row up at the store, with no frame. */
export function countEdit(node: Node, transaction: string, storage: StorageId, edit: Edit): void {
  if (!isMeasured({ settings: unpackSettings(edit.settings) })) return;
  const origin = node.lease ? originOf(transaction) : node.name;
  const counts = node.service(Accesses).countsOf(storage, edit.number ?? edit.fragment, origin);
  counts.lookups++;
  counts.rowsRead++;
  counts.rowsReturned++;
}

type Items<Item> = Generator<Item | Wait, void, void>;
type Scan<Item> = (frame: Frame, examined?: Examined) => Items<Item>;

/** The same scan, counted and timed. The time that its reader takes is left out. */
export function countedScan<Item>(
  { storage, search, index = search?.indexes[0] ?? storage, intersect = [], union = [] }: PlanOf<'fragmentScan'>,
  rowsIn: (item: Item) => number,
  scan: Scan<Item>,
): (frame: Frame) => Items<Item> {
  const others = [
    ...new Set([...intersect, ...union].flatMap((other) => other.index ?? [])),
    ...(search?.indexes.slice(1) ?? []),
  ];
  function* counted(frame: Frame, counts: AccessCounts): Items<Item> {
    const { clock } = frame.node.host;
    const examined = { rows: 0 };
    const items = scan(frame, examined);
    counts.scans++;
    for (const other of others) (countsFor(frame, other) as AccessCounts).scans++;
    try {
      for (;;) {
        const start = clock.monotonicMs();
        const { value } = items.next();
        counts.scanMs += clock.monotonicMs() - start;
        const rows = value && !(value instanceof Promise) ? rowsIn(value) : 0;
        // Rows that a search finds are fetched by their keys, and so are not examined by any scan.
        const read = Math.max(examined.rows, rows);
        examined.rows = 0;
        counts.rowsRead += read;
        counts.rowsReturned += rows;
        frame.control.rowsRead += read;
        if (!value) return;
        yield value;
      }
    } finally {
      items.return();
    }
  }
  return (frame) => {
    const counts = countsFor(frame, index);
    return counts ? counted(frame, counts) : scan(frame);
  };
}

/** The table or index whose fragments a subplan runs for. */
export function drivingStorage(plan: Plan): StorageId | undefined {
  if (plan.kind === 'fragmentScan') return plan.index ?? plan.storage;
  if (plan.kind === 'exchange' || plan.kind === 'gather') return undefined;
  return partsOf(plan)
    .inputs.map(drivingStorage)
    .find((storage) => storage !== undefined);
}

export function countShipped(frame: Frame, storage: StorageId, fragment: Fragment, bytes: number): void {
  const counts = countsFor(frame, storage, fragment);
  if (counts) counts.bytesShipped += bytes;
}

export function countWrites(statement: Statement, writes: readonly TreeWrite[], fragments: readonly Fragment[]): void {
  if (!isMeasured(statement)) return;
  const accesses = statement.node.service(Accesses);
  for (let i = 0; i < writes.length; i++) {
    const [write, fragment] = [writes[i] as TreeWrite, fragments[i] as Fragment];
    if (onlyLocks(write)) continue;
    const counts = accesses.countsOf(storageOfTree(write.tree.name), fragmentNumber(fragment));
    if (write.keys.length <= SHORT_WRITE_ROWS) counts.shortWrites++;
    counts.rowsWritten += write.keys.length;
  }
}
