import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import { nextTurn } from '../../../storage/host.ts';
import { type BlockName, SLOT_BYTES } from '../../../storage/parity/block.ts';
import type { CodedBase } from '../../../storage/parity/coded-base.ts';
import { addToDigest, type Generation, type LabelledChange } from '../../../storage/parity/generation.ts';
import type { BaseState } from '../../../storage/store/base.ts';
import { baseFile } from '../../../storage/store/base-image.ts';
import type { Node } from '../node.ts';
import { Crew } from '../replication/crew.ts';
import type { Primary } from '../replication/primary.ts';
import { parityOf } from '../replication/store-record.ts';
import { Signal } from '../signal.ts';
import { Decoder } from './decoder.ts';
import { type Group, groupOfStore, isGroupWhole, membersDown } from './group.ts';
import { ParityFollower } from './parity-follower.ts';

const CHANGES_AT_ONCE = 64;
const STEPS_PER_TURN = 8;
/** A store that has had no write for this many rounds takes a checkpoint, so that its log is not kept m times more. */
const QUIET_ROUNDS = 8;
/** Checkpoints wait for a node that is away until the log has grown by this, or by the store's own size. */
const HELD_BYTES = 256 * 2 ** 20;

/**
 * The primary's side of parity. A checkpoint is first staged on the parity nodes, then committed here, then folded in
 * there, and only then is any log trimmed. At each moment every piece can give the generation that is committed.
 */
export class Encoder {
  readonly crew: Crew<ParityFollower>;
  /** A checkpoint is under way. */
  isBusy = false;
  readonly rested: Signal;
  readonly #node: Node;
  readonly #group: Group;
  /** A base that a crash left behind may be in the kernel's hands alone. */
  #isDurable: boolean;
  #appendedAtCommit: number;
  #quiet = { end: -1, rounds: 0 };

