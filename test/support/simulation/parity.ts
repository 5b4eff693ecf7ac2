import assert from 'node:assert/strict';
import { onTestFinished, vi } from 'vitest';
import { Rebuilder } from '../../../storage/parity/rebuilder.ts';
import { simulate } from './cluster.ts';
import { awaitPlacement, awaitWhole, CLUSTER_FAULTS } from './failover.ts';
import { History } from './history.ts';

const LEASE_MS = 1000;
const SHAPES = [
  { nodes: 3, k: 2, m: 1 },
  { nodes: 4, k: 2, m: 2 },
  { nodes: 5, k: 2, m: 2, rebuildAfterMs: 300 },
  { nodes: 5, k: 3, m: 2 },
];

export function wipe(cluster, names) {
  for (const name of names) {
    cluster.crash(name);
    cluster.disk(name).wipe();
  }
}

/** Until `pause` resolves, a lost store decodes only what statements ask for. It stands in for a store's being large. */
export function delaySweeps(pause) {
  const { sweep } = Rebuilder.prototype;
  const spy = vi.spyOn(Rebuilder.prototype, 'sweep').mockImplementation(async function (goOn) {
    await pause(goOn);
    return sweep.call(this, goOn);
  });
  onTestFinished(() => spy.mockRestore());
}

/** Takes checkpoints all the time, so that faults strike at every step of one. */
function hurryCheckpoints(cluster) {
  let running = true;
  void (async () => {
    for (; running; await cluster.sleep(cluster.random.between(0, 60))) {
      const { node, process } = cluster.machines.get(cluster.random.pick(cluster.names));
      process.after(0, () => {
        for (const [id, store] of node?.stores ?? []) if (id.includes('~')) void store.checkpoint();
      });
    }
  })();
  return () => {
    running = false;
  };
}

/** Rows of many sizes come and go, so that blocks split, merge and move. Gives what must be there at the end. */
function churn(cluster) {
  const { random } = cluster;
  const state = { running: true, lengths: new Map() };
  state.done = (async () => {
    for (; state.running; await cluster.sleep(random.between(0, 150))) {
      const [low, count, length] = [random.below(150), random.below(30), random.pick([0, 0, 20, 300, 900, 9000])];
      const ids = `generate_series(${low}, ${low + count})`;
      await cluster.eventually((client) =>
        client.rows(`DELETE FROM bulk WHERE id BETWEEN ${low} AND ${low + count};
          INSERT INTO bulk SELECT id, repeat(chr(97 + id % 26), ${length}), ${length} FROM ${ids} id WHERE ${length} > 0`),
      );
      for (let id = low; id <= low + count; id++) state.lengths.set(id, length);
    }
  })();
  state.done.catch(() => {});
  return state;
}

/** One seed: ordinary faults, and now and then as many wiped disks at once as the table should survive. */
export function parityUnderFaults(seed, rounds = 4) {
  const { k, m, ...shape } = SHAPES[seed % SHAPES.length];
  const network = { lossRate: 0.002, repeatRate: 0.01, delayMs: [0.05, seed % 3 ? 2 : 10] };
  return simulate({ seed, ...shape, leaseMs: LEASE_MS, limitMs: 120_000, network }, async (cluster) => {
    const { random } = cluster;
    delaySweeps(() => cluster.sleep(random.pick([0, random.between(0, 3) * LEASE_MS])));
    const history = new History(cluster);
    const storage = `parity = '${k}+${m}', fragments = ${k}`;
    await history.create(storage);
    const run = (sql) => cluster.eventually((client) => client.rows(sql));
    await run(
      `CREATE TABLE bulk (id int PRIMARY KEY, body text, size int) WITH (${storage}); CREATE INDEX ON bulk (size)`,
    );
    history.start(120);
    const [calm, bulk] = [hurryCheckpoints(cluster), churn(cluster)];
    const faults = Object.keys(CLUSTER_FAULTS).filter((fault) => fault !== 'wipe');
    for (let round = 0; round < rounds; round++) {
      await cluster.sleep(random.between(20, 700));
      const ms = random.between(0.2, 3) * LEASE_MS;
      if (round % 2 === 0) await CLUSTER_FAULTS[random.pick(faults)](cluster, random.pick(cluster.names), ms);
      else {
        await awaitWhole(cluster);
        await awaitPlacement(cluster);
        await cluster.sleep(random.between(0, 1500));
        await awaitWhole(cluster);
        const lost = new Set();
        while (lost.size < m) lost.add(random.pick(cluster.names));
        for (const name of lost) {
          wipe(cluster, [name]);
          // The second loss may come in the middle of the rebuild that follows the first.
          await cluster.sleep(random.pick([0, random.between(0.8, 1.3) * LEASE_MS]));
        }
        await cluster.sleep(ms);
        for (const name of lost) await cluster.start(name);
      }
    }
    await awaitWhole(cluster);
    bulk.running = false;
    await bulk.done;
    await history.check();
    calm();
    await awaitPlacement(cluster);
    const expected = [...bulk.lengths].filter(([, length]) => length > 0).sort(([a], [b]) => a - b);
    const found = await run('SELECT id, size FROM bulk WHERE body = repeat(chr(97 + id % 26), size) ORDER BY id');
    assert.equal(String(found), String(expected));
    assert.deepEqual(await run("SELECT * FROM skerry.check_table('bulk')"), []);
    return history;
  });
}
