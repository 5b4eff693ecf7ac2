// Loads the Chinook script unchanged, and compares psql's output for each question with PostgreSQL's.
// Usage: node test/shared/chinook.mjs DATA_FOLDER
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { startLab, startPostgres, startServer, urlOf } from '../support/servers.mjs';

const data = process.argv[2];
const psql = (url, ...args) =>
  execFileSync('psql', [url, '-qX', '-v', 'ON_ERROR_STOP=1', ...args], { encoding: 'utf8', stdio: 'pipe' });
const load = ({ url }) => psql(url, '-f', path.join(data, 'chinook.postgres.sql'));
const ask = (port) => psql(urlOf(port, 'chinook'), '-e', '-f', new URL('chinook.sql', import.meta.url).pathname);

const postgres = await startPostgres();
load(postgres);
const expected = ask(postgres.port);
const totals = psql(
  urlOf(postgres.port, 'chinook'),
  '-Atc',
  'SELECT count(*), sum(unit_price * quantity) FROM invoice_line',
);
await postgres.remove();

for (const [start, args] of [
  [startServer, []],
  [startLab, ['--table-defaults', 'fragments = 6']],
]) {
  const check = (server) => {
    for (const { port } of server.nodes ?? [server]) assert.equal(ask(port), expected);
  };
  const first = await start({ args });
  load(first);
  check(first);
  await first.stop();
  const restarted = await start({ args, data: first.data });
  check(restarted);
  await restarted.remove();
}

const attached = await startServer({ args: ['--attach', path.join(data, 'chinook.sqlite')] });
assert.equal(psql(attached.url, '-Atc', 'SELECT count(*), sum(unitprice * quantity) FROM invoiceline'), totals);
await attached.remove();
console.log('Chinook gives the same answers as PostgreSQL');
