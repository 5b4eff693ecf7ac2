// The history checker, on many more seeds than CI runs. SEEDS and FIRST_SEED choose them.
import assert from 'node:assert/strict';
import { importBundled } from '../support/bundled.mjs';

const { historyUnderFaults } = await importBundled(new URL('../support/simulation/failover.ts', import.meta.url));
const [first, count] = [Number(process.env.FIRST_SEED ?? 1), Number(process.env.SEEDS ?? 2000)];
const failed = [];
for (let seed = first; seed < first + count; seed++) {
  try {
    assert((await historyUnderFaults(seed)).result.commits.length > 0, 'nothing committed');
  } catch (error) {
    failed.push(seed);
    console.log(`seed ${seed}: ${error.message}`);
  }
  if (seed % 100 === 0) console.log(`history: seeds ${first} to ${seed} run, ${failed.length} failed`);
}
assert.deepEqual(failed, []);
