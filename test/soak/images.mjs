// Hops and forwards in a table that has grown from one bucket to 1,000, and many seeds of work through splits.
import { execFileSync } from 'node:child_process';

execFileSync(
  'npx',
  ['vitest', 'run', 'test/images.test.ts', '-t', 'buckets, a lookup|change nodes', '--testTimeout=600000'],
  {
    env: { FROM: '1', SEEDS: '20', ...process.env },
    stdio: 'inherit',
  },
);
