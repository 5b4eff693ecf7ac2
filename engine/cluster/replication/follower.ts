import { SqlError, SqlState } from '../../../catalog/errors.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import type { LogBatch, LogPosition } from '../../../storage/store/log.ts';
import type { Node } from '../node.ts';
import type { Procedure } from '../procedure.ts';
import { Signal } from '../signal.ts';
import type { Primary } from './primary.ts';
import type { Shipment } from './replica.ts';

const BATCH_BYTES = 256 * 1024;
/** With more than this unanswered, records wait in the log's files, and not in memory. */
const WINDOW_BYTES = 8 * 2 ** 20;
const NO_BYTES = Buffer.alloc(0);

export const calledOff = () => new SqlError(SqlState.systemError, 'it has stopped following');

/** A node that takes a store's log, as the primary sees it. It lasts until its first failure. */
export abstract class Follower {
  /** It has synced the records before this. Negative until its log is known to agree with the primary's. */
  acked: LogPosition = -1;
  failed = false;
  /** How many of the primary's rounds have passed with a message unanswered. A stall of the primary's own adds none. */
  silentRounds = 0;
  protected readonly node: Node;
  protected abstract readonly receive: Procedure<Shipment, void>;
  readonly #calls = new Set<(reason: Error) => void>();
  readonly #progress: Signal;
  #next: LogPosition = -1;
  #unansweredBytes = 0;
  #told = '';

  constructor(
    protected readonly primary: Primary,
    readonly name: NodeName,
    /** Commits wait for it. */
    public required: boolean,
  ) {
    this.node = primary.copy.node;
    this.#progress = new Signal(this.node.host.clock);
  }

  /** Makes its files ready for the log, and gives where in that to go on from. */
  protected abstract join(): Promise<LogPosition>;

  start(): void {
    this.#run().catch((error) => this.fail(error));
  }

  /** It gets each batch as it is written. */
  get isLive(): boolean {
    return this.acked >= 0 && this.#next === this.primary.store.log.written;
  }

  /** Commits may begin to wait for it. */
  get isReady(): boolean {
    return this.isLive;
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
    for (const reject of this.#calls) reject(calledOff());
  }

  async #run(): Promise<void> {
    const { log } = this.primary.store;
    const start = await this.join();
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

  /** Fails as soon as the follower does, however silent its node is. */
  protected call<Args, Result>(procedure: Procedure<Args, Result>, args: Args): Promise<Result> {
    return new Promise<Result>((resolve, reject) => {
      if (this.failed) throw calledOff();
      const answer = Promise.resolve(this.node.call(this.name, procedure, args));
      this.#calls.add(reject);
      answer.then(resolve, reject).finally(() => this.#calls.delete(reject));
    });
  }

  #send({ from, end, bytes }: LogBatch): void {
    const { heading, copy, announced } = this.primary;
    const { store, epoch, reign } = heading;
    const shipment = { store, epoch, reign, from, end, bytes, confirmed: copy.confirmed.position, announced };
    this.#next = end;
    this.#unansweredBytes += bytes.length;
    (this.node.call(this.name, this.receive, shipment) as Promise<void>).then(
      () => {
        this.#unansweredBytes -= bytes.length;
        this.#acknowledge(end);
        if (!this.isLive) this.#progress.notify();
      },
      (error) => this.fail(error),
    );
  }

  #acknowledge(end: LogPosition): void {
    if (this.failed) return;
    this.acked = Math.max(this.acked, end);
    this.silentRounds = 0;
    this.primary.confirm();
    if (!this.required && this.isReady) this.primary.changed.notify();
  }

  fail(error: Error): void {
    if (this.failed) return;
    this.stop();
    const what = `the copy of store ${this.primary.store.id} on node ${this.name} has fallen behind`;
    if (!(error instanceof SqlError)) this.node.host.log.error({ err: error }, what);
    else this.node.host.log[this.required ? 'warn' : 'debug'](`${what}: ${error.message}`);
    if (this.required) this.primary.changed.notify();
  }
}
