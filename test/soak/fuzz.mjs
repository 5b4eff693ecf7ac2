// Each fuzzer of test/fuzz, on a million inputs. `FUZZERS=a,b` picks some, and `SEED=7 INPUTS=1` replays one input.
import assert from 'node:assert/strict';
import { importBundled } from '../support/bundled.mjs';

const { FUZZERS, fuzz } = await importBundled(new URL('../fuzz/index.ts', import.meta.url));

let faulty = 0;
for (const name of process.env.FUZZERS?.split(',') ?? Object.keys(FUZZERS)) {
  const { outcomes, faults } = await fuzz(
    FUZZERS[name],
    Number(process.env.INPUTS ?? 1e6),
    Number(process.env.SEED ?? 1),
  );
  console.log([`${name}: ${JSON.stringify(outcomes)}, ${faults.length} faults`, ...faults].join('\n\n'));
  faulty += faults.length;
}
assert.equal(faulty, 0);
