// What `skerry.partial_results = on` costs while every site is up: the CPU time of a three-node lab, on and off in turn.
import { startLab } from '../test/support/servers.mjs';
import { alternate, cpuMs, median } from './measure.mjs';

const lab = await startLab();
const clients = [await lab.connect(), await lab.connect()];
await clients[0].query(`CREATE TABLE sale (id int PRIMARY KEY, kind int, amount int) WITH (fragments = 6);
  INSERT INTO sale SELECT n, n % 20, n % 1000 FROM generate_series(1, 100000) n; CALL skerry.await_placement()`);
await clients[0].query('SET skerry.partial_results = on');

for (const [name, text, repeats] of [
  ['key lookups', 'SELECT amount FROM sale WHERE id = 77', 200],
  ['grouped sums', 'SELECT kind, sum(amount) FROM sale GROUP BY kind', 10],
  ['5,000 rows', 'SELECT * FROM sale WHERE kind = 3', 5],
]) {
  const measure = async (client) => {
    const before = cpuMs(lab);
    for (let i = 0; i < repeats; i++) await client.query(text);
    return (cpuMs(lab) - before) / repeats;
  };
  await alternate(clients, 5, measure);
  const [on, off] = await alternate(clients, 31, measure);
  const ratio = median(on.map((ms, i) => ms / off[i]));
  console.log(
    `${name}: ${median(on).toFixed(3)} ms on, ${median(off).toFixed(3)} ms off, ${((ratio - 1) * 100).toFixed(1)}% by pairs`,
  );
}
await lab.remove();
