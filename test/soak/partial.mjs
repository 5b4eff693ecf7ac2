// Checks partial answers against full ones: node test/soak/partial.mjs [TRIALS] [FIRST_SEED]
import { runTrials } from '../support/partial-trials.mjs';

const PER_LAB = 2500;
const [trials = 50_000, firstSeed = 100] = process.argv.slice(2).map(Number);
for (let done = 0; done < trials; done += PER_LAB) {
  const seed = firstSeed + done / PER_LAB;
  console.log(`seed ${seed}:`, await runTrials(seed, Math.min(PER_LAB, trials - done)));
}
