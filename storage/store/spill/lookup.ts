// What runs add to the delta's answers about a key.
import type { Row } from '../../../catalog/types/type.ts';
import type { Delta } from '../delta.ts';
import { Entry, type Version } from '../delta.ts';
import { StoreTransaction } from '../transaction.ts';
import type { Key, ReadView, Timestamp } from '../tree.ts';
import { modeOf, type OpenBlock } from './block.ts';
import type { Merge } from './merge.ts';
import type { Run } from './run.ts';

/** The newest version of one key that a reader sees, among those offered. Of one transaction's, the first wins. */
export class Choice {
  /** Undefined if none is visible. */
  row: Row | null | undefined;
  rank = -1;
  /** Set if the answer depends on the outcome of a commit. */
  pending: StoreTransaction | undefined;

  constructor(
    private readonly view: ReadView,
    /** If given, a row that is read from a run has only these positions. */
    private readonly wanted?: readonly number[],
  ) {}

  /** Starts on a new key, with what memory has of it. */
  start(entry: Entry | undefined): void {
    const version = entry?.visibleTo(this.view);
    if (version instanceof StoreTransaction) this.pending = version;
    else {
      this.row = version?.row;
      this.rank = version ? version.owner.rank : -1;
    }
  }

  #offer(run: Run, block: OpenBlock, start: number): void {
    const i = run.visibleIn(block, start, this.view);
    if (i < 0) return;
    const rank = run.rankOf(block.stamp(i));
    if (run.owner?.state === 'pending') this.pending = run.owner;
    else if (rank > this.rank) {
      this.row = block.row(i, this.wanted);
      this.rank = rank;
    }
  }

  /** Moves the merge past the key. */
  offerMerged(merge: Merge, key: Key): void {
    for (let top = merge.top; top && top.key === key; top = merge.top) {
      this.#offer(top.run, top.block, top.index);
      merge.advance();
    }
  }

  offerRuns(runs: readonly Run[], key: Key): void {
    for (let i = runs.length - 1; i >= 0; i--) {
      const run = runs[i] as Run;
      if (key > run.last || key < run.first || run.rankOf(run.maxStamp) <= this.rank || !run.concerns(this.view))
        continue;
      const block = run.find(key);
      if (block) this.#offer(run, block, block.seek(key, true));
    }
  }
}

function committedAt(timestamp: Timestamp): StoreTransaction {
  return Object.assign(new StoreTransaction(''), { state: 'committed', timestamp });
}

/**
 * A key's entry as it would be had nothing spilled, as far back as a writer needs: to its own latest version, or to
 * the one that its snapshot saw. The result is only for reading.
 */
export function wholeEntry(delta: Delta, key: Key, writer: StoreTransaction, snapshot: Timestamp): Entry | undefined {
  const inMemory = delta.find(key);
  const versions: Version[] = [];
  /** Nothing of this rank or lower is needed. */
  let floor = -1;
  const isFloor = ({ owner }: Version) =>
    owner === writer || (owner.state === 'committed' && owner.timestamp <= snapshot);
  for (let version = inMemory?.newest; version && floor < 0; version = version.previous) {
    versions.push(version);
    if (isFloor(version)) floor = version.owner.rank;
  }
  let entry: Entry | undefined;
  for (let position = delta.runs.length - 1; position >= 0; position--) {
    const run = delta.runs[position] as Run;
    const foreign = run.owner !== undefined && run.owner !== writer && run.owner.state !== 'committed';
    if (key > run.last || key < run.first || (!foreign && (run.locks || run.rankOf(run.maxStamp) <= floor))) continue;
    const block = run.find(key);
    if (!block) continue;
    entry ??= Object.assign(new Entry(delta, key), { holds: inMemory?.holds, place: 'copy' });
    for (let start = block.seek(key, true), i = start; i === start || block.repeatsKey(i); i++) {
      const statement = block.stamp(i);
      if (run.isUndone(statement)) continue;
      const [owner, mode] = [run.owner ?? committedAt(statement), modeOf(block.marks[i] as number)];
      if (run.locks) {
        entry.holds = [...(entry.holds ?? []), { entry, owner, statement, mode }];
        continue;
      }
      const version = {
        entry,
        owner,
        statement,
        mode,
        row: block.row(i),
        movedTo: block.movedTo(i),
        growth: 0,
        previous: undefined,
      };
      versions.push(version);
      if (!isFloor(version)) continue;
      floor = Math.max(floor, owner.rank);
      break;
    }
  }
  if (!entry) return inMemory;
  if (versions.length > 1) versions.sort((a, b) => (a.owner.rank === b.owner.rank ? 0 : b.owner.rank - a.owner.rank));
  for (const version of versions.reverse())
    entry.newest = version.entry === entry && !entry.newest ? version : { ...version, previous: entry.newest };
  return entry;
}
