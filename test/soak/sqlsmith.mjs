// Runs the statements of Debian's sqlsmith, which makes them from Skerry's own catalog. Any may fail, but none with
// XX000, and none may keep the node busy long after its timeout. `STATEMENTS` and `SEED` choose the run,
// and `SHOW=0A000` prints the messages of the SQLSTATEs that it lists.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import readline from 'node:readline';
import { SAMPLES } from '../support/samples.mjs';
import { cpuSeconds, startServer } from '../support/servers.mjs';

const STATEMENTS = Number(process.env.STATEMENTS ?? 100_000);
const SEED = Number(process.env.SEED ?? 1);
/** Of the server's CPU time, so that a busy machine raises no alarm. */
const HANG_SECONDS = 10;

async function createTables(client) {
  const types = Object.keys(SAMPLES);
  for (let table = 0; table < 8; table++) {
    const own = [...types.filter((_, i) => i % 8 === table), 'int4', 'text', 'bool'];
    const options = ['fragments = 1', 'fragments = 3', "layout = 'columns'", "distribution = 'round_robin'"][table % 4];
    await client.query(`CREATE TABLE t${table} (id serial PRIMARY KEY, ${own.map((type, i) => `c${i} ${type}`)})
      WITH (${options}); CREATE INDEX ON t${table} (c${own.length - 3})`);
    for (let row = 0; row < 12; row++) {
      const values = own.map((type, i) => ((row + i) % 7 ? SAMPLES[type][row % SAMPLES[type].length] : null));
      // A few of the samples are not valid.
      await client
        .query(`INSERT INTO t${table} VALUES (DEFAULT, ${own.map((_, i) => `$${i + 1}`)})`, values)
        .catch(() => {});
    }
  }
  await client.query('CREATE VIEW v AS SELECT a.id, b.c0 FROM t0 a LEFT JOIN t1 b USING (id)');
  await client.query('CALL skerry.await_placement()');
}

async function* generate(url, count, ...more) {
  const flags = [`--target=${url}`, '--dry-run', `--seed=${SEED}`, `--max-queries=${count}`, ...more];
  const smith = spawn('sqlsmith', flags, { stdio: ['ignore', 'pipe', 'ignore'] });
  process.once('exit', () => smith.kill());
  let sql = '';
  for await (const line of readline.createInterface(smith.stdout)) {
    sql += `${line}\n`;
    if (!line.endsWith(';')) continue;
    yield sql;
    sql = '';
  }
}

/** The catalog's relations far outnumber the tables, so they get a fifth of the statements. They cannot be sampled. */
async function* statementsFor(connected) {
  const onCatalog = Math.floor(STATEMENTS / 5);
  yield* generate(connected().url, STATEMENTS - onCatalog, '--exclude-catalog');
  for await (const sql of generate(connected().url, onCatalog)) yield sql.replace(/ tablesample \w+ \([\d.]+\)/g, '');
}

let logged = '';
const onLog = (line) => {
  logged += line;
};
let server = await startServer({ onLog });
let client = await server.connect();
await createTables(client);

/** Gives the error, if there is one. */
async function attempt(sql) {
  const before = cpuSeconds(server.pid);
  let hung = false;
  const watchdog = setInterval(() => {
    hung = cpuSeconds(server.pid) - before > HANG_SECONDS;
    if (hung) server.kill();
  }, 1000);
  const error = await client.query(`BEGIN; SET LOCAL statement_timeout = '1s'; ${sql} ROLLBACK`).then(
    () => undefined,
    (error) => error,
  );
  clearInterval(watchdog);
  if (!error || (await client.query('ROLLBACK').catch(() => false))) return error;
  client = await server.connect().catch(() => undefined);
  if (client) return error;
  await server.kill();
  server = await startServer({ data: server.data, onLog });
  client = await server.connect();
  return { code: 'XX000', message: hung ? 'the node hung' : 'the node died' };
}

const outcomes = {};
const faults = new Map();
let count = 0;
for await (const sql of statementsFor(() => server)) {
  const { code = 'ok', message } = (await attempt(sql)) ?? {};
  if (process.env.SHOW?.includes(code)) console.log(message);
  outcomes[code] = (outcomes[code] ?? 0) + 1;
  // The shortest statement for each place that fails is the one to debug.
  const fault = `${message} ${logged.match(/ at [^\\]+/g)?.slice(0, 3) ?? ''}`;
  if (code === 'XX000' && !(faults.get(fault) <= sql.length)) {
    faults.set(fault, sql.length);
    console.log(JSON.stringify({ statement: count, fault, sql }));
  }
  logged = '';
  if (++count % 5000 === 0) console.log(`${count} statements: ${JSON.stringify(outcomes)}`);
}
await client.end();
await server.remove();
assert.equal(count, STATEMENTS);
assert.deepEqual([...faults.keys()], []);
