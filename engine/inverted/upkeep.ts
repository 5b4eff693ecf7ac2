// Each node packs the marked rows of the fragments that it is the primary of.
import { SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Fragment } from '../../catalog/schema/placement.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import { runTask, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import { Backoff } from '../cluster/backoff.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { oneAtATime, onNodeStart, repeat } from '../cluster/upkeep.ts';
import { placementWaits } from '../routines/await-placement.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import { treeName } from '../tables/layout.ts';
import { type InvertedIndex, invertedIndexesOf } from './definition.ts';
import { needsPacking, packWhatIsDue } from './packing.ts';
import { stateOf } from './reads.ts';

const LOOK_MS = 500;

const allInvertedIndexes = (catalog: Catalog) =>
  catalog.all('table').flatMap((table) => invertedIndexesOf(catalog, table));

class Packing {
  /** By tree: its store's latest commit when nothing was found to do, or when to try again after a failure. */
  #progress = new Map<string, Timestamp | Backoff>();

  constructor(private readonly node: Node) {}

  /** One round for each fragment that needs one. True if there was any. */
  readonly pass = oneAtATime(() => this.#pass());

  async #pass(): Promise<boolean> {
    const { node } = this;
    // This node's images may lack the very fragments that it has been given.
    if (node.snapshots.catalog.derive(allInvertedIndexes).length > 0) (await node.snapshots.take()).release();
    const { catalog } = node.snapshots;
    const before = this.#progress;
    this.#progress = new Map();
    let packed = false;
    for (const inverted of catalog.derive(allInvertedIndexes)) {
      for (const fragment of inverted.table.placement.fragments) {
        if (node.stopped || !node.serves(fragment.store)) continue;
        const { name } = inverted.treeAt(fragment);
        const [last, { latestCommit }] = [before.get(name), node.store(fragment.store)];
        this.#progress.set(name, last instanceof Backoff ? last : latestCommit);
        if (last instanceof Backoff ? !last.isDue : last === latestCommit) continue;
        try {
          if (await this.#isDue(inverted, fragment)) {
            this.#progress.delete(name);
            const database = catalog.get(inverted.table.parent, 'schema').parent;
            if (await runAsSystem(node, (statement) => packWhatIsDue(statement, inverted, fragment), database))
              packed = true;
          } else this.#progress.set(name, latestCommit);
        } catch (error) {
          const retries = last instanceof Backoff ? last : new Backoff(node.host.clock);
          retries.postpone();
          this.#progress.set(name, retries);
          if (!(error instanceof SqlError)) throw error;
          node.host.log.info(`packing index "${inverted.index.name}" was put off: ${error.code}`);
        }
      }
    }
    return packed;
  }

  async #isDue(inverted: InvertedIndex, fragment: Fragment): Promise<boolean> {
    const { node } = this;
    const snapshot = await node.snapshots.take();
    try {
      const view = { snapshot: snapshot.timestamp, transaction: '', statement: 0 };
      const read = { store: fragment.store, tree: inverted.treeAt(fragment).name, view };
      // The index may have been dropped while others were packed.
      if (!snapshot.catalog.derive(allInvertedIndexes).includes(inverted)) return false;
      return needsPacking(await runTask(stateOf(node, read, treeName(inverted.table.placement.rows, fragment.id))));
    } finally {
      snapshot.release();
    }
  }
}

onNodeStart((node) => repeat(node, LOOK_MS, async () => void (await node.service(Packing).pass())));

/** Enough for the marks of any fragment, without going on for ever under steady writes. */
const MAX_PASSES = 20;

const packAll = defineProcedure('inverted.pack', async (node, _: null) => {
  const packing = node.service(Packing);
  (await node.snapshots.take()).release();
  // A pass that was already under way may have looked before the caller's last commit.
  await packing.pass();
  for (let passes = 0; passes < MAX_PASSES && (await packing.pass()); ) passes++;
});

placementWaits.push(function* ({ node, catalog }) {
  if (catalog.derive(allInvertedIndexes).length > 0) yield* wait(askAll(node, packAll, null));
});
