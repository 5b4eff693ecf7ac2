// Row writes and row locks.
import type { Row } from '../../catalog/types/type.ts';
import { batchBytes } from '../footprint.ts';
import type { Clock } from '../host.ts';
import type { Task } from '../stream.ts';
import type { Delta, Entry, Version } from './delta.ts';
import { RowLock, rowLocksConflict } from './lock-modes.ts';
import { LockWait } from './lock-wait.ts';
import { markOf, Records } from './spill/block.ts';
import { wholeEntry } from './spill/lookup.ts';
import type { LockName } from './table-locks.ts';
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
   * - `reserve` locks a key, whether or not it has a row.
   * - `put` sets or removes a row unchecked: for entries that follow a row that the transaction holds.
   * - `add` is a `put` at a key that no one else can want, since it has a new row's id or a held row's key in it.
   * - `replace` is a `put` at a key that is known to have a row.
   */
  readonly action: 'insert' | 'change' | 'lock' | 'reserve' | 'put' | 'add' | 'replace';
  readonly mode: RowLock;
  readonly keys: readonly Key[];
  /** Beside `keys`. Null deletes. */
  readonly rows?: readonly (Row | null)[];
  /** Beside `keys`, for deletes that are half of an update. */
  readonly movedTo?: readonly (Row | null)[];
  /** Report a locked key as `busy`, and go on. */
  readonly noWait?: boolean;
}

export const onlyLocks = ({ action }: Pick<TreeWrite, 'action'>): boolean => action === 'lock' || action === 'reserve';

export type Refusal =
  | Readonly<{ kind: 'duplicate' | 'missing' | 'busy' }>
  /** The statement itself, or one that it started, has already written this row. */
  | Readonly<{ kind: 'rewritten' }>
  /** The row as a later commit left it, which may be at another key, or null if deleted. The key stays locked. */
  | Readonly<{ kind: 'changed'; row: Row | null; timestamp: Timestamp }>;

/** A key that was not written, by its place in the request. */
export type RefusedKey = Readonly<{ refusal: Refusal; write: number; index: number }>;

export interface Writer {
  readonly trees: Trees;
  readonly clock: Clock;
  readonly transaction: StoreTransaction;
  readonly statement: number;
  readonly snapshot: Timestamp;
  /** The table that the trees belong to, for showing what a transaction waits for. */
  readonly table: LockName | undefined;
}

/** An entry and a version, with their places in a map and a list. */
export const VERSION_BYTES = 220;
const BUSY: Refusal = { kind: 'busy' };

export function* applyWrites(writer: Writer, writes: readonly TreeWrite[]): Task<RefusedKey[]> {
  const refused: RefusedKey[] = [];
  const { trees, transaction } = writer;
  for (let number = 0; number < writes.length; number++) {
    const write = writes[number] as TreeWrite;
    transaction.keyCount += write.keys.length;
    if (trees.base.gaps && write.action !== 'add') yield* awaitBase(writer, write);
    for (let index = 0; index < write.keys.length; ) {
      trees.checkReadable(writer.snapshot);
      index = applyUntilBlocked(writer, write, number, index, refused);
      if (index === write.keys.length) break;
      const key = write.keys[index] as Key;
      const blockers = () => {
        const entry = entryOf(writer, trees.deltaFor(write.tree.name), key);
        return entry ? blockersOf(writer, entry, write) : NOBODY;
      };
      const wait = new LockWait(
        transaction,
        writer.clock,
        { name: writer.table, mode: write.mode, key, statement: writer.statement },
        blockers,
      );
      if (!(yield* wait.untilFree(write.noWait))) refused.push({ refusal: BUSY, write: number, index: index++ });
    }
  }
  return refused;
}

/** It waits for parity as it would for a lock, so that a rollback ends the wait. */
function* awaitBase(
  { trees, transaction, clock, table, statement }: Writer,
  { tree, keys, mode }: TreeWrite,
): Task<void> {
  for (const key of keys) {
    const blockers = () => {
      if (trees.failure) throw trees.failure;
      const arrival = trees.base.gaps?.fill(tree.name, { low: key, high: key });
      return arrival ? [arrival] : NOBODY;
    };
    yield* new LockWait(transaction, clock, { name: table, mode, key, statement }, blockers).untilFree();
  }
}

/** Gives the position of the first key that it must wait for, or the end. */
function applyUntilBlocked(
  writer: Writer,
  write: TreeWrite,
  number: number,
  from: number,
  refused: RefusedKey[],
): number {
  const { transaction } = writer;
  const { overflow } = transaction;
  const { keys } = write;
  const delta = writer.trees.deltaFor(write.tree.name);
  if (!onlyLocks(write)) transaction.specs.set(delta, write.tree);
  // A large transaction's writes pass by the delta's memory where they can.
  const inOrder = overflow !== undefined && !onlyLocks(write) && overflow.takesInOrder(delta, keys);
  const unchecked = overflow !== undefined && write.action === 'add';
  const bypass = inOrder || unchecked ? new Records() : undefined;
  if (inOrder || !unchecked) overflow?.reveal(delta);

  let index = from;
  for (; index < keys.length; index++) {
    const key = keys[index] as Key;
    const entry = unchecked ? delta.find(key) : entryOf(writer, delta, key);
    if (entry && blockersOf(writer, entry, write).length > 0) break;
    const refusal = applyOne(writer, delta, entry, write, index, bypass);
    if (!refusal) continue;
    refused.push({ refusal, write: number, index });
    writer.trees.readers.get(transaction.id)?.addKey(write.tree.name, key);
  }

  if (bypass?.keys.length) {
    if (inOrder) overflow?.addInOrder(delta, bypass);
    else overflow?.addUnchecked(delta, bypass);
  }
  const inMemory = index - from - (bypass?.keys.length ?? 0);
  if (inMemory > 0)
    transaction.bytes += inMemory * (VERSION_BYTES + (batchBytes(keys) + batchBytes(write.rows ?? [])) / keys.length);
  return index;
}

