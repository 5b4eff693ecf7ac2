import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import { labelOf } from '../../../storage/parity/block.ts';
import type { Generation, LabelledChange, SlotSummary } from '../../../storage/parity/generation.ts';
import type { LogPosition } from '../../../storage/store/log.ts';
import type { Node } from '../node.ts';
import { defineProcedure } from '../procedure.ts';
import { Follower } from '../replication/follower.ts';
import type { FromPrimary, Shipment } from '../replication/replica.ts';
import type { Reign } from '../replication/store-record.ts';
import type { Encoder } from './encoder.ts';
import { Holdings } from './holding.ts';

const SUMS_AT_ONCE = 4096;
/** How often a piece that was whole is asked whether it still is. */
const ROUNDS_PER_ASKING = 120;
const STAGES_PER_SYNC = 64;

/** Nothing is taken from a primary that has been replaced. */
function heed(node: Node, from: FromPrimary) {
  const holding = node.service(Holdings).of(from.store);
  const tail = holding.tailOf(from.store);
  tail.checkEpoch(from);
  holding.calls++;
  return { holding, tail, member: holding.group.stores.indexOf(from.store) };
}

const receive = defineProcedure('parity.receive', async (node, shipment: Shipment) =>
  node.service(Holdings).of(shipment.store).tailOf(shipment.store).receive(shipment),
);

const align = defineProcedure(
  'parity.align',
  async (node, [from, reigns, id, replayFrom]: [FromPrimary, readonly Reign[], string, LogPosition]) => {
    const end = await heed(node, from).tail.align(from, reigns, replayFrom);
    const { holding, member } = heed(node, from);
    return holding.use((piece) => {
      const isCurrent = piece.advance(member, id);
      const slots = Math.max(piece.slots, piece.generationOf(member)?.slots ?? 0);
      return { end, isCurrent, covers: isCurrent && piece.covers(member), slots };
    });
  },
);

const beginTail = defineProcedure('parity.begin', (node, [from, start]: [FromPrimary, LogPosition]) =>
  heed(node, from).tail.beginAt(from, start),
);

const adopt = defineProcedure(
  'parity.adopt',
  (node, [from, first, slots, generation]: [FromPrimary, number, readonly SlotSummary[], Generation | null]) => {
    const { holding, member } = heed(node, from);
    holding.use((piece) => piece.adopt(member, first, slots, generation));
    if (generation) holding.mendSoon(true);
  },
);

interface Staging {
  /** The generations that the changes lead from, and to. */
  readonly ids: readonly [string, string];
  readonly changes: readonly LabelledChange[];
  /** Comes with the last changes, which must then all be made durable. */
  readonly next?: Generation;
}

const stage = defineProcedure(
  'parity.stage',
  async (node, [from, { ids, changes, next }, syncs]: [FromPrimary, Staging, boolean]) => {
    const { holding, member } = heed(node, from);
    await holding.fold(member);
    heed(node, from);
    holding.use((piece) => piece.stage(member, ...ids, changes, next));
    if (syncs) await holding.sync();
  },
);

/** Gives whether the piece now covers the store. The log is trimmed only once the piece durably has the generation. */
const fold = defineProcedure(
  'parity.fold',
  async (node, [from, id, replayFrom]: [FromPrimary, string, LogPosition]) => {
    const { holding, member } = heed(node, from);
    if (!holding.use((piece) => piece.advance(member, id)))
      throw new SqlError(SqlState.systemError, 'its parity is of another generation');
    await holding.fold(member);
    const covers = holding.use((piece) => piece.covers(member));
    if (!covers) holding.mendSoon();
    await holding.sync();
    await heed(node, from).tail.trim(replayFrom);
    return covers;
  },
);

/** A follower that keeps the log's tail, and parity of all that comes before it. */
export class ParityFollower extends Follower {
  protected readonly receive = receive;
  /** No checkpoint may begin while it is `joining`, and each must be staged there once it has `joined`. */
  state: 'waiting' | 'joining' | 'joined' = 'waiting';
  #covers = false;
  #roundsToAsking = 0;
  #stages = 0;

  override get isReady(): boolean {
    return this.isLive && this.#covers;
  }

  override tick(): void {
    super.tick();
    if (this.state === 'joined' && this.#encoder.isAtRest && --this.#roundsToAsking === 0) void this.fold();
  }

  async stage(staging: Staging): Promise<void> {
    const syncs = !!staging.next || ++this.#stages % STAGES_PER_SYNC === 0;
    await this.call(stage, [this.primary.heading, staging, syncs]).catch((error) => this.fail(error));
  }

  /** Tells it that the committed generation is durable. */
  async fold(): Promise<void> {
    const { id, state } = this.#encoder.coded.generation;
    try {
      this.#covers = await this.call(fold, [this.primary.heading, id, state.replayFrom]);
      if (this.required && !this.#covers) throw new SqlError(SqlState.systemError, 'some of its parity is stale');
    } catch (error) {
      this.fail(error as Error);
    }
    this.#roundsToAsking = this.#covers ? ROUNDS_PER_ASKING : 1;
    this.primary.changed.notify();
  }

  protected async join(): Promise<LogPosition> {
    const { primary } = this;
    const encoder = this.#encoder;
    while (encoder.isBusy) await encoder.rested.next();
    this.state = 'joining';
    if (!(await encoder.makeDurable())) throw new SqlError(SqlState.objectInUse, 'the base is being read');
    const { id, state, slots } = encoder.coded.generation;
    const found = await this.call(align, [primary.heading, primary.record.reigns, id, state.replayFrom]);
    const end = found.end !== null && found.end >= primary.store.log.start ? found.end : undefined;
    // What it has is about to be replaced, so it must first lose the right to become primary.
    if (this.required && (end === undefined || !found.covers))
      throw new SqlError(SqlState.systemError, 'it needs fresh parity');
    if (!found.isCurrent) await this.#sendSums(Math.max(slots, found.slots));
    if (end === undefined) await this.call(beginTail, [primary.heading, state.replayFrom]);
    this.state = 'joined';
    void this.fold();
    return end ?? state.replayFrom;
  }

  get #encoder(): Encoder {
    return must(this.primary.encoder);
  }

  /** From these it learns which of its stripes are stale. */
  async #sendSums(slots: number): Promise<void> {
    const { coded } = this.#encoder;
    await this.primary.store.trees.base.gaps?.closed;
    for (let first = 0; first <= slots; first += SUMS_AT_ONCE) {
      if (this.failed) return;
      const end = first + SUMS_AT_ONCE;
      const some: SlotSummary[] = Array(Math.min(end, slots) - first).fill(null);
      for (const entry of coded.entries('slot >= ? AND slot < ?', first, end))
        some[entry.slot - first] = [entry.sum, labelOf(entry)];
      await this.call(adopt, [this.primary.heading, first, some, end > slots ? coded.generation : null]);
    }
  }
}
