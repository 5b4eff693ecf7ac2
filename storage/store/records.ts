// What the log holds: logical row changes, and the steps of two-phase commit.

import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import { batchBytes } from '../footprint.ts';
import type { Delta } from './delta.ts';
import { RowLock, type TableLock } from './lock-modes.ts';
import type { PackedBlock } from './spill/block.ts';
import type { Undone } from './spill/spill.ts';
import type { LockName } from './table-locks.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, Timestamp, TransactionId, TreeSpec } from './tree.ts';
import type { Trees } from './trees.ts';
import { VERSION_BYTES } from './write.ts';

export interface TreeChanges {
  readonly tree: TreeSpec;
  readonly keys: Key[];
  readonly rows: (Row | null)[];
  /** The change in the tree's row count, with that of staged blocks. */
  readonly growth: number;
}

export interface Work {
  readonly id: TransactionId;
  readonly changes: readonly TreeChanges[];
  readonly altered: readonly Oid[];
  /** The statements whose staged records do not count. */
  readonly undone?: readonly Undone[];
}

interface Locks {
  readonly tables: readonly (readonly [LockName, TableLock])[];
  readonly rows: readonly (readonly [tree: string, Key, RowLock])[];
}

export type LogRecord =
  /** Part of a large transaction, ahead of its end. */
  | Readonly<{ kind: 'stage'; id: TransactionId; tree: string; blocks: readonly PackedBlock[]; locks: boolean }>
  /** With participants, this is also the decision for the stores that prepared. */
  | (Work & Readonly<{ kind: 'commit'; timestamp: Timestamp; participants: readonly StoreId[] }>)
  | (Work & Readonly<{ kind: 'prepare'; decider: StoreId; locks: Locks }>)
  /** The outcome of a prepared transaction, or the end of one that only staged. Null aborts. */
  | Readonly<{ kind: 'finish'; id: TransactionId; timestamp: Timestamp | null }>;

/** A transaction's last version of each key that it has in memory. */
export function workOf({ id, altered, specs, growth, versions, overflow, rivals }: StoreTransaction): Work {
  const byTree = new Map<Delta, TreeChanges>();
  for (const [delta, tree] of specs) byTree.set(delta, { tree, keys: [], rows: [], growth: growth?.get(delta) ?? 0 });
  for (const version of versions) {
    const { delta, key } = version.entry;
    let { newest } = version.entry;
    while (rivals && newest && newest.owner !== version.owner) newest = newest.previous;
    if (newest !== version) continue;
    const changes = byTree.get(delta) as TreeChanges;
    changes.keys.push(key);
    changes.rows.push(version.row);
  }
  return { id, altered, changes: [...byTree.values()], undone: overflow?.spill.undone };
}

export const locksOf = ({ tableHolds, holds }: StoreTransaction): Locks => ({
  tables: tableHolds.map(({ table, mode }) => [table, mode]),
  rows: holds.map(({ entry, mode }) => [entry.delta.name, entry.key, mode]),
});

/** Puts logged changes back in the delta, as the transaction's open writes. */
export function restoreWork(
  trees: Trees,
  transaction: StoreTransaction,
  { changes, altered, undone = [] }: Work,
): void {
  transaction.altered = [...altered];
  if (transaction.overflow) transaction.overflow.spill.undone = undone;
  for (const { tree, keys, rows, growth } of changes) {
    const delta = trees.deltaFor(tree.name);
    transaction.specs.set(delta, tree);
    transaction.grow(delta, growth);
    transaction.bytes += VERSION_BYTES * keys.length + batchBytes(keys) + batchBytes(rows);
    for (const [i, key] of keys.entries())
      transaction.write(delta.entryFor(key), 0, RowLock.update, rows[i] ?? null, 0);
  }
}
