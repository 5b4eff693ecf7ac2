import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import type { Disk } from '../../../storage/host.ts';
import { cutLog, type Log, type LogBatch, type LogPosition } from '../../../storage/store/log.ts';
import type { Node } from '../node.ts';
import { commonEnd, type Reign, reignOf } from './store-record.ts';

/** Heads every message from a primary to a follower. */
export interface FromPrimary {
  readonly store: StoreId;
  readonly epoch: number;
  readonly reign: number;
}

export interface Shipment extends FromPrimary, LogBatch {
  /** Every in-sync copy has the records before this. */
  readonly confirmed: LogPosition;
  /** The decisions logged before this have reached all their participants. */
  readonly announced: LogPosition;
}

/** The file says whose log a replica's is a prefix of. It is written last, so a replica without it is not whole. */
export async function writeReign(disk: Disk, folder: string, reign: number): Promise<void> {
  const file = disk.openFile(`${folder}/reign`);
  file.write(Buffer.from(`${String(reign).padStart(15, '0')}\n`), 0);
  await file.sync().finally(() => file.close());
}

export const isDiskError = (error: unknown): error is NodeJS.ErrnoException =>
  !(error instanceof SqlError) && /^(E[A-Z]+|SQLITE_\w+)$/.test((error as NodeJS.ErrnoException).code ?? '');

/** What holds a store's log on this node: a whole copy, or the tail that goes with parity. */
export abstract class Replica {
  reign = 0;
  /** The newest epoch that this node has heard of, or has tried to begin. */
  protected fence = 0;
  #changing: Promise<unknown> = Promise.resolve();
  #changes = 0;

  constructor(
    readonly node: Node,
    readonly id: StoreId,
    protected readonly folder: string,
  ) {}

  /** Absent while the replica is not whole. */
  abstract get log(): Log<unknown> | undefined;
  protected abstract open(): void;
  /** As a crash would. */
  protected abstract shut(): Promise<void>;

  get isChanging(): boolean {
    return this.#changes > 0;
  }

  /** What fences a primary that was frozen or cut off: it can no longer get a commit acknowledged. */
  checkEpoch({ epoch, reign }: FromPrimary): void {
    const record = this.node.map.stores.get(this.id);
    if (epoch < this.fence || reign < Math.max(this.reign, record ? reignOf(record) : 0))
      throw new SqlError(SqlState.systemError, `store ${this.id} has had a newer primary since epoch ${epoch}`);
  }

  /** Opens what an earlier run left, if it has a file whose name matches `needed`. */
  protected reopen(needed: RegExp): void {
    const { host, lease } = this.node;
    try {
      const files = host.disk.list(this.folder);
      if (!files.includes('reign') || !files.some((name) => needed.test(name))) return;
      const text = host.disk.read(`${this.folder}/reign`).toString();
      if (!/^\d+\n$/.test(text)) return;
      this.reign = Number(text);
      this.open();
    } catch (error) {
      if (!lease) throw error;
      host.log.error({ err: error }, `this node's copy of store ${this.id} cannot be opened`);
    }
  }

  /** Cuts off what the primary's log lacks, and gives where to go on from. Null if that would be below `floor`. */
  protected async cutToAgree(from: FromPrimary, reigns: readonly Reign[], floor: LogPosition) {
    const own = must(this.log).end;
    const end = commonEnd(reigns, this.reign, own);
    if (end === undefined || end < floor) return null;
    if (end < own) {
      await this.shut();
      await cutLog(this.node.host.disk, this.folder, end);
      this.open();
    }
    await must(this.log).sync();
    await this.adopt(from.reign);
    return end;
  }

  /** Gives the log that the shipment is to go in. */
  protected admit(shipment: Shipment): Log<unknown> {
    this.checkEpoch(shipment);
    const { log } = this;
    if (log && !this.isChanging && shipment.reign <= this.reign && shipment.from <= log.end) return log;
    throw new SqlError(SqlState.systemError, `the copy of store ${this.id} on node ${this.node.name} is out of step`);
  }

  protected async adopt(reign: number): Promise<void> {
    if (reign !== this.reign) await writeReign(this.node.host.disk, this.folder, reign);
    this.reign = reign;
  }

  /** Makes files that have just been written count as whole. */
  protected async complete(reign: number): Promise<void> {
    await writeReign(this.node.host.disk, this.folder, reign);
    this.reign = reign;
  }

  protected async removeFiles(): Promise<void> {
    await this.shut();
    this.node.host.disk.remove(`${this.folder}/reign`);
    this.node.host.disk.remove(this.folder);
  }

  /** Runs changes one at a time. */
  protected change<T>(change: () => Promise<T>): Promise<T> {
    this.#changes++;
    const done = this.#changing
      .then(change)
      .catch((error) => this.explain(error))
      .finally(() => this.#changes--);
    this.#changing = done.catch(() => {});
    return done;
  }

  protected explain(error: unknown): never {
    if (!isDiskError(error)) throw error;
    const message = `could not write this node's copy of store ${this.id}: ${error.message}`;
    this.node.host.log.error(message);
    throw new SqlError(SqlState.ioError, message);
  }
}
