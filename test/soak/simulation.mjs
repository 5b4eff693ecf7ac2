// The simulated cluster's tests, on many more seeds than CI runs.
import { execFileSync } from 'node:child_process';

execFileSync('npx', ['vitest', 'run', 'test/simulation.test.ts'], {
  env: { SEEDS: '200', ...process.env },
  stdio: 'inherit',
});
