// Scalar functions, each called once for every row of a table.
import assert from 'node:assert/strict';
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';

const ROWS = Number(process.env.ROWS ?? 200_000);
const CALLS = {
  extract: 'sum(extract(year FROM at))',
  date_trunc: "max(date_trunc('month', at))",
  'AT TIME ZONE': "max(at AT TIME ZONE 'Europe/Paris')",
  '+ interval': "max(at + interval '1 month')",
  'timestamptz to text': 'max(at::text)',
  to_char: "max(to_char(at, 'YYYY-MM-DD HH24:MI'))",
  'upper, substr': 'max(upper(substr(note, 3, 12)))',
  ILIKE: "count(*) FILTER (WHERE note ILIKE '%AB%c%')",
  '~': "count(*) FILTER (WHERE note ~ '[a-f]{3}\\d+$')",
  regexp_replace: "max(regexp_replace(note, '\\d+', '#', 'g'))",
  'regexp groups': "max(substring(note FROM '(\\d+) [a-f]'))",
  'jsonb ->>': "max(body ->> 'name')",
  'jsonb @>': `count(*) FILTER (WHERE body @> '{"tags": [3]}')`,
  jsonpath: "count(*) FILTER (WHERE body @? '$.tags[*] ? (@ > 5)')",
  'jsonb to text and back': 'count(body::text::jsonb)',
  row_to_json: 'max(row_to_json(event)::text)',
  to_tsvector: 'count(to_tsvector(note))',
  format: "max(format('%s %L', id, note))",
  'numeric division': 'sum(round(id / 7.0, 2))',
  'numeric sqrt': 'sum(sqrt(id::numeric))',
  json_build_object: "max(json_build_object('id', id, 'note', note)::text)",
};

const servers = [await startServer(), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
for (const client of clients) {
  await client.query(
    `SET TimeZone = 'UTC'; CREATE TABLE event (id int PRIMARY KEY, at timestamptz, note text, body jsonb)`,
  );
  await client.query(`INSERT INTO event
    SELECT n, timestamptz '2020-01-01' + n * interval '7 min', 'note ' || n || ' ' || md5(n::text),
      jsonb_build_object('name', 'user' || n, 'score', n % 100, 'tags', ARRAY[n % 7, n % 11])
    FROM generate_series(1, ${ROWS}) n`);
}
await clients[0].query('CALL skerry.await_placement()');
await clients[1].query('VACUUM ANALYZE');

for (const [name, call] of Object.entries(CALLS)) {
  const answers = new Set();
  const run = (client) =>
    timed(async () => answers.add(JSON.stringify((await client.query(`SELECT ${call} FROM event`)).rows)));
  report(name, 'ms', (await alternate(clients, 3, run)).map(median));
  assert.equal(answers.size, 1);
}
await Promise.all(clients.map((client) => client.end()));
for (const server of servers) await server.remove();
