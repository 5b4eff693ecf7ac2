import { must } from '../../../catalog/errors.ts';
import type { StoreId } from '../../../catalog/schema/placement.ts';
import { storeFolder } from '../../../storage/store/base-image.ts';
import { Log, type LogPosition, segmentsIn } from '../../../storage/store/log.ts';
import { NotServing } from '../channel.ts';
import type { Node } from '../node.ts';
import { type FromPrimary, Replica, type Shipment } from '../replication/replica.ts';
import type { Reign } from '../replication/store-record.ts';

const BATCH_BYTES = 2 ** 20;

/** A store's log on one of its parity nodes, from the checkpoint that parity encodes. No record in it is ever applied. */
export class Tail extends Replica {
  log: Log<unknown> | undefined;

  constructor(node: Node, id: StoreId, folder: string) {
    super(node, id, folder);
    this.reopen(/\.log$/);
  }

  /** Gives where to go on from, or null if it must begin again. It must reach back to `replayFrom`. */
  align(from: FromPrimary, reigns: readonly Reign[], replayFrom: LogPosition): Promise<LogPosition | null> {
    return this.change(async () => {
      this.checkEpoch(from);
      return this.log && this.log.start <= replayFrom ? this.cutToAgree(from, reigns, this.log.start) : null;
    });
  }

  /** The primary asks this only of a node that is not in sync. */
  beginAt(from: FromPrimary, start: LogPosition): Promise<void> {
    return this.change(async () => {
      this.checkEpoch(from);
      await this.removeFiles();
      this.open(start);
      await must(this.log).sync();
      await this.complete(from.reign);
    });
  }

  /** Resolves once the records are durable here. */
  async receive(shipment: Shipment): Promise<void> {
    const log = this.admit(shipment);
    if (shipment.end <= log.durable) return;
    log.appendBatch(shipment);
    await this.#whileWriting(log, log.sync());
  }

  /** For once parity durably encodes all that comes before `position`. */
  async trim(position: LogPosition): Promise<void> {
    const { log } = this;
    if (!log || this.isChanging || position <= log.start) return;
    await this.#whileWriting(log, log.roll());
    if (this.log === log) log.trim(position);
  }

  /** Stops following any primary from before `epoch`, and writes the store's own log. Gives the reign that it follows. */
  bequeath(epoch: number, start: LogPosition): Promise<number> {
    return this.change(async () => {
      const { disk, clock } = this.node.host;
      const { log } = this;
      this.fence = Math.max(this.fence, epoch);
      if (!log || log.start > start || log.end < start) throw new NotServing(this.node.name, this.id);
      await log.sync();
      const copy = new Log(disk, clock, storeFolder(this.id), start);
      try {
        while (copy.end < log.end) {
          for (const batch of log.batchesFrom(copy.end, BATCH_BYTES)) copy.appendBatch(batch);
          await copy.sync();
        }
      } finally {
        await copy.close();
      }
      return this.reign;
    });
  }

  close(): Promise<void> {
    return this.change(() => this.shut());
  }

  protected open(start?: LogPosition): void {
    const { host, stopped, name } = this.node;
    if (stopped) throw new NotServing(name, this.id);
    this.log = new Log(host.disk, host.clock, this.folder, start ?? must(segmentsIn(host.disk, this.folder)[0]));
  }

  protected async shut(): Promise<void> {
    const { log } = this;
    this.log = undefined;
    await log?.close().catch(() => {});
  }

  /** A log that has failed once cannot be trusted again. */
  async #whileWriting(log: Log<unknown>, work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      if (this.log !== log) throw new NotServing(this.node.name, this.id);
      await this.shut();
      this.explain(error);
    }
  }
}