  constructor(
    private readonly primary: Primary,
    readonly coded: CodedBase,
  ) {
    const { node } = primary.copy;
    this.#node = node;
    this.#group = must(groupOfStore(primary.store.id));
    // One that is being rebuilt counts for nothing until it is durable.
    this.#isDurable = primary.copy.isPartial;
    this.#appendedAtCommit = primary.store.log.bytesAppended;
    this.rested = new Signal(node.host.clock);
    this.crew = new Crew(primary, {
      rosterIn: parityOf,
      withInSync: (record, inSync) => ({ parity: { ...parityOf(record), inSync } }),
      // A piece is of use to one member only while the others keep it current too.
      isWhole: () => isGroupWhole(node.map, this.#group),
      // A partial copy does not outlive its process, and this node's tail is then what has the commits.
      mustStay: (name) => name === node.name && primary.copy.isPartial,
      follow: (name, required) => new ParityFollower(primary, name, required),
    });
    coded.gate = (state, commit) => this.#pass(state, commit);
  }

  get isAtRest(): boolean {
    return !this.isBusy && this.#isDurable;
  }

  /** Once a round. */
  tick(): void {
    const { store } = this.primary;
    const { end } = store.log;
    if (end !== this.#quiet.end || !this.#mayCommit()) this.#quiet = { end, rounds: 0 };
    const rounds = ++this.#quiet.rounds;
    const hasLog = end > this.coded.generation.state.replayFrom;
    // Without a change to the rows, it takes the end of a transaction to let the log go.
    const isDue = this.coded.hasChanges || !this.#isDurable || (hasLog && Number.isInteger(Math.log2(rounds)));
    if (isDue && rounds % QUIET_ROUNDS === 0) void store.checkpoint();
  }

  /** False if a reader holds the base back. */
  async makeDurable(): Promise<boolean> {
    const { generation } = this.coded;
    if (this.#isDurable || generation.number === 0) this.#isDurable = true;
    else if (await this.#node.host.disk.checkpoint(baseFile(this.primary.store.id)))
      this.#isDurable ||= generation === this.coded.generation;
    return this.#isDurable;
  }

  get #targets(): ParityFollower[] {
    return [...this.crew.followers.values()].filter(({ state, failed }) => state === 'joined' && !failed);
  }

  #mayCommit(): boolean {
    const { record, store, stopped } = this.primary;
    const { map, name: self, lease, rebuildAfterMs } = this.#node;
    if (stopped || store.trees.failure) return false;
    if (!lease) return true;
    if ([...this.crew.followers.values()].some(({ state, failed }) => state === 'joining' && !failed)) return false;
    const targets = this.#targets;
    const isLeftOut = (name: NodeName) => !targets.some((target) => target.name === name);
    // Going on without a piece makes it useless to the other members too, and one that is down may be counting on it.
    if ([record, ...membersDown(map, this.#group)].some((member) => parityOf(member).inSync.some(isLeftOut)))
      return false;
    // It would also put the base of a node that is to take the store back out of date.
    const awaited = [...parityOf(record).wanted.filter(isLeftOut), ...record.wanted.filter((name) => name !== self)];
    const heldBytes = store.log.bytesAppended - this.#appendedAtCommit;
    return (
      !awaited.some((name) => map.nodes.has(name) && map.absentMs(name) < rebuildAfterMs) ||
      heldBytes > Math.max(HELD_BYTES, this.coded.generation.slots * SLOT_BYTES)
    );
  }

  async #pass(state: BaseState, commit: () => Promise<boolean>): Promise<boolean> {
    if (!this.#mayCommit()) return false;
    this.isBusy = true;
    try {
      // A piece has room for one staged generation.
      if (!this.#isDurable) {
        if (!(await this.makeDurable())) return false;
        await this.#fold();
      }
      await this.#cut();
      const { coded } = this;
      if (!coded.hasChanges && state.replayFrom === coded.generation.state.replayFrom) return await commit();
      const generation = await this.#stage(state);
      this.#isDurable = false;
      this.#appendedAtCommit = this.primary.store.log.bytesAppended;
      for (const backup of this.primary.backups.followers.values())
        backup.fail(new SqlError(SqlState.systemError, 'its base is of an older generation'));
      const isLarge = coded.cutter.touched.size > CHANGES_AT_ONCE;
      this.#isDurable = await coded.advanceTo(generation, commit);
      if (!this.#isDurable) return false;
      // A commit of nothing gives the space of the write-ahead file back.
      await Promise.all([this.#fold(), isLarge && commit()]);
      return true;
    } catch (error) {
      // Nothing was committed, and the next checkpoint takes the work up again.
      if (error instanceof SqlError) return false;
      throw error;
    } finally {
      this.isBusy = false;
      this.rested.notify();
    }
  }

  #insistOnCommit(): void {
    if (!this.#mayCommit()) throw new SqlError(SqlState.systemError, 'the checkpoint was called off');
  }

  async #cut(): Promise<void> {
    let steps = 0;
    for (const damaged of this.coded.cutter.steps()) {
      if (damaged) await this.#heal(damaged);
      else if (++steps % STEPS_PER_TURN === 0) await nextTurn(this.#node.host.clock);
      else continue;
      this.#insistOnCommit();
    }
  }

  /** Parity of a change is the old contents plus the new, so old ones that are damaged must first be had from parity. */
  async #heal(block: BlockName): Promise<void> {
    const { host } = this.#node;
    const { id } = this.primary.store;
    const decoder = new Decoder(this.#node, id);
    const slots = await decoder.decodeParts(this.coded.partsOf(block));
    if (!slots && !decoder.heardAll) throw new SqlError(SqlState.systemError, 'a node of the group is missing');
    const rows = this.coded.heal(block, slots);
    if (slots)
      host.log.warn(`table ${block.tree} of store ${id} was damaged, and ${rows} rows were restored from parity`);
    else host.log.error(`table ${block.tree} of store ${id} is damaged, and parity could not restore it`);
  }

  async #stage(state: BaseState): Promise<Generation> {
    const { host } = this.#node;
    const ids = [this.coded.generation.id, host.randomBytes(9).toString('base64url')] as const;
    const send = async (changes: LabelledChange[], next?: Generation) => {
      await Promise.all([...this.#targets.map((target) => target.stage({ ids, changes, next })), nextTurn(host.clock)]);
      this.#insistOnCommit();
    };
    let changes: LabelledChange[] = [];
    let digest = 0;
    for (const change of this.coded.changes()) {
      digest = addToDigest(digest, change.sum, change.was);
      if (changes.push(change) < CHANGES_AT_ONCE) continue;
      await send(changes);
      changes = [];
    }
    const next = this.coded.next(ids[1], state, digest);
    await send(changes, next);
    return next;
  }

  /** A new segment lets the log be trimmed to nothing. */
  async #fold(): Promise<void> {
    await Promise.all([...this.#targets.map((target) => target.fold()), this.primary.store.log.roll()]);
  }
}