const NOBODY: readonly StoreTransaction[] = [];

const entryOf = ({ transaction, snapshot }: Writer, delta: Delta, key: Key): Entry | undefined =>
  delta.runs.length === 0 || !delta.mayHaveSpilled(key)
    ? delta.find(key)
    : wholeEntry(delta, key, transaction, snapshot);

/** The newest version that is the writer's own or committed. */
function latestFor(entry: Entry | undefined, transaction: StoreTransaction): Version | undefined {
  let version = entry?.newest;
  while (version && version.owner !== transaction && version.owner.state !== 'committed') version = version.previous;
  return version;
}

const exists = (trees: Trees, delta: Delta, key: Key, latest: Version | undefined): boolean =>
  latest ? latest.row !== null : (trees.base.table(delta.name)?.has(key) ?? false);

function blockersOf({ trees, transaction }: Writer, entry: Entry, write: TreeWrite): readonly StoreTransaction[] {
  const { action, mode } = write;
  let blockers = NOBODY;
  for (let version = entry.newest; version && version.owner.state !== 'committed'; version = version.previous) {
    const { owner } = version;
    if (owner === transaction || owner === blockers.at(-1) || !rowLocksConflict(version.mode, mode)) continue;
    // There is nothing to lock in a row whose insert is still open.
    const absent = action === 'lock' && !exists(trees, entry.delta, entry.key, latestFor(entry, transaction));
    if (absent && owner.state === 'active') return NOBODY;
    blockers = [...blockers, owner];
  }
  if (entry.holds && action !== 'insert') {
    for (const { owner, mode: held } of entry.holds)
      if (owner !== transaction && rowLocksConflict(held, mode)) blockers = [...blockers, owner];
  }
  if (blockers.length === 0) return blockers;
  if (transaction.patience.policy === 'optimistic' && !write.noWait)
    for (const blocker of blockers) if (blocker.state === 'active') transaction.addRival(blocker);
  // Rivals settle it when they commit.
  const { rivals } = transaction;
  return rivals ? blockers.filter((blocker) => blocker.state !== 'active' || !rivals.has(blocker)) : blockers;
}

function applyOne(
  { trees, transaction, statement, snapshot }: Writer,
  delta: Delta,
  entry: Entry | undefined,
  write: TreeWrite,
  index: number,
  bypass: Records | undefined,
): Refusal | undefined {
  const { action, mode } = write;
  const key = write.keys[index] as Key;
  const latest = latestFor(entry, transaction);
  if (action === 'insert' && exists(trees, delta, key, latest)) return { kind: 'duplicate' };
  if (action === 'change' || action === 'lock') {
    if (latest?.owner === transaction) {
      if (latest.statement >= statement) return { kind: 'rewritten' };
    } else if (latest && latest.owner.timestamp > snapshot) {
      if (latest.row) transaction.hold(delta.entryFor(key), statement, mode);
      return fateSince(latest, snapshot);
    }
    // The caller of a change has read the row, so the base need not be asked.
    if (latest ? latest.row === null : action === 'lock' && !exists(trees, delta, key, latest))
      return { kind: 'missing' };
  }
  if (onlyLocks(write)) {
    if (latest?.owner !== transaction || latest.mode < mode) transaction.hold(delta.entryFor(key), statement, mode);
    return undefined;
  }
  const row = write.rows?.[index] ?? null;
  const movedTo = write.movedTo?.[index] ?? undefined;
  const growth = row === null ? -1 : action === 'change' || action === 'replace' || latest?.row ? 0 : 1;
  const held = row === null ? RowLock.update : mode;
  // Of one transaction's versions of a key, those in memory must be the newest.
  if (bypass && !(entry && delta.find(key)?.newest?.owner === transaction))
    bypass.add(key, statement, markOf(held, growth), row, movedTo);
  else
    transaction.write(
      entry && entry.place !== 'copy' ? entry : delta.entryFor(key),
      statement,
      held,
      row,
      growth,
      movedTo,
    );
  return undefined;
}

/** What became of the row that a snapshot saw. Its first delete ends it here: a later row at the key is another. */
function fateSince(latest: Version, snapshot: Timestamp): Refusal {
  let last = latest;
  for (
    let version: Version | undefined = latest;
    version && version.owner.rank > snapshot;
    version = version.previous
  ) {
    if (version.row === null && version.owner.state === 'committed') last = version;
  }
  return { kind: 'changed', row: last.row ?? last.movedTo ?? null, timestamp: last.owner.timestamp };
}
