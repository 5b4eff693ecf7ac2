import { expect, onTestFinished, test, vi } from 'vitest';
import { Copy } from '../engine/cluster/replication/copy.ts';
import { simulate } from './support/simulation/cluster.ts';
import { historyUnderFaults } from './support/simulation/failover.ts';
import { checkHistory, History } from './support/simulation/history.ts';

/** `SEED=7` replays one seed, and `SEEDS=2000` tries more, from `FIRST_SEED` on. */
const { SEED, SEEDS = 50, FIRST_SEED = 1 } = process.env;
const seeds = SEED ? [Number(SEED)] : Array.from({ length: Number(SEEDS) }, (_, i) => i + Number(FIRST_SEED));

test.each(seeds)('no write is lost, no read stale and no snapshot torn (seed %i)', async (seed) => {
  const { result } = await historyUnderFaults(seed);
  expect(result.commits.length).toBeGreaterThan(0);
});

/** n2 begins to commit, is replaced while it waits for a timestamp, and then goes on without having heard of that. */
const commitAtDeposedPrimary = () =>
  simulate({ seed: 1 }, async (cluster) => {
    const history = new History(cluster);
    const cutFromCoordinator = () => {
      cluster.network.cut('n2', 'coordinator');
      cluster.network.cut('coordinator', 'n2');
    };
    await history.create("nodes = 'n2,n3', copies = 2");
    const late = history
      .write(await cluster.connect('n2'), [0], () => {
        cutFromCoordinator();
        cluster.network.cut('n2', 'n1');
      })
      .catch(() => {});
    await cluster.sleep(4000);
    await history.write(await cluster.connect('n3'), [0]);
    cluster.heal();
    cutFromCoordinator();
    await cluster.sleep(1000);
    cluster.heal();
    await late;
    await history.check();
  });

test('epochs fence a primary that was cut off, and without that check the history is wrong', async () => {
  await commitAtDeposedPrimary();
  const check = vi.spyOn(Copy.prototype, 'checkEpoch').mockImplementation(() => {});
  onTestFinished(() => check.mockRestore());
  await expect(commitAtDeposedPrimary()).rejects.toThrow('lost write');
});

test('a deposed participant does not take a commit that its decider has since forgotten for an abort', () =>
  simulate({ seed: 1 }, async (cluster) => {
    const [writer, reader] = [await cluster.connect('n1'), await cluster.connect('n2')];
    await writer.rows(`CREATE TABLE a (v int) WITH (nodes = 'n1,n3'); CREATE TABLE b (v int) WITH (nodes = 'n2,n3');
      INSERT INTO a VALUES (0); INSERT INTO b VALUES (0)`);
    await cluster.sleep(100);
    await writer.rows('BEGIN; UPDATE a SET v = 1; UPDATE b SET v = 1');
    // n2 never hears the outcome, and asks for it only once it has been replaced.
    const participant = cluster.node('n2').store('n2+n3@n2+n3');
    const { finish } = participant;
    participant.finish = (id, timestamp) => (timestamp ? new Promise(() => {}) : finish.call(participant, id, null));
    await writer.rows('COMMIT');
    const read = reader.rows('SELECT a.v, b.v FROM a, b').catch(({ code }) => code);
    await cluster.sleep(20);
    cluster.network.cut('coordinator', 'n2');
    cluster.network.cut('n2', 'coordinator');
    cluster.pause('n2');
    await cluster.sleep(5000);
    cluster.resume('n2');
    await cluster.sleep(2000);
    cluster.heal();
    expect([[['1', '1']], '72000', '58000']).toContainEqual(await read);
  }));

test('a request that waited for a lease takes no lock for a node that has since gone', () =>
  simulate({ seed: 1 }, async (cluster) => {
    const [survivor, doomed] = [await cluster.connect('n1'), await cluster.connect('n2')];
    await survivor.rows(
      "CREATE TABLE t (id int PRIMARY KEY, v int) WITH (nodes = 'n3,n1'); INSERT INTO t VALUES (1, 0)",
    );
    await doomed.rows('BEGIN; TABLE t');
    const primary = cluster.node('n3');
    const [serves, leaseSettled] = [vi.spyOn(primary, 'serves'), vi.spyOn(primary.copies, 'leaseSettled')];
    serves.mockReturnValue(false);
    leaseSettled.mockReturnValue(cluster.sleep(4000).then(() => serves.mockRestore()));
    doomed.rows('UPDATE t SET v = 1 WHERE id = 1').catch(() => {});
    await cluster.sleep(100);
    cluster.crash('n2');
    await cluster.sleep(5000);
    leaseSettled.mockRestore();
    await survivor.rows("SET lock_timeout = '2s'");
    expect(await survivor.rows('UPDATE t SET v = v + 2 WHERE id = 1 RETURNING v')).toEqual([['2']]);
  }));

test('the checker knows each kind of fault', () => {
  const write = { token: 0, cells: [0, 1], end: 5, outcome: 'committed' };
  const final = { 0: [0], 1: [0] };
  const faultsOf = (history) => checkHistory({ writes: [write], reads: [], final, ...history }).join();
  expect(faultsOf({ reads: [{ start: 4, end: 6, seen: { 0: [], 1: [] } }] })).toBe('');
  expect(faultsOf({ final: { 0: [], 1: [] } })).toMatch('lost write');
  expect(faultsOf({ writes: [{ ...write, outcome: 'aborted' }] })).toMatch('phantom write');
  expect(faultsOf({ reads: [{ start: 6, end: 7, seen: { 0: [] } }] })).toMatch('stale read');
  expect(faultsOf({ reads: [{ start: 4, end: 6, seen: { 0: [0], 1: [] } }] })).toMatch('torn snapshot');
});
