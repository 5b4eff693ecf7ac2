// How a large transaction's changes leave memory. There are three ways, from cheapest to dearest:
// - a batch in key order becomes blocks at once;
// - writes that need no check, such as index entries, gather in a backlog, which is sorted when it is full;
// - all else goes through the delta, and is taken out again when there is too much.
import { batchBytes } from '../../footprint.ts';
import type { Disk } from '../../host.ts';
import type { Delta, Hold } from '../delta.ts';
import type { StoreTransaction } from '../transaction.ts';
import type { Key, ReadView } from '../tree.ts';
import { Backlog } from './backlog.ts';
import { growthOf, markOf, modeOf, type PackedBlock, Records } from './block.ts';
import { spillLimits } from './limits.ts';
import { Spill } from './spill.ts';

/** Logs blocks ahead of the commit. */
export type Stage = (delta: Delta, blocks: readonly PackedBlock[], locks: boolean) => void;

export function recordsFor(byTree: Map<Delta, Records>, delta: Delta): Records {
  let records = byTree.get(delta);
  if (!records) {
    records = new Records();
    byTree.set(delta, records);
  }
  return records;
}

export class Overflow {
  readonly spill: Spill;
  readonly #backlogs = new Map<Delta, Backlog>();

  constructor(
    private readonly owner: StoreTransaction,
    disk: Disk,
    private readonly stage: Stage,
  ) {
    this.spill = new Spill(disk, owner);
  }

  /** Whether a batch may go straight into blocks. Many short runs would make every later lookup slow. */
  takesInOrder(delta: Delta, keys: readonly Key[]): boolean {
    if (keys.length < spillLimits.blockRecords) return false;
    for (let i = 1; i < keys.length; i++) if ((keys[i - 1] as Key) >= (keys[i] as Key)) return false;
    const latest = this.spill.latestRun(delta, false);
    return !latest || (keys[0] as Key) > latest.last || latest.count >= spillLimits.largeKeys;
  }

  addInOrder(delta: Delta, records: Records): void {
    this.#noteGrowth(delta, records);
    this.#store(delta, records, false);
  }

  addUnchecked(delta: Delta, records: Records): void {
    const { keys, rows } = records;
    const backlog = this.#backlogs.get(delta) ?? new Backlog(keys[0] as Key, rows[0]);
    this.#backlogs.set(delta, backlog);
    backlog.add(records);
    delta.backlogs.set(this.owner.id, this);
    this.#noteGrowth(delta, records);
    this.owner.bytes += batchBytes(rows) + batchBytes(keys);
  }

  /** Puts a tree's backlog where it can be found, if the reader could see any of it. */
  reveal(delta: Delta, view?: ReadView): void {
    const backlog = this.#backlogs.get(delta);
    if (!backlog || (view && backlog.stamps.at(0) >= view.statement)) return;
    this.#takeBacklog(delta);
    if (backlog.length < spillLimits.largeKeys) this.#restore(delta, backlog.inOrderMade());
    else for (const records of backlog.sorted()) this.#store(delta, records, false);
  }

  /** Moves all that the transaction has in memory to runs. */
  flush(): void {
    for (const [delta] of this.#backlogs) this.reveal(delta);
    const { versions, holds } = this.owner;
    const [written, locked] = [new Map<Delta, Records>(), new Map<Delta, Records>()];
    for (const { entry, statement, mode, growth, row, movedTo } of versions)
      recordsFor(written, entry.delta).add(entry.key, statement, markOf(mode, growth), row, movedTo);
    for (const { entry, statement, mode } of holds as Hold[])
      recordsFor(locked, entry.delta).add(entry.key, statement, markOf(mode, 0), null);
    for (const [delta, records] of written) this.#store(delta, records.sorted(), false);
    for (const [delta, records] of locked) this.#store(delta, records.sorted(), true);
    this.owner.forgetRows();
  }

  rollBackTo(statement: number): void {
    const { spill, owner } = this;
    for (const [delta, backlog] of this.#backlogs) {
      owner.grow(delta, -backlog.rollBackTo(statement));
      if (backlog.length === 0) this.#takeBacklog(delta);
    }
    if (statement === 0) spill.close();
    let latest = 0;
    for (const [delta, runs] of spill.runs) {
      for (const run of runs.filter(({ maxStamp }) => maxStamp >= statement)) {
        latest = Math.max(latest, run.maxStamp);
        owner.grow(delta, -run.growthSince(statement));
      }
    }
    if (latest === 0) return;
    spill.undone = [...spill.undone.filter(([from, to]) => from < statement || to > latest), [statement, latest]];
    spill.remove(({ minStamp }) => minStamp >= statement);
  }

  #takeBacklog(delta: Delta): void {
    this.#backlogs.delete(delta);
    delta.backlogs.delete(this.owner.id);
  }

  /** Too few for a run, so they become ordinary versions. */
  #restore(delta: Delta, { keys, stamps, marks, rows }: Records): void {
    const { owner } = this;
    for (const [i, mark] of marks.entries()) {
      owner.grow(delta, -growthOf(mark));
      owner.write(delta.entryFor(keys[i] as Key), stamps[i] as number, modeOf(mark), rows[i] ?? null, growthOf(mark));
    }
    owner.versionsInOrder = false;
  }

  #noteGrowth(delta: Delta, { marks }: Records): void {
    let growth = 0;
    for (const mark of marks) growth += growthOf(mark);
    this.owner.grow(delta, growth);
  }

  #store(delta: Delta, records: Records, locks: boolean): void {
    if (records.keys.length === 0) return;
    const blocks = records.pack();
    this.spill.add(delta, blocks, locks);
    this.stage(delta, blocks, locks);
  }
}
