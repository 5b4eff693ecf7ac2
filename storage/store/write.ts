// Row writes and row locks.
import type { Row } from '../../catalog/types/type.ts';
import type { Task } from '../stream.ts';
import type { Delta, Entry, Version } from './delta.ts';
import { RowLock, rowLocksConflict } from './lock-modes.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key, Timestamp, TreeSpec } from './tree.ts';
import type { Trees } from './trees.ts';

/** One action on many keys of a tree. Each first waits for any conflicting lock. */
export interface TreeWrite {
  readonly tree: TreeSpec;
  /**
   * - `insert` adds a row, unless the key is taken.
   * - `change` replaces or deletes a row, unless another transaction has done so since the snapshot.
   * - `lock` makes the same check, and writes nothing.
   * - `put` sets or removes a row unchecked: for entries that follow a row that the transaction holds.
   */
  readonly action: 'insert' | 'change' | 'lock' | 'put';
  readonly mode: RowLock;
  readonly keys: readonly Key[];
  /** Beside `keys`. Null deletes. */
  readonly rows?: readonly (Row | null)[];
  /** Beside `keys`, for deletes that are half of an update. */
  readonly movedTo?: readonly (Row | null)[];
  /** Report a locked key as `busy`, and go on. */
  readonly noWait?: boolean;
}

export type Refusal =
  | Readonly<{ kind: 'duplicate' | 'missing' | 'busy' }>
  /** The statement itself, or one that it started, has already written this row. */
  | Readonly<{ kind: 'rewritten' }>
  /** The row as a later commit left it, which may be at another key, or null if deleted. The key stays locked. */
  | Readonly<{ kind: 'changed'; row: Row | null; timestamp: Timestamp }>;

/** A key that was not written, by its place in the request. */
export type RefusedKey = Refusal & Readonly<{ write: number; index: number }>;

export interface Writer {
  readonly transaction: StoreTransaction;
  readonly statement: number;
  readonly snapshot: Timestamp;
}

export function* applyWrites(trees: Trees, writer: Writer, writes: readonly TreeWrite[]): Task<RefusedKey[]> {
  const refused: RefusedKey[] = [];
  const { transaction } = writer;
  for (const [number, write] of writes.entries()) {
    trees.checkReadable(writer.snapshot);
    let delta = trees.deltaFor(write.tree);
    for (let index = 0; index < write.keys.length; index++) {
      const entry = delta.find(write.keys[index] as Key);
      const [blocker, ...others] = entry ? blockersOf(trees, entry, transaction, write) : NOBODY;
      if (blocker && !write.noWait) {
        yield* transaction.waitFor([blocker, ...others]);
        trees.checkReadable(writer.snapshot);
        delta = trees.deltaFor(write.tree);
        index--;
        continue;
      }
      const refusal = blocker ? ({ kind: 'busy' } as const) : applyOne(trees, delta, entry, writer, write, index);
      if (refusal) refused.push({ ...refusal, write: number, index });
    }
    if (write.action !== 'lock') transaction.specs.set(delta, write.tree);
  }
  return refused;
}

const NOBODY: readonly StoreTransaction[] = [];

/** The newest version that is the writer's own or committed. */
function latestFor(entry: Entry | undefined, transaction: StoreTransaction): Version | undefined {
  let version = entry?.newest;
  while (version && version.owner !== transaction && version.owner.state !== 'committed') version = version.previous;
  return version;
}

const exists = (trees: Trees, delta: Delta, key: Key, latest: Version | undefined): boolean =>
  latest ? latest.row !== null : (trees.base.table(delta.spec.name)?.has(key) ?? false);

function blockersOf(
  trees: Trees,
  entry: Entry,
  transaction: StoreTransaction,
  { action, mode }: TreeWrite,
): readonly StoreTransaction[] {
  const blockers: StoreTransaction[] = [];
  for (let version = entry.newest; version && version.owner.state !== 'committed'; version = version.previous) {
    if (version.owner === transaction || !rowLocksConflict(version.mode, mode)) continue;
    // There is nothing to lock in a row whose insert is still open.
    const absent = action === 'lock' && !exists(trees, entry.delta, entry.key, latestFor(entry, transaction));
    if (absent && version.owner.state === 'active') return NOBODY;
    blockers.push(version.owner);
    break;
  }
  if (action === 'insert') return blockers;
  for (const hold of entry.holds ?? []) {
    if (hold.owner !== transaction && rowLocksConflict(hold.mode, mode)) blockers.push(hold.owner);
  }
  return blockers;
}

function applyOne(
  trees: Trees,
  delta: Delta,
  entry: Entry | undefined,
  { transaction, statement, snapshot }: Writer,
  { action, mode, keys, rows, movedTo }: TreeWrite,
  index: number,
): Refusal | undefined {
  const key = keys[index] as Key;
  const row = rows?.[index] ?? null;
  const latest = latestFor(entry, transaction);
  if (action === 'insert' && exists(trees, delta, key, latest)) return { kind: 'duplicate' };
  if (action === 'change' || action === 'lock') {
    if (latest?.owner === transaction) {
      if (latest.statement >= statement) return { kind: 'rewritten' };
    } else if (entry && latest && latest.owner.timestamp > snapshot) {
      if (latest.row) transaction.hold(entry, statement, mode);
      return fateSince(latest, snapshot);
    }
    // The caller of a change has read the row, so the base need not be asked.
    if (latest ? latest.row === null : action === 'lock' && !exists(trees, delta, key, latest))
      return { kind: 'missing' };
  }
  const target = entry ?? delta.entryFor(key);
  if (action === 'lock') transaction.hold(target, statement, mode);
  else {
    const growth = row === null ? -1 : action === 'change' || latest?.row ? 0 : 1;
    transaction.write(
      target,
      statement,
      row === null ? RowLock.update : mode,
      row,
      growth,
      movedTo?.[index] ?? undefined,
    );
  }
  return undefined;
}

/** What became of the row that a snapshot saw. Its first delete ends it here: a later row at the key is another. */
function fateSince(latest: Version, snapshot: Timestamp): Refusal {
  let last = latest;
  for (
    let version: Version | undefined = latest;
    version && version.owner.timestamp > snapshot;
    version = version.previous
  ) {
    if (version.row === null) last = version;
  }
  return { kind: 'changed', row: last.row ?? last.movedTo ?? null, timestamp: last.owner.timestamp };
}
