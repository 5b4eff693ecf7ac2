// A little of everything that a database is asked to do, on data that stays the same size.
import { setTimeout as sleep } from 'node:timers/promises';

const ROWS = 10_000;
const below = (limit) => Math.floor(Math.random() * limit);
/** Outcomes after which a session goes on: success, a retry, a timeout, data out of reach, a snapshot too old. */
const SURVIVABLE = /^(ok|40|57014|58|72000)/;
let names = 0;

export const MIXED_TABLES = `
  CREATE TABLE item (id int PRIMARY KEY, kind int, note text) WITH (fragments = 3);
  CREATE INDEX ON item (kind);
  INSERT INTO item SELECT n, n % 50, md5(n::text) FROM generate_series(1, ${ROWS}) n;
  CREATE TABLE page (id int PRIMARY KEY, body text) WITH (fragments = 3);
  CREATE TABLE staging (id int PRIMARY KEY, note text) WITH (fragments = 2);
  CREATE FUNCTION touch(key int) RETURNS int LANGUAGE plpgsql AS $$ BEGIN
    UPDATE item SET kind = (kind + 1) % 50 WHERE id = key; RETURN 1 / (key % 2);
  EXCEPTION WHEN division_by_zero THEN RETURN 0; END $$`;

/** Each is `[seconds between runs, work, whether it leaves without a goodbye]`. */
const MIXED_WORK = {
  lookUp: [
    0.2,
    (client) => client.query({ name: 'item', text: 'SELECT * FROM item WHERE id = $1', values: [below(ROWS)] }),
  ],
  // Fast enough that the plan cache has filled and turned over before the sizes are compared.
  newText: [0.05, (client) => client.query(`SELECT note AS name${names++} FROM item WHERE id = ${below(ROWS)}`)],
  routine: [0.5, (client) => client.query(`SELECT touch(${below(ROWS)})`)],
  fillLog: [
    0.5,
    (client) =>
      client.query(
        'INSERT INTO page VALUES ($1, repeat($2, 20000)) ON CONFLICT (id) DO UPDATE SET body = excluded.body',
        [below(50), `${1000 + below(9000)}`],
      ),
  ],
  notify: [1, (client) => client.query("LISTEN news; NOTIFY news, 'text'")],
  report: [5, (client) => client.query('SELECT a.kind, count(*) FROM item a JOIN item b ON b.id = a.kind GROUP BY 1')],
  spill: [10, (client) => client.query("SET work_mem = '64kB'; SELECT note FROM item ORDER BY note OFFSET 9990")],
  timeOut: [
    5,
    (client) => client.query('SET statement_timeout = 20; SELECT count(*) FROM item a, item b WHERE a.note < b.note'),
  ],
  load: [30, (client) => client.query('TRUNCATE staging; INSERT INTO staging SELECT id, note FROM item')],
  define: [
    10,
    (client) =>
      client.query(`DROP TABLE IF EXISTS passing; CREATE TABLE passing (id serial PRIMARY KEY, a${names++} text UNIQUE);
        INSERT INTO passing DEFAULT VALUES; SELECT count(*) FROM pg_attribute WHERE attrelid = 'passing'::regclass`),
  ],
  move: [60, (client) => client.query(`ALTER TABLE page SET (fragments = ${2 + below(3)})`)],
  abandonCursor: [
    5,
    (client) =>
      client.query(`CREATE TEMP TABLE mine (a int); SET work_mem = '64kB'; SELECT pg_advisory_lock(${names++}); COMMIT;
        BEGIN; DECLARE c CURSOR FOR SELECT * FROM item ORDER BY note; FETCH 1 FROM c`),
    true,
  ],
  abandonLoad: [30, (client) => client.query('BEGIN; INSERT INTO staging SELECT -id, note FROM item'), true],
};

/**
 * Runs each kind of work at its rate until `isOver()`, and gives how often each ended in each way. Each keeps a session
 * on every node for as long as it can, so that what a session holds on to shows. Some runs have one of their own.
 */
export async function runMixedLoad(connectors, isOver) {
  const outcomes = {};
  async function repeat([name, [seconds, work, leaves]]) {
    const lasting = [];
    outcomes[name] = {};
    while (!isOver()) {
      const next = sleep(seconds * 1000);
      const [node, isBrief] = [below(connectors.length), leaves || Math.random() < 0.02];
      const clients = isBrief ? [] : lasting;
      let outcome = 'ok';
      try {
        clients[node] ??= await connectors[node]();
        await work(clients[node]);
      } catch ({ code = 'lost' }) {
        outcome = code;
      }
      outcomes[name][outcome] = (outcomes[name][outcome] ?? 0) + 1;
      if (isBrief || !SURVIVABLE.test(outcome)) {
        clients[node]?.connection.stream.destroy();
        clients[node] = undefined;
      }
      await next;
    }
    await Promise.all(lasting.map((client) => client?.end()));
  }
  await Promise.all(Object.entries(MIXED_WORK).map(repeat));
  return outcomes;
}
