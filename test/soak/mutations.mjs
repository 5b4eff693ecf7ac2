// Shows that the crash tests can fail: each safeguard is taken out of a copy of the source, and they must notice.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder } from '../support/servers.mjs';

const MUTATIONS = {
  'the sync': [
    'storage/store/log.ts',
    'await this.#file.sync();',
    'await new Promise((done) => this.clock.after(1, done));',
  ],
  'the wait on pending writes': [
    'storage/store/delta.ts',
    "owner.state === 'pending' && owner.timestamp <= snapshot",
    'false',
  ],
  'the logged decision': [
    'storage/store/store.ts',
    "{ kind: 'commit', timestamp, participants,",
    "{ kind: 'commit', timestamp, participants: [],",
  ],
};

for (const [name, [file, original, mutated]] of Object.entries(MUTATIONS)) {
  const copy = scratchFolder();
  for (const part of [
    'catalog',
    'storage',
    'engine',
    'server',
    'test',
    'package.json',
    'vitest.config.ts',
    'tsconfig.json',
  ])
    fs.cpSync(part, path.join(copy, part), { recursive: true });
  fs.symlinkSync(path.resolve('node_modules'), path.join(copy, 'node_modules'));
  const source = fs.readFileSync(file, 'utf8');
  assert.ok(source.includes(original), `${file} no longer has: ${original}`);
  fs.writeFileSync(path.join(copy, file), source.replace(original, mutated));
  const args = ['vitest', 'run', 'test/simulation.test.ts', 'test/recovery.test.ts', '--reporter=json'];
  const { stdout } = spawnSync('npx', args, { cwd: copy, encoding: 'utf8', maxBuffer: 2 ** 28 });
  fs.rmSync(copy, { recursive: true });
  const { numFailedTests, numTotalTests } = JSON.parse(stdout.slice(stdout.indexOf('{')));
  console.log(`without ${name}: ${numFailedTests} of ${numTotalTests} tests fail`);
  assert.ok(numFailedTests > 0);
}
