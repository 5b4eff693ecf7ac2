// What tools ask of the catalog, in a database of 5,000 tables, and what idle connections cost.
import fs from 'node:fs';
import { psql, runPostgresTool } from '../test/support/programs.mjs';
import { startPostgres, startServer } from '../test/support/servers.mjs';
import { alternate, median, report, timed } from './measure.mjs';

const TABLES = Number(process.env.TABLES ?? 5000);
const servers = [await startServer(), await startPostgres({ fsync: 'off', max_locks_per_transaction: 256 })];

const resident = () =>
  Number(/VmRSS:\s*(\d+)/.exec(fs.readFileSync(`/proc/${servers[0].pid}/status`, 'utf8'))[1]) / 1024;
const before = resident();
const idle = [];
while (idle.length < 1000) idle.push(await servers[0].connect());
await Promise.all(idle.map((client) => client.query('SELECT 1')));
console.log(`1000 idle connections add ${(resident() - before).toFixed(0)} MB`);
await Promise.all(idle.map((client) => client.end()));

const table = (
  i,
) => `CREATE TABLE t${i} (id int PRIMARY KEY, name varchar(40) NOT NULL DEFAULT 'x', a int, b int, c text,
  d numeric(8, 2) CHECK (d > 0), e date, parent int${i % 10 > 0 ? ` REFERENCES t${i - 1}` : ''});`;
const script = Array.from({ length: TABLES }, (_, i) => `${i % 100 === 0 ? 'COMMIT; BEGIN;' : ''}${table(i)}`).join(
  '\n',
);
for (const { url } of servers) await psql(url, `${script} COMMIT; ANALYZE pg_class, pg_attribute, pg_constraint`);

const WORK = {
  'psql \\d of one table': ({ url }) => psql(url, '\\d t11'),
  'psql \\dt': ({ url }) => psql(url, '\\dt'),
  "one table's information_schema.columns": ({ url }) =>
    psql(url, "SELECT * FROM information_schema.columns WHERE table_name = 't11'"),
  'every column, with its type and default': ({ url }) =>
    psql(
      url,
      `SELECT relname, attname, format_type(atttypid, atttypmod),
        (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)
      FROM pg_class c JOIN pg_attribute ON attrelid = c.oid WHERE relkind = 'r' AND attnum > 0 AND pg_table_is_visible(c.oid)`,
    ),
  'a change, then \\d': ({ url }) => psql(url, `COMMENT ON TABLE t1 IS 'x';\n\\d t11`),
  'pg_dump --schema-only': ({ url }) => runPostgresTool('pg_dump', ['-s', url]),
};
for (const [name, work] of Object.entries(WORK)) {
  const times = await alternate(servers, 3, (server) => timed(() => work(server)));
  report(`${name}, ${TABLES} tables`, 'ms', times.map(median));
}
await Promise.all(servers.map((server) => server.remove()));
