import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { BaseImage, type ImagePart } from '../../../storage/store/base-image.ts';
import type { LogPosition } from '../../../storage/store/log.ts';
import { defineProcedure } from '../procedure.ts';
import { calledOff, Follower } from './follower.ts';
import type { FromPrimary, Shipment } from './replica.ts';
import { type Reign, seatOf } from './store-record.ts';

const align = defineProcedure(
  'copy.align',
  (node, [from, reigns, generation]: [FromPrimary, readonly Reign[], string | null]) =>
    node.copies.of(from.store).align(from, reigns, generation),
);
const load = defineProcedure('copy.load', (node, [from, step]: [FromPrimary, 'begin' | ImagePart | 'end']) =>
  node.copies.of(from.store).load(from, step),
);
const receive = defineProcedure('copy.receive', (node, shipment: Shipment) =>
  node.copies.of(shipment.store).receive(shipment),
);

/** A follower that keeps a whole copy. */
export class BackupFollower extends Follower {
  protected readonly receive = receive;

  protected async join(): Promise<LogPosition> {
    const { heading, record, copy, store } = this.primary;
    const start = await this.call(align, [heading, record.reigns, copy.coded?.generation.id ?? null]);
    if (start !== null && start >= store.log.start) return start;
    // Its files are about to be replaced, so it must first lose the right to become primary.
    if (this.required) throw new SqlError(SqlState.systemError, 'it needs a fresh copy');
    await store.trees.base.gaps?.closed;
    if (this.failed) throw calledOff();
    return this.#sendBase();
  }

  async #sendBase(): Promise<LogPosition> {
    const send = (step: 'begin' | ImagePart | 'end') => this.call(load, [this.primary.heading, step]);
    const image = new BaseImage(this.node.host.disk, this.primary.store.id);
    try {
      await send('begin');
      for (const part of image.parts(seatOf(this.primary.store.id, this.primary.record, this.name))) await send(part);
      await send('end');
      return image.replayFrom;
    } finally {
      image.close();
    }
  }
}
