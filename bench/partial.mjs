// What `skerry.partial_results = on` costs while every site is up: the CPU time of a three-node lab, on and off in turn.
// A second client with it off shows how much of the difference is noise.
import { startLab } from '../test/support/servers.mjs';
import { cpuMs, median } from './measure.mjs';

const ROUNDS = 300;

const lab = await startLab();
const loader = await lab.connect();
await loader.query(`CREATE TABLE sale (id int PRIMARY KEY, kind int, amount int) WITH (fragments = 6);
  INSERT INTO sale SELECT n, n % 20, n % 1000 FROM generate_series(1, 100000) n; CALL skerry.await_placement()`);
await loader.end();
const clients = [];
for (const setting of ['on', 'off', 'off']) {
  clients.push(await lab.connect());
  await clients.at(-1).query(`SET skerry.partial_results = ${setting}`);
}

for (const [name, text, repeats] of [
  ['key lookups', 'SELECT amount FROM sale WHERE id = 77', 100],
  ['grouped sums', 'SELECT kind, sum(amount) FROM sale GROUP BY kind', 4],
  ['5,000 rows', 'SELECT * FROM sale WHERE kind = 3', 2],
]) {
  const times = clients.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    // Each goes first as often, since a turn pays for what the one before it left behind.
    for (let turn = 0; turn < clients.length; turn++) {
      const which = (round + turn) % clients.length;
      const before = cpuMs(lab);
      for (let i = 0; i < repeats; i++) await clients[which].query(text);
      times[which].push((cpuMs(lab) - before) / repeats);
    }
  }
  const [on, off, control] = times;
  const excess = (own) => `${((median(own.map((ms, i) => ms / off[i])) - 1) * 100).toFixed(1)}%`;
  console.log(`${name}: ${median(off).toFixed(3)} ms off, ${excess(on)} more on, ${excess(control)} more off again`);
}
await lab.remove();
