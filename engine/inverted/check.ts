// skerry.check_table for inverted indexes. One may list too much, so all that can be wrong is that it misses a row.
import { bisect } from '../../catalog/bisect.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Term } from '../../catalog/inverted/terms.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { hashKey } from '../../catalog/schema/placement.ts';
import type { IndexReader } from '../../storage/inverted/search.ts';
import type { Key } from '../../storage/store/tree.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Damage } from '../growth/damage.ts';
import { holdersOf, surveyTree } from '../growth/survey.ts';
import type { Statement } from '../session/statement.ts';
import { invertedIndexesOf } from './definition.ts';
import { rebuildIndex } from './packing.ts';
import { IndexPart, readerOf, type TreeRead } from './reads.ts';

/** Stands for any terms, in a row that every search rechecks. */
const ANY_TERMS = 0;

/** A row's key and the sum of its terms, in one number. */
const fingerprint = (key: Key, sum: number): number => hashKey(`${key}`) * 2 ** 21 + (sum & 0x1fffff);

/** All that the index says of any row, in order. Undefined if it cannot be read. */
function* fingerprintsIn(reader: IndexReader): Task<Float64Array | undefined> {
  const found: number[] = [];
  try {
    for (const pack of (yield* reader.manifest()).packs) {
      const sums = yield* reader.termSums(pack);
      for (const row of pack.unindexed) sums[row] = ANY_TERMS;
      for (const [row, key] of (yield* reader.keysOf(pack)).entries())
        found.push(fingerprint(key, sums[row] as number));
    }
    yield* reader.eachMarked((key) => found.push(fingerprint(key, ANY_TERMS)));
  } catch (error) {
    if (error instanceof SqlError && error.code !== SqlState.indexCorrupted) throw error;
    return undefined;
  }
  return Float64Array.from(found).sort();
}

const fingerprints = defineProcedure('inverted.fingerprints', async (node, read: TreeRead) => {
  const found = await runTask(fingerprintsIn(readerOf(node, read)));
  return found && Buffer.from(found.buffer);
});

const has = (sorted: Float64Array, wanted: number): boolean =>
  sorted[bisect(0, sorted.length, (i) => (sorted[i] as number) < wanted)] === wanted;

/** What is wrong with the primary's copy. */
function* problemOf(part: IndexPart): Task<string | undefined> {
  const bytes = yield* wait(part.statement.node.callStore(part.read.store, fingerprints, part.read));
  if (!bytes) return 'cannot be read';
  const known = new Float64Array(new Uint8Array(bytes).buffer);
  let missed = 0;
  yield* part.eachRow((key, values) => {
    const terms = new Set<Term>();
    part.inverted.eachTerm(values, (term) => void terms.add(term));
    let sum = 0;
    for (const term of terms) sum = (sum + term) | 0;
    if (!has(known, fingerprint(key, sum)) && !has(known, fingerprint(key, ANY_TERMS))) missed++;
    return undefined;
  });
  return missed > 0 ? `misses ${missed} of the rows` : undefined;
}

export function* checkInvertedIndexes(statement: Statement, table: Table): Task<Damage[]> {
  const { node, view, catalog } = statement;
  const found: Damage[] = [];
  for (const inverted of invertedIndexesOf(catalog, table)) {
    for (const fragment of table.placement.fragments) {
      const { store } = fragment;
      const subject = { store, spec: inverted.treeAt(fragment), projection: { columns: [0, 1] }, view };
      const primary = node.map.primaryOf(store);
      const report = (name: string, problem: string) => {
        const mend = () => rebuildIndex(statement, inverted, [fragment]);
        found.push({ fragment, node: name, part: inverted.index.name, problem, mend });
      };
      const problem = yield* problemOf(new IndexPart(statement, inverted, fragment));
      if (problem) report(primary, problem);
      const backups = problem ? [] : holdersOf(node, store).filter((name) => name !== primary);
      if (backups.length === 0) continue;
      const right = yield* wait(node.call(primary, surveyTree, subject));
      for (const name of backups) {
        const { sums } = yield* wait(node.call(name, surveyTree, subject));
        if (sums.some((sum, bucket) => sum !== right.sums[bucket])) report(name, 'differs from another copy');
      }
    }
  }
  return found;
}
