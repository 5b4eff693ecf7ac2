// The history checker, on many more seeds than CI runs.
import { execFileSync } from 'node:child_process';

execFileSync('npx', ['vitest', 'run', 'test/history.test.ts'], {
  env: { SEEDS: '2000', ...process.env },
  stdio: 'inherit',
});
