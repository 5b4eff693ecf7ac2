// Trigram and other inverted indexes on one node, beside PostgreSQL's GIN. ROWS sets the size.
import { setTimeout as sleep } from 'node:timers/promises';
import { startServer } from '../test/support/servers.mjs';
import { alternate, median, report, startTunedPostgres, timed } from './measure.mjs';
import { seeded } from './random.mjs';

const ROWS = Number(process.env.ROWS ?? 200_000);
const ROWS_AT_ONCE = 20_000;

// Lines of a log: words of English-like syllables, some far more common than others, and a code.
const { between, fraction, pick } = seeded(1);
const syllable = () =>
  pick([...'bcdfghjklmnprstvw', 'th', 'st', 'ch']) + pick([...'aeiou', 'ea', 'ou']) + pick(['', '', ...'nrslt']);
const WORDS = Array.from({ length: 50_000 }, () => Array.from({ length: between(1, 3) }, syllable).join(''));
const word = () => WORDS[Math.floor(WORDS.length ** fraction()) - 1];
const line = () =>
  `${Array.from({ length: between(4, 9) }, word).join(' ')} ${pick(['ERR', 'ref', 'job'])}-${between(1e5, 1e7)}`;
const lines = Array.from({ length: ROWS }, line);
const rare = WORDS.filter((each, i) => i > 5000 && each.length > 7);

const SEARCHES = [
  ['regular expression', 'line ~ $1', `(${rare[0]}|${rare[1]}) .*(ERR|ref)-[0-9]+$`],
  ['regular expression, digits', 'line ~* $1', 'err-4242\\d{2,3}$'],
  ['LIKE', 'line LIKE $1', `%${rare[2]}%`],
  [
    'ILIKE, a common word',
    'line ILIKE $1',
    `%${WORDS.slice(100)
      .find((each) => each.length > 7)
      .toUpperCase()}%`,
  ],
  ['LIKE, a third of the rows', 'line LIKE $1', '%ERR-%'],
];
const SIMILAR = ['word similarity', '$1 <% line', `${rare[3]}s`];

const servers = [await startServer({ sourceMaps: false }), await startTunedPostgres()];
const clients = await Promise.all(servers.map((server) => server.connect()));
const settle = (client) => client.query(client === clients[0] ? 'CALL skerry.await_placement()' : 'VACUUM ANALYZE');
const onBoth = async (work, rounds = 1) =>
  (await alternate(clients, rounds, (client) => timed(() => work(client)))).map(median);

async function insert(client, from, to) {
  for (let at = from; at < to; at += ROWS_AT_ONCE) {
    const some = lines.slice(at % ROWS, (at % ROWS) + Math.min(ROWS_AT_ONCE, to - at));
    await client.query('INSERT INTO log SELECT $1 + n, line FROM unnest($2::text[]) WITH ORDINALITY l (line, n)', [
      at,
      some,
    ]);
  }
}

async function search([, condition, value], rounds) {
  const counts = new Set();
  const count = async (client) =>
    counts.add(await client.value(`SELECT count(*) FROM log WHERE ${condition}`, [value]));
  const times = await onBoth(count, rounds);
  if (counts.size > 1) throw new Error(`the counts differ for ${condition}: ${[...counts]}`);
  return { times, count: [...counts][0] };
}

for (const client of clients) {
  await client.query('CREATE EXTENSION pg_trgm; CREATE TABLE log (id int PRIMARY KEY, line text)');
  await insert(client, 0, ROWS);
  await settle(client);
}
console.log(`${ROWS} rows, ${(lines.reduce((sum, each) => sum + each.length, 0) / 2 ** 20).toFixed(0)} MB of text`);
const scans = [];
for (const each of SEARCHES) scans.push(await search(each, 3));

report(
  'CREATE INDEX',
  'ms',
  await onBoth((client) => client.query('CREATE INDEX words ON log USING gin (line gin_trgm_ops)')),
);
for (const client of clients) await settle(client);
const megabytes = async (client) => (await client.value("SELECT pg_relation_size('words')")) / 2 ** 20;
// Skerry's commit is in its log, and reaches the files a little later.
for (let before = 0, size = 0; size === 0 || size > before; size = await megabytes(clients[0])) {
  before = size;
  await sleep(1000);
}
report('size of the index', 'MB', await Promise.all(clients.map(megabytes)));

for (const [i, each] of [...SEARCHES, SIMILAR].entries()) {
  const { times, count } = await search(each, 31);
  if (scans[i]) report(`${each[0]}, scanned`, 'ms', scans[i].times);
  report(`${each[0]}, indexed (${count} rows)`, 'ms', times);
  if (scans[i]) console.log(`  the index makes Skerry ${(scans[i].times[0] / times[0]).toFixed(1)}x as fast`);
}

async function grow(client) {
  await insert(client, ROWS, 1.1 * ROWS);
  await client.query(
    client === clients[0] ? 'CALL skerry.await_placement()' : "SELECT gin_clean_pending_list('words')",
  );
}
await clients[0].query('ALTER TABLE log SET (split_rows = 0)');
report('a tenth more rows, until they are indexed', 'ms', await onBoth(grow));

for (const client of clients) await client.end();
for (const server of servers) await server.remove();
