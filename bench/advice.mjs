// Three badly designed schemas on a three-node lab, before and after following the advice. ROWS=200000 CALLS=100.
import { setTimeout as sleep } from 'node:timers/promises';
import { badDesigns, followAdvice, runWorkload, totalOf } from '../test/support/bad-designs.mjs';
import { startLab } from '../test/support/servers.mjs';
import { cpuMs, median, timed } from './measure.mjs';

const [rows, calls] = [Number(process.env.ROWS ?? 200_000), Number(process.env.CALLS ?? 100)];
const lab = await startLab({ sourceMaps: false });
const client = await lab.connect();
const totals = async () => [await totalOf(client, 'rows_read'), await totalOf(client, 'bytes_shipped')];

/** A load or an index build goes on to the base in the background for some seconds. */
async function untilQuiet() {
  for (let busy = true; busy; ) {
    const before = cpuMs(lab);
    await sleep(2000);
    busy = cpuMs(lab) - before > 150;
  }
}

/** From call number `first`. A text that was seen before the change would be planned again, which is a passing cost. */
async function measured(design, first) {
  await client.query('CALL skerry.await_placement()');
  await untilQuiet();
  await runWorkload(client, design, calls / 4);
  const before = await totals();
  const times = [];
  for (let i = 0; i < calls; i++) times.push(await timed(() => client.rows(design.statement(first + i))));
  const mean = times.reduce((sum, ms) => sum + ms) / calls;
  const [read, shipped] = (await totals()).map((total, i) =>
    Math.round((total - before[i]) / calls).toLocaleString('en'),
  );
  return `median ${median(times).toFixed(2)} ms, mean ${mean.toFixed(2)} ms, ${read} rows read, ${shipped} bytes shipped`;
}

for (const [name, design] of Object.entries(badDesigns(rows))) {
  await client.query(design.schema);
  await client.query('CALL skerry.reset_statistics()');
  console.log(`${name}, for each call\n  before: ${await measured(design, calls)}`);
  let advice;
  const ms = await timed(async () => {
    advice = await client.rows('SELECT statement, gain_percent FROM skerry.advice');
  });
  for (const [statement, gain] of advice) console.log(`  advice, in ${ms.toFixed(0)} ms: ${statement} (${gain}%)`);
  await followAdvice(client);
  console.log(`  after:  ${await measured(design, 2 * calls)}`);
  console.log(`  further advice: ${(await client.rows('SELECT statement FROM skerry.advice')).join('; ') || 'none'}`);
}
await client.end();
await lab.remove();
