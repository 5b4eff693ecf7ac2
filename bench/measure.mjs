import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { startPostgres } from '../test/support/servers.mjs';

export const startTunedPostgres = (data) =>
  startPostgres(
    {
      shared_buffers: '2GB',
      work_mem: '256MB',
      maintenance_work_mem: '1GB',
      max_wal_size: '8GB',
      random_page_cost: 1.1,
    },
    data,
  );

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Runs each contender in turn, several times over, so that a slow moment of the machine hits them alike. */
export async function alternate(contenders, rounds, measure) {
  const results = contenders.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, contender] of contenders.entries()) results[i].push(await measure(contender));
  }
  return results;
}

/** Transactions a second. */
export async function pgbench({ url }, args) {
  const { stdout } = await promisify(execFile)('pgbench', ['-n', ...args, url]);
  return Number(/tps = ([\d.]+)/.exec(stdout)[1]);
}

/** The CPU time that a lab's nodes have had on their main threads. */
export const cpuMs = ({ nodes }) =>
  nodes.reduce((sum, { pid }) => sum + Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10) / 1e6, 0);

/** Milliseconds. */
export async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Prints Skerry's figure beside its peer's. A ratio above 1 is in Skerry's favour. */
export function report(name, unit, [ours, theirs], peer = 'PostgreSQL') {
  const shown = (value) => `${value.toFixed(value < 10 ? 1 : 0)} ${unit}`.padStart(10);
  const ratio = unit === 'tps' ? ours / theirs : theirs / ours;
  console.log(`${name.padEnd(46)} Skerry ${shown(ours)}   ${peer} ${shown(theirs)}   ${ratio.toFixed(2)}x`);
}
