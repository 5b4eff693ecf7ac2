// SQLite files for tests, made as another program would make them.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';

/** Runs a script, or a function of the open file, and closes the file. */
export function lite(file, work) {
  fs.mkdirSync(path.dirname(file), { recursive: true });
  const db = new Database(file);
  try {
    db.pragma('synchronous = off');
    return typeof work === 'string' ? void db.exec(work) : work(db);
  } finally {
    db.close();
  }
}

export const liteRows = (file, sql) => lite(file, (db) => db.prepare(sql).raw().all());

/** A client that also keeps its notices, and has short ways to ask. */
export async function talkTo(server) {
  const client = await server.connect();
  client.notices = [];
  client.on('notice', (notice) => client.notices.push(notice));
  client.lines = async (sql, values) =>
    (await client.rows(sql, values)).map((row) => row.map((cell) => cell ?? 'NULL').join('|'));
  /** The lines of a query, which must be the same with pushdown and without. */
  client.bothWays = async (sql) => {
    await client.query('SET skerry.pushdown = off');
    const plain = await client.lines(sql);
    await client.query('RESET skerry.pushdown');
    assert.deepEqual(await client.lines(sql), plain);
    return plain;
  };
  client.failure = (sql) =>
    client.query(sql).then(
      () => Promise.reject(new Error(`no error from ${sql}`)),
      (error) => error,
    );
  client.plan = async (sql) => (await client.lines(`EXPLAIN (COSTS OFF) ${sql}`)).join('\n');
  /** Attaches a file or glob as a schema of the same name. */
  client.attach = (name, target, more = '') =>
    client.query(`CREATE SERVER ${name} FOREIGN DATA WRAPPER sqlite OPTIONS (path '${target}'${more});
      CREATE SCHEMA ${name}; IMPORT FOREIGN SCHEMA main FROM SERVER ${name} INTO ${name}`);
  return client;
}

/** Choices that follow from a seed. */
export function dice(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) | 1;
  const below = (count) => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 4) % count;
  };
  const pick = (items) => items[below(items.length)];
  return { below, pick, oneIn: (count) => below(count) === 0, run: (...makers) => pick(makers)() };
}
