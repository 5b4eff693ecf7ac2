// Checks partial answers against full ones. TRIALS and SEED set how many, and where to start.
import { runTrials } from '../support/partial-trials.mjs';

const PER_LAB = 2500;
const trials = Number(process.env.TRIALS ?? 50_000);
for (let done = 0; done < trials; done += PER_LAB) {
  const seed = Number(process.env.SEED ?? 100) + done / PER_LAB;
  console.log(`seed ${seed}:`, await runTrials(seed, Math.min(PER_LAB, trials - done)));
}
