// Makes one rule of the analysis at a time claim too much, in a copy of the project. The random trials must notice.
// MUTANTS=3,4 runs only those.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { scratchFolder } from '../support/servers.mjs';

/** What is claimed, the file in engine/partial, the text to replace, and its replacement. */
const MUTANTS = [
  ['a scan loses nothing', 'rules', 'tooLow: zones.length > 0', 'tooLow: false'],
  ['a filter trusts any value', 'rules', 'worstOf([input.rows, ...verdicts])', 'input.rows'],
  ['a computed value keeps its bound', 'rules', '? worstOf(args) : anyOf(args)', '? worstOf(args) : worstOf(args)'],
  ['NOT keeps the direction', 'rules', 'flipped(worstOf(args))', 'worstOf(args)'],
  ['a scalar subquery is credible', 'rules', 'isDoubtful(rows.rows) ? UNKNOWN :', 'false ? UNKNOWN :'],
  ['a product is as its left side', 'rules', 'worstOf([left.rows, right.rows])', 'left.rows'],
  [
    'a left join only loses rows',
    'rules',
    'worstOf([left.rows, anyOf([ofLeft.rows])])',
    'worstOf([left.rows, ofLeft.rows])',
  ],
  [
    'a full join only loses rows',
    'rules',
    'anyOf([ofLeft.rows, ofRight.rows])',
    'worstOf([ofLeft.rows, ofRight.rows])',
  ],
  ['any key makes sound groups', 'rules', 'keyed.doubts.size > 0 ? UNKNOWN : input.rows', 'input.rows'],
  ['a limit keeps the label', 'rules', 'anyOf([input.rows, ...counts])', 'input.rows'],
  ['a limit ignores the order', 'rules', 'const rows = input.misordered ?', 'const rows = false ?'],
  ['a window is credible', 'rules', 'anyOf([input.rows, ...read])', 'anyOf(read)'],
  ['a union is as its first input', 'rules', 'worstOf(parts.map(({ rows }) => rows))', 'parts[0].rows'],
  ['a difference only loses rows', 'rules', 'i === 0 ? rows : flipped(rows)', 'rows'],
  ['a recursion is as its start', 'rules', 'summary(belief)) return next;', 'summary(belief) || true) return belief;'],
  ['one vacant zone is enough', 'zones', 'zones.every(({ vacant }) => vacant)', 'zones.some(({ vacant }) => vacant)'],
  ['a zone stays vacant', 'zones', '({ ...zone, vacant: false })', 'zone'],
  ['a range leaves out its lower end', 'zones', "(op === '<' ? 1 : 0)", '1'],
  ['one value outside rules a zone out', 'zones', '!combinations.some(', '!combinations.every('],
  ['a minimum is a lower bound', 'aggregates', "'min') return flipped(rows)", "'min') return rows"],
  ['any sum is a lower bound', 'aggregates', 'known.negative ? flipped(rows) : rows', 'rows'],
  ['an average is credible', 'aggregates', 'return anyOf([rows])', 'return anyOf([])'],
  ['any aggregate keeps a bound', 'aggregates', '? values : UNKNOWN', '? values : values'],
  ['every shown row is exact', 'label', '!rows.tooHigh && doubtful.length === 0', 'true'],
];

const root = fileURLToPath(new URL('../..', import.meta.url));
const copy = scratchFolder();
for (const name of [
  'catalog',
  'engine',
  'server',
  'storage',
  'scripts',
  'test/support',
  'test/soak',
  'package.json',
  'tsconfig.json',
])
  fs.cpSync(path.join(root, name), path.join(copy, name), { recursive: true });
fs.symlinkSync(path.join(root, 'node_modules'), path.join(copy, 'node_modules'));

const survivors = [];
for (const [i, [claim, name, sound, unsound]] of MUTANTS.entries()) {
  const file = path.join(copy, 'engine/partial', `${name}.ts`);
  const original = fs.readFileSync(file, 'utf8');
  assert(original.includes(sound), `${name}.ts no longer has: ${sound}`);
  if (process.env.MUTANTS?.split(',').includes(`${i}`) === false) continue;
  fs.writeFileSync(file, original.replace(sound, unsound));
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: copy });
  fs.writeFileSync(file, original);
  const { stderr } = spawnSync(process.execPath, ['test/soak/partial.mjs'], {
    cwd: copy,
    encoding: 'utf8',
    env: { ...process.env, TRIALS: process.env.TRIALS ?? '50000' },
  });
  const caught = /seed \d+, trial \d+: (an? \w+ row is not|a weaker|fewer).*/.exec(stderr)?.[0];
  console.log(`${i}. ${claim}: ${caught ?? `NOT CAUGHT ${/seed \d+, trial.*/.exec(stderr)?.[0] ?? ''}`}`);
  if (!caught) survivors.push(claim);
}
fs.rmSync(copy, { recursive: true });
assert.deepEqual(survivors, []);
