// Blocking, immediate restart and optimistic locking as more transactions compete, after Agrawal, Carey and Livny.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { SqlState } from '../../catalog/errors.ts';
import type { Panel } from './chart.ts';
import { type Bench, checkAnswer, type Experiment, shown, valueFrom } from './experiment.ts';

const POLICIES = ['block', 'restart', 'optimistic'];
const CLIENTS = [1, 4, 16, 32, 64];
const [ROWS, WRITES] = [200, 4];
const ADMITTED = 8;
const TRIAL_MS = 700;
const CONFLICTS: readonly unknown[] = [SqlState.serializationFailure, SqlState.deadlockDetected];

interface Tally {
  commits: number;
  restarts: number;
}

/** A transaction that fails is tried again on the same rows, after about as long as it has taken. */
async function compete(client: pg.Client, deadline: number, tally: Tally): Promise<void> {
  const pick = () => Array.from({ length: WRITES }, () => randomInt(ROWS));
  for (let ids = pick(); performance.now() < deadline; ) {
    const start = performance.now();
    try {
      await client.query('BEGIN');
      for (const id of ids)
        await client.query({ name: 'add', text: 'UPDATE counter SET value = value + 1 WHERE id = $1', values: [id] });
      await client.query('COMMIT');
      tally.commits++;
      ids = pick();
    } catch (error) {
      if (!CONFLICTS.includes((error as pg.DatabaseError).code)) throw error;
      await client.query('ROLLBACK');
      tally.restarts++;
      await sleep(Math.random() * 2 * Math.min(20, performance.now() - start));
    }
  }
}

async function trial({ client, size }: Bench, clients: readonly pg.Client[], policy: string, limit: number) {
  await client.query('UPDATE counter SET value = 0');
  const settings = `SET skerry.lock_policy = ${policy}; SET skerry.max_active_writers = ${limit}; SET deadlock_timeout = 10`;
  await Promise.all(clients.map((each) => each.query(settings)));
  const tally = { commits: 0, restarts: 0 };
  const ms = TRIAL_MS * size;
  const deadline = performance.now() + ms;
  // Those that finish late meet less and less competition, so they are not counted.
  const [atDeadline] = await Promise.all([
    sleep(ms).then(() => ({ ...tally })),
    ...clients.map((each) => compete(each, deadline, tally)),
  ]);
  checkAnswer(
    'the sum of the counters',
    await valueFrom(client, 'SELECT sum(value) FROM counter'),
    WRITES * tally.commits,
  );
  return { rate: (1000 * atDeadline.commits) / ms, restarts: tally.restarts / Math.max(1, tally.commits) };
}

export const locking: Experiment = {
  title: 'Lock policies as concurrency rises',
  nodes: 1,
  async run(bench) {
    await bench.client.query(`CREATE TABLE counter (id int PRIMARY KEY, value int) WITH (nodes = 'n1');
      INSERT INTO counter SELECT n, 0 FROM generate_series(0, ${ROWS - 1}) n`);
    const steps = bench.size < 0.1 ? CLIENTS.slice(0, 3) : CLIENTS;
    const clients = await Promise.all(Array.from({ length: Math.max(...steps) }, () => bench.connect()));
    for (const policy of POLICIES) await trial(bench, clients.slice(0, ADMITTED), policy, 0);
    const rows: (string | number)[][] = [];
    const [rates, restarts]: [Panel[], Panel[]] = [[], []];
    for (const [limit, admission] of [
      [0, 'all admitted'],
      [ADMITTED, `${ADMITTED} admitted`],
    ] as const) {
      const results = POLICIES.map((name) => ({ name, trials: [] as { rate: number; restarts: number }[] }));
      for (const count of steps) {
        for (const { name, trials } of results) {
          const found = await trial(bench, clients.slice(0, count), name, limit);
          trials.push(found);
          rows.push([admission, count, name, found.rate, found.restarts]);
        }
      }
      const panel = (title: string, figure: 'rate' | 'restarts'): Panel => ({
        title: `${title}, ${admission}`,
        xLabel: 'clients',
        steps,
        scaleGroup: figure,
        series: results.map(({ name, trials }) => ({ name, values: trials.map((found) => found[figure]) })),
      });
      rates.push(panel('Commits a second', 'rate'));
      restarts.push(panel('Restarts for each commit', 'restarts'));
    }
    await Promise.all(clients.map((client) => client.end()));
    return {
      setup: `Each transaction updates ${WRITES} of ${ROWS} rows on one node, in random order, a statement at a time. Each trial lasts ${shown(TRIAL_MS * bench.size)} ms.`,
      headings: ['Admission', 'Clients', 'Policy', 'Commits a second', 'Restarts for each commit'],
      rows,
      panels: [...rates, ...restarts],
    };
  },
};
