// Gets a store's blocks back from its group's parity and the other members.
import { must } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { sleep } from '../../../storage/host.ts';
import type { Sum } from '../../../storage/parity/block.ts';
import type { SlotEntry } from '../../../storage/parity/directory.ts';
import type { Generation } from '../../../storage/parity/generation.ts';
import { decodeStripe, fromOldCopy } from '../../../storage/parity/stripe.ts';
import type { Node } from '../node.ts';
import { defineProcedure } from '../procedure.ts';
import { parityOf } from '../replication/store-record.ts';
import { fetchBlocks, tryCall } from './blocks.ts';
import { type Group, groupOfStore, recordsOf } from './group.ts';
import { Holdings } from './holding.ts';

const SLOTS_AT_ONCE = 128;
/** A member that checkpoints between two reads makes them disagree. */
const ATTEMPTS = 4;
const RETRY_MS = 50;

const readStripes = defineProcedure(
  'parity.stripes',
  (node, [store, member, slots]: [StoreId, number, readonly number[]]) =>
    node
      .service(Holdings)
      .of(store)
      .use((piece) => ({
        generation: piece.generationOf(member)?.id,
        sums: slots.map((slot) => piece.expected(slot, member)),
        stripes: slots.map((slot) => piece.read(slot)),
      })),
);

const readGeneration = defineProcedure('parity.generation', (node, [store, member]: [StoreId, number]) =>
  node
    .service(Holdings)
    .of(store)
    .use((piece) => piece.generationOf(member)),
);

export class Decoder {
  /** Whether every member and every parity node answered the last request. */
  heardAll = false;
  readonly #group: Group;

  constructor(
    private readonly node: Node,
    private readonly store: StoreId,
    /** The store has no whole copy, so one that has fallen behind is worth asking, of any member. */
    private readonly isLost = false,
  ) {
    this.#group = must(groupOfStore(store));
  }

  /** Those that parity may be able to give, the most promising first. */
  async generations(): Promise<Generation[]> {
    const { node, store } = this;
    const { inSync } = parityOf(must(node.map.stores.get(store)));
    const ask = async (name: NodeName) => {
      const generation = await tryCall(node, name, readGeneration, [store, this.#group.member]);
      return generation ? [{ generation, isInSync: Number(inSync.includes(name)) }] : [];
    };
    const found = (await Promise.all(this.#parityNodes().map(ask))).flat();
    found.sort((a, b) => b.isInSync - a.isInSync || b.generation.number - a.generation.number);
    return [...new Map(found.map(({ generation }) => [generation.id, generation])).values()];
  }

  /** Undefined unless it can give them all. `version` is their sums, or a generation that a parity node has. */
  async decode(slots: readonly number[], version: readonly Sum[] | string): Promise<Buffer[] | undefined> {
    const { member } = this.#group;
    const decoded: (Buffer | undefined)[] = slots.map(() => undefined);
    for (let attempt = 0; attempt < ATTEMPTS && decoded.includes(undefined); attempt++) {
      if (attempt > 0) await sleep(this.node.host.clock, attempt * RETRY_MS);
      const [members, pieces] = await this.#fetch(slots);
      const sums = typeof version === 'string' ? pieces.find((piece) => piece.generation === version)?.sums : version;
      for (const [i, sum] of sums?.entries() ?? []) {
        const [blocks, stripes] = [
          members.map((some) => some?.[i] ?? null),
          pieces.map((piece) => must(piece.stripes[i])),
        ];
        const old = this.isLost ? blocks[member] : null;
        if (old) decoded[i] ??= fromOldCopy(old, member, sum, stripes);
        decoded[i] ??= decodeStripe(member, sum, blocks, stripes);
      }
    }
    return decoded.includes(undefined) ? undefined : (decoded as Buffer[]);
  }

  /** The parts of one block, however many there are. */
  async decodeParts(entries: readonly SlotEntry[]): Promise<Buffer[] | undefined> {
    const decoded: Buffer[] = [];
    for (let first = 0; first < entries.length; first += SLOTS_AT_ONCE) {
      const some = entries.slice(first, first + SLOTS_AT_ONCE);
      const slots = await this.decode(
        some.map(({ slot }) => slot),
        some.map(({ sum }) => sum),
      );
      if (!slots) return undefined;
      decoded.push(...slots);
    }
    return decoded;
  }

  async #fetch(slots: readonly number[]) {
    const { node, store, isLost } = this;
    const { stores, member } = this.#group;
    const [members, pieces] = await Promise.all([
      Promise.all(
        stores.map((other) =>
          fetchBlocks(node, other, other === store && !isLost ? [] : slots, { takesStale: isLost }),
        ),
      ),
      Promise.all(this.#parityNodes().map((name) => tryCall(node, name, readStripes, [store, member, slots]))),
    ]);
    this.heardAll = ![...members, ...pieces].includes(undefined);
    return [members, pieces.flatMap((piece) => piece ?? [])] as const;
  }

  /** In sync or not, since each stripe says what it holds. */
  #parityNodes(): NodeName[] {
    const rosters = recordsOf(this.node.map, this.#group).map(parityOf);
    return [...new Set(rosters.flatMap(({ inSync, wanted }) => [...inSync, ...wanted]))];
  }
}
