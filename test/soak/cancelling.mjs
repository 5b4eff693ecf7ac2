// Every kind of busy statement gives way and stops within 200 ms of CPU, on one node and on three.
// ROWS sets the size, NODES (1 or 3) picks one of the two, and ONLY is a pattern for the statements' names.
import { HUGE, LONG, metered, tablesFor } from '../support/busy.mjs';
import { startLab, startServer } from '../support/servers.mjs';

const { ROWS = 200_000, NODES, ONLY = '', BUDGET_MS = 700 } = process.env;

for (const [nodes, start] of [
  [1, startServer],
  [3, startLab],
].filter(([nodes]) => nodes === Number(NODES ?? nodes))) {
  const { client, interrupt, remove } = await metered(start);
  await client.query(tablesFor(ROWS));
  await client.query('CALL skerry.await_placement()');
  for (const [name, sql] of Object.entries({ ...LONG, ...HUGE }).filter(([name]) => name.match(ONLY))) {
    const { outcome, longest, toStop, afterwards } = await interrupt(sql, Number(BUDGET_MS));
    const isLate = Math.max(longest, toStop) > 200 || !['cancelled', 'finished'].includes(outcome);
    if (isLate) process.exitCode = 1;
    const figures = `longest turn ${longest}, to stop ${toStop}, afterwards ${afterwards}`;
    console.log(`${isLate ? 'LATE' : 'ok  '} ${nodes} ${name.padEnd(48)} ${outcome}: ${figures}`);
  }
  await remove();
}
