import { execFile } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { drawChart } from '../server/experiments/chart.ts';
import { SKERRY, scratchFolder } from './support/servers.mjs';
import { simulate } from './support/simulation/cluster.ts';

const experiment = (...args) => promisify(execFile)(process.execPath, [SKERRY, 'experiment', ...args]);

test('each experiment writes a table and a chart', { timeout: 240_000 }, async () => {
  const out = scratchFolder();
  onTestFinished(() => fs.rmSync(out, { recursive: true }));
  const { stdout } = await experiment('all', '--size', '0.01', '--out', out);
  const read = (name) => fs.readFileSync(path.join(out, name), 'utf8');
  const tables = {};
  for (const [name, rows] of Object.entries({ speedup: 18, joins: 25, locking: 18, parity: 5 })) {
    const lines = read(`${name}.md`).match(/^\|.*/gm);
    expect(stdout).toContain(lines.join('\n'));
    tables[name] = lines.slice(2).map((line) => line.split(/ *\| */).slice(1));
    expect(tables[name], name).toHaveLength(rows);
    expect(read(`${name}.svg`)).toMatch(/^<svg .*<(polyline|rect x).*<\/svg>$/ms);
    expect(read(`${name}.svg`) + lines).not.toMatch(/NaN|undefined|Infinity|∞/);
  }
  const planOf = (strategy) => tables.joins.find(([name]) => name === strategy)[2];
  expect(['gather both', 'repartition', 'broadcast'].map(planOf)).toEqual(['Gather', 'Repartition', 'Broadcast']);
  const shippedBy = (strategy) => Number(tables.joins.find(([name]) => name === strategy)[4]);
  expect(shippedBy('bit vector')).toBeLessThan(shippedBy('gather both') / 2);
});

test('a wrong name or size is refused', async () => {
  await expect(experiment('toString')).rejects.toMatchObject({
    stderr: expect.stringContaining('choose speedup, joins'),
  });
  await expect(experiment('joins', '--size', 'big')).rejects.toMatchObject({
    stderr: expect.stringContaining('--size'),
  });
});

test('a chart draws values to scale, and keeps text as text', () => {
  const line = (style, values) => {
    const chart = drawChart('<a> & b', '', [{ title: '', style, steps: [1, 2, 3], series: [{ name: 's', values }] }]);
    expect(chart).not.toContain('<a>');
    return /points="(.*?)"/
      .exec(chart)[1]
      .split(' ')
      .map((point) => Number(point.split(',')[1]));
  };
  expect(line(undefined, [0, 25, 50])).toEqual([186, 93, 0]);
  expect(line('log', [10, 100, 1000])).toEqual([186, 93, 0]);
  expect(line(undefined, [0, 0, 0])).toEqual([186, 186, 186]);
});

test('under skerry.max_active_writers, transactions take turns, and none can keep the others out', () =>
  simulate({ seed: 1, nodes: 1 }, async (cluster) => {
    const [a, b, c] = await Promise.all([1, 2, 3].map(() => cluster.connect()));
    await a.rows('CREATE TABLE t (id int PRIMARY KEY)');
    for (const client of [a, b, c]) await client.rows('SET skerry.max_active_writers = 1');
    const done = [];
    const begin = (client, id) => client.rows(`BEGIN; INSERT INTO t VALUES (${id})`).then(() => done.push(id));
    const after = async (ms) => cluster.sleep(ms).then(() => [...done]);
    await begin(a, 1);
    begin(b, 2);
    await cluster.sleep(10);
    expect(await c.rows('TABLE t')).toEqual([]);
    begin(c, 3);
    await a.rows('INSERT INTO t VALUES (4)');
    expect(await after(500)).toEqual([1]);
    await a.rows('COMMIT');
    expect(await after(500)).toEqual([1, 2]);
    expect(await after(600)).toEqual([1, 2, 3]);
  }));
