import { SqlError } from '../../../catalog/errors.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import { BaseImage, type ImagePart } from '../../../storage/store/base-image.ts';
import type { LogBatch, LogPosition } from '../../../storage/store/log.ts';
import type { Node } from '../node.ts';
import { defineProcedure } from '../procedure.ts';
import { Signal } from '../signal.ts';
import type { FromPrimary, Shipment } from './copy.ts';
import type { Primary } from './primary.ts';
import type { Reign } from './store-record.ts';

const BATCH_BYTES = 256 * 1024;
/** With more than this unanswered, records wait in the log's files, and not in memory. */
const WINDOW_BYTES = 8 * 2 ** 20;
const NO_BYTES = Buffer.alloc(0);

const align = defineProcedure('copy.align', (node, [from, reigns]: [FromPrimary, readonly Reign[]]) =>
  node.copies.of(from.store).align(from, reigns),
);
const load = defineProcedure('copy.load', (node, [from, step]: [FromPrimary, 'begin' | ImagePart | 'end']) =>
  node.copies.of(from.store).load(from, step),
);
const receive = defineProcedure('copy.receive', (node, shipment: Shipment) =>
  node.copies.of(shipment.store).receive(shipment),
);

/** A backup, as its primary sees it. It lasts until its first failure. */
export class Follower {
  /** It has synced the records before this. Negative until its log is known to agree with the primary's. */
  acked: LogPosition = -1;
  failed = false;
  /** How many of the primary's rounds have passed with a message unanswered. A stall of the primary's own adds none. */
  silentRounds = 0;
  readonly #node: Node;
  readonly #progress: Signal;
  #next: LogPosition = -1;
  #unansweredBytes = 0;
  #told = '';

  constructor(
    private readonly primary: Primary,
    readonly name: NodeName,
    /** Commits wait for it. */
    public required: boolean,
  ) {
    this.#node = primary.copy.node;
    this.#progress = new Signal(this.#node.host.clock);
    this.#run().catch((error) => this.#fail(error));
  }

  /** It gets each batch as it is written. */
  get isLive(): boolean {
    return this.acked >= 0 && this.#next === this.primary.store.log.written;
  }

  offer(batch: LogBatch): void {
    if (this.failed) return;
    if (batch.from === this.#next && this.#unansweredBytes < WINDOW_BYTES) this.#send(batch);
    else this.#progress.notify();
  }

  /** Once a round. An idle backup must still hear what has been confirmed, or it could never trim its log. */
  tick(): void {
    if (this.acked < this.#next || this.acked < 0) this.silentRounds++;
    if (this.failed || !this.isLive) return;
    const news = `${this.primary.copy.confirmed.position} ${this.primary.announced}`;
    if (news !== this.#told) this.#send({ from: this.#next, end: this.#next, bytes: NO_BYTES });
    this.#told = news;
  }

  stop(): void {
    this.failed = true;
    this.#progress.notify();
  }

  async #run(): Promise<void> {
    const { primary } = this;
    const { log } = primary.store;
    let start = await this.#node.call(this.name, align, [primary.heading, primary.record.reigns]);
    if (start === null || start < log.start) {
      // Its files are about to be replaced, so it must first lose the right to become primary.
      if (this.required || this.failed) return this.#fail(new SqlError('58000', 'it needs a fresh copy'));
      start = await this.#sendBase();
    }
    this.#next = start;
    this.#acknowledge(start);
    while (!this.failed) {
      if (this.#next === log.written) {
        await this.#progress.next();
        continue;
      }
      for (const batch of log.batchesFrom(this.#next, BATCH_BYTES)) {
        while (this.#unansweredBytes >= WINDOW_BYTES && !this.failed) await this.#progress.next();
        if (this.failed || batch.from !== this.#next) break;
        this.#send(batch);
      }
    }
  }

  async #sendBase(): Promise<LogPosition> {
    const { host } = this.#node;
    const send = async (step: 'begin' | ImagePart | 'end') => {
      if (this.failed) throw new SqlError('58000', 'the copy was called off');
      await this.#node.call(this.name, load, [this.primary.heading, step]);
    };
    const image = new BaseImage(host.disk, this.primary.store.id);
    try {
      await send('begin');
      for (const part of image.parts()) await send(part);
      await send('end');
      return image.replayFrom;
    } finally {
      image.close();
    }
  }

  #send({ from, end, bytes }: LogBatch): void {
    const { heading, copy, announced } = this.primary;
    const { store, epoch, reign } = heading;
    const shipment = { store, epoch, reign, from, end, bytes, confirmed: copy.confirmed.position, announced };
    this.#next = end;
    this.#unansweredBytes += bytes.length;
    (this.#node.call(this.name, receive, shipment) as Promise<void>).then(
      () => {
        this.#unansweredBytes -= bytes.length;
        this.#acknowledge(end);
        if (!this.isLive) this.#progress.notify();
      },
      (error) => this.#fail(error),
    );
  }

  #acknowledge(end: LogPosition): void {
    if (this.failed) return;
    this.acked = Math.max(this.acked, end);
    this.silentRounds = 0;
    this.primary.confirm();
    if (!this.required && this.isLive) this.primary.changed.notify();
  }

  #fail(error: Error): void {
    if (this.failed) return;
    this.stop();
    const what = `the copy of store ${this.primary.store.id} on node ${this.name} has fallen behind`;
    if (!(error instanceof SqlError)) this.#node.host.log.error({ err: error }, what);
    else this.#node.host.log[this.required ? 'warn' : 'debug'](`${what}: ${error.message}`);
    if (this.required) this.primary.changed.notify();
  }
}
