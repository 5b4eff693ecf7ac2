// Shows that the crash tests can fail: each safeguard is taken out of a copy of the source, and they must notice.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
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
    'test/recovery.test.ts',
  ],
};

async function tryWithout([name, [file, original, mutated, tests = 'test/simulation.test.ts']]) {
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
  const args = ['vitest', 'run', tests, '--bail=1', '--reporter=json'];
  const options = { cwd: copy, env: { ...process.env, SEEDS: '20' }, maxBuffer: 2 ** 28 };
  const { stdout } = await promisify(execFile)('npx', args, options).catch((failed) => failed);
  fs.rmSync(copy, { recursive: true });
  const [{ assertionResults }] = JSON.parse(stdout.slice(stdout.indexOf('{'))).testResults;
  const failure = assertionResults.find(({ status }) => status === 'failed');
  assert.ok(failure, `no test noticed the loss of ${name}`);
  console.log(`without ${name}: ${failure.title}: ${failure.failureMessages[0].split('\n')[0]}`);
}

await Promise.all(Object.entries(MUTATIONS).map(tryWithout));
