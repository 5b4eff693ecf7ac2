import type { Disk, ScratchFile } from '../../host.ts';
import type { Delta } from '../delta.ts';
import type { StoreTransaction } from '../transaction.ts';
import type { TreeSpec } from '../tree.ts';
import type { PackedBlock } from './block.ts';
import { Run } from './run.ts';

/** Statement numbers, both ends included. */
export type Undone = readonly [from: number, to: number];

const WRITE_BYTES = 128 * 1024;

/** A scratch file with its runs: one large transaction's, or a stretch of history. After a crash the log restores it. */
export class Spill {
  /** Oldest first. */
  readonly runs = new Map<Delta, Run[]>();
  /** What the base needs to know to take each tree's rows. */
  readonly specs: Map<Delta, TreeSpec>;
  /** Statements that were rolled back after they had spilled. Their records stay, and are passed over. */
  undone: readonly Undone[] = [];
  bytes = 0;
  #file: ScratchFile | undefined;
  #unwritten: Buffer[] = [];
  #written = 0;

  constructor(
    private readonly disk: Disk,
    readonly owner?: StoreTransaction,
  ) {
    this.specs = owner?.specs ?? new Map();
  }

  isUndone(stamp: number): boolean {
    return this.undone.length > 0 && this.undone.some(([from, to]) => stamp >= from && stamp <= to);
  }

  latestRun(delta: Delta, locks: boolean): Run | undefined {
    return this.runs.get(delta)?.findLast((run) => run.locks === locks);
  }

  /** Blocks that go on from where the latest run ends extend it, so a load in key order is one run. */
  add(delta: Delta, blocks: readonly PackedBlock[], locks = false): void {
    if (!blocks[0]) return;
    const latest = this.latestRun(delta, locks);
    const run = latest && blocks[0].first > latest.last ? latest : new Run(this, locks);
    for (const block of blocks) run.append(block);
    if (run !== latest) this.attach(delta, run);
  }

  attach(delta: Delta, run: Run): void {
    this.runs.set(delta, [...(this.runs.get(delta) ?? []), run]);
    delta.runs = [...delta.runs, run];
  }

  /** Puts one run in the place of several adjacent ones. */
  replace(delta: Delta, old: readonly Run[], merged: Run): void {
    const swap = (runs: readonly Run[]) =>
      runs.flatMap((run) => (run === old[0] ? merged : old.includes(run) ? [] : run));
    this.runs.set(delta, swap(this.runs.get(delta) ?? []));
    delta.runs = swap(delta.runs);
  }

  remove(doomed: (run: Run, delta: Delta) => boolean): void {
    for (const [delta, runs] of this.runs) {
      const gone = new Set(runs.filter((run) => doomed(run, delta)));
      if (gone.size === 0) continue;
      delta.runs = delta.runs.filter((run) => !gone.has(run));
      if (gone.size === runs.length) this.runs.delete(delta);
      else
        this.runs.set(
          delta,
          runs.filter((run) => !gone.has(run)),
        );
    }
  }

  close(): void {
    this.remove(() => true);
    this.#file?.close();
    this.#file = undefined;
  }

  /** Gives the offset. */
  write(head: Buffer, body: Buffer): number {
    const offset = this.bytes;
    this.#unwritten.push(head, body);
    this.bytes += head.length + body.length;
    if (this.bytes - this.#written >= WRITE_BYTES) this.#flush();
    return offset;
  }

  read(offset: number, length: number): Buffer {
    if (offset >= this.#written) this.#flush();
    return (this.#file as ScratchFile).read(offset, length);
  }

  #flush(): void {
    this.#file ??= this.disk.openScratch();
    this.#file.write(Buffer.concat(this.#unwritten), this.#written);
    this.#unwritten = [];
    this.#written = this.bytes;
  }
}
