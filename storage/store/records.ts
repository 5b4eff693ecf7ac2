// What the log holds: logical row changes, and the steps of two-phase commit.
import type { Oid } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Delta } from './delta.ts';
import { RowLock } from './lock-modes.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, Timestamp, TransactionId, TreeSpec } from './tree.ts';
import type { Trees } from './trees.ts';

export interface TreeChanges {
  readonly tree: TreeSpec;
  readonly keys: Key[];
  readonly rows: (Row | null)[];
  /** The change in the tree's row count. */
  growth: number;
}

interface Work {
  readonly id: TransactionId;
  readonly changes: readonly TreeChanges[];
  readonly altered: readonly Oid[];
}

export type LogRecord =
  /** With participants, this is also the decision for the stores that prepared. */
  | (Work & Readonly<{ kind: 'commit'; timestamp: Timestamp; participants: readonly StoreId[] }>)
  | (Work & Readonly<{ kind: 'prepare'; decider: StoreId }>)
  /** The outcome of a prepared transaction. Null aborts. */
  | Readonly<{ kind: 'finish'; id: TransactionId; timestamp: Timestamp | null }>;

/** A transaction's last version of each key. */
export function changesOf(transaction: StoreTransaction): TreeChanges[] {
  const byTree = new Map<Delta, TreeChanges>();
  for (const version of transaction.versions) {
    const { delta, key, newest } = version.entry;
    let changes = byTree.get(delta);
    if (!changes) {
      changes = { tree: transaction.specs.get(delta) ?? delta.spec, keys: [], rows: [], growth: 0 };
      byTree.set(delta, changes);
    }
    changes.growth += version.growth;
    if (newest !== version) continue;
    changes.keys.push(key);
    changes.rows.push(version.row);
  }
  return [...byTree.values()];
}

/** Puts logged changes back in the delta, as the transaction's open writes. */
export function restoreChanges(
  trees: Trees,
  transaction: StoreTransaction,
  changes: readonly TreeChanges[],
  counted: boolean,
): void {
  for (const { tree, keys, rows, growth } of changes) {
    const delta = trees.deltaFor(tree);
    transaction.specs.set(delta, tree);
    for (const [i, key] of keys.entries()) {
      transaction.write(delta.entryFor(key), 0, RowLock.update, rows[i] ?? null, i === 0 && !counted ? growth : 0);
    }
  }
}
