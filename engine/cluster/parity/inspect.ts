// What the nodes of a group can say about its health and size.
import { must } from '../../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import type { BlockName } from '../../../storage/parity/block.ts';
import type { WrongRow } from '../../../storage/parity/coded-base.ts';
import { Deposed } from '../channel.ts';
import type { Node } from '../node.ts';
import { defineProcedure } from '../procedure.ts';
import { parityOf } from '../replication/store-record.ts';
import { Decoder } from './decoder.ts';
import { Holdings } from './holding.ts';

const SLOTS_PER_CALL = 128;

export interface DamagedBlock extends BlockName {
  /** Null if parity cannot say what it should hold. */
  readonly rows: readonly WrongRow[] | null;
}

/** The parity nodes of a store that are in sync. */
export function parityNodesOf({ map }: Node, store: StoreId): readonly NodeName[] {
  const record = map.stores.get(store);
  return record ? parityOf(record).inSync : [];
}

/** Runs `use` on what parity says of a block of the committed generation. That must not change meanwhile. */
async function withDecoded<T>(
  node: Node,
  id: StoreId,
  block: BlockName,
  use: (slots: Buffer[] | undefined) => T | undefined,
): Promise<T | undefined> {
  const copy = node.copies.of(id);
  for (const { store, coded } = copy; ; await store.checkpoint()) {
    if (!store || !coded || !copy.isFit || store !== copy.store) throw new Deposed(node.name, id);
    const { generation } = coded;
    const parts = coded.partsOf(block);
    if (!parts.some((entry) => coded.isDamaged(entry))) return undefined;
    const slots = await new Decoder(node, id).decodeParts(parts);
    const result = generation === copy.coded?.generation ? use(slots) : undefined;
    if (result !== undefined) return result;
  }
}

/** Checks some of a tree's blocks against their sums, and gives where to go on. */
export const surveyBlocks = defineProcedure(
  'parity.survey',
  async (node, [store, tree, first]: [StoreId, string, number]) => {
    const coded = must(node.copies.of(store).requireWhole().coded);
    // The `+` keeps SQLite from sorting all the tree's slots for each call.
    const entries = coded.entries('slot >= ? AND +tree = ? ORDER BY slot LIMIT ?', first, tree, SLOTS_PER_CALL);
    const damaged: DamagedBlock[] = [];
    for (const low of new Set(entries.filter((entry) => coded.isDamaged(entry)).map(({ low }) => low))) {
      const block = { tree, low };
      const rows = await withDecoded(node, store, block, (slots) => (slots ? coded.wrongRowsIn(block, slots) : null));
      if (rows !== undefined) damaged.push({ ...block, rows });
    }
    return { damaged, next: entries.length < SLOTS_PER_CALL ? Infinity : must(entries.at(-1)).slot + 1 };
  },
);

/** Restores a block's rows from parity. Where that cannot be done, it takes them as they are. */
export const healBlock = defineProcedure('parity.heal', async (node, [id, block]: [StoreId, BlockName]) => {
  const { store, coded } = node.copies.of(id);
  await withDecoded(node, id, block, (slots) => store?.changeBase(() => coded?.heal(block, slots)));
  await store?.checkpoint();
});

/** Codes some stripes again from the members' blocks, and gives those that differ, and where to go on. */
export const surveyStripes = defineProcedure('parity.verify', async (node, [store, first]: [StoreId, number]) => {
  const holding = node.service(Holdings).of(store);
  const slots = Array.from({ length: SLOTS_PER_CALL }, (_, i) => first + i);
  const blocks = await holding.blocksAt(slots);
  return holding.use((piece) => ({
    wrong: slots.filter((slot, i) => piece.agreesWith(slot, must(blocks[i])) === false),
    next: first + SLOTS_PER_CALL < piece.slots ? first + SLOTS_PER_CALL : Infinity,
  }));
});

export const mendStripes = defineProcedure('parity.mend', async (node, [store, slots]: [StoreId, number[]]) => {
  const holding = node.service(Holdings).of(store);
  const blocks = await holding.blocksAt(slots);
  holding.use((piece) => piece.mend(slots, blocks));
  await holding.sync();
});

/** A tree's share of this node's parity file. */
export const parityBytes = defineProcedure('parity.bytes', (node, [store, tree]: [StoreId, string]) => {
  const holding = node.service(Holdings).of(store);
  return holding.use((piece) => {
    const { trees = [] } = piece.generationOf(holding.group.stores.indexOf(store)) ?? {};
    return Math.round(piece.bytesPerSlot * (trees.find(({ name }) => name === tree)?.slots ?? 0));
  });
});
