import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import '../catalog/index.ts';
import { Settings } from '../catalog/settings.ts';
import { builtinTypeNamed } from '../catalog/types/type.ts';
import { decode, encode } from '../storage/codec.ts';
import { SAMPLES } from './support/samples.mjs';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

const env = { settings: new Settings(), transactionTime: 0 };
const types = Object.keys(SAMPLES).map(builtinTypeNamed);

function valuesOf(type) {
  return SAMPLES[type.name].flatMap((text) => {
    try {
      return [type.parse(text, env)];
    } catch {
      return [];
    }
  });
}

describe.each(types)('$name', (type) => {
  const values = valuesOf(type);

  test('survives its text, binary and stored forms', () => {
    expect(values.length).toBeGreaterThan(1);
    for (const value of values) {
      const text = type.format(value, env);
      const copies = [
        type.parse(text, env),
        type.binary.read(type.binary.write(value, env), env),
        decode(encode(value)),
      ];
      expect(copies.map((copy) => type.format(copy, env))).toEqual([text, text, text]);
    }
  });

  if (type.order)
    test('has keys that sort, and identities that match, as its values do', () => {
      const { compare, key, identity = (value) => value } = type.order;
      for (const a of values) {
        for (const b of values) {
          const order = Math.sign(compare(a, b)) + 0;
          // What follows a part of a compound key must never outweigh it.
          expect(Buffer.compare(Buffer.from(`${key(a)}\x7f`), Buffer.from(`${key(b)}!`))).toBe(order || 1);
          expect(identity(a) === identity(b)).toBe(order === 0);
        }
      }
    });
});

describe.runIf(hasPostgres())('PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
  });
  afterAll(() => server.remove());

  test('writes the same binary forms', async () => {
    const client = await server.connect();
    for (const type of types) {
      const [{ typsend }] = (await client.query(`SELECT typsend FROM pg_type WHERE oid = ${type.oid}`)).rows;
      // PostgreSQL sends a scale with NaN and the infinities that means nothing.
      for (const value of valuesOf(type).filter((each) => Number.isFinite(Number(each.units ?? 0)))) {
        const text = type.format(value, env);
        const { rows } = await client.query(`SELECT ${typsend}($1::"${type.name}") AS sent`, [text]);
        expect(`\\x${type.binary.write(value, env).toString('hex')}`, `${type.name} ${text}`).toBe(rows[0].sent);
      }
    }
    await client.end();
  });
});

describe('a runaway regular expression', () => {
  let server;
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server.remove());

  const pattern = String.raw`^(a*)(a*)(a*)(a*)(a*)(a*)\6\5\4\3\2\1b$`;
  const subject = `repeat('a', 301) || 'b'`;

  test.each([
    ['capturing would take too much memory', `regexp_match('a', repeat('(a?)', 1000))`],
    ['too many parts in a row may match nothing', `'a' ~ repeat('a?b*', 751)`],
  ])('is refused if %s', async (_, call) => {
    const client = await server.connect();
    await expect(client.query(`SELECT ${call}`)).rejects.toMatchObject({
      code: '2201B',
    });
    await client.end();
  });

  test.each([
    `SELECT ${subject} ~ '${pattern}'`,
    `SELECT regexp_replace(s, '${pattern}', '') FROM (VALUES (${subject}), ('b')) v(s)`,
    `SELECT ${subject} ~ ANY (ARRAY['x', '${pattern}'])`,
    `SELECT to_jsonb(${subject}) @@ '$ like_regex ${JSON.stringify(pattern)}'`,
  ])('lets others run, and can be cancelled: %s', async (sql) => {
    const [runner, other] = await Promise.all([server.connect(), server.connect()]);
    const [{ pid }] = (await runner.query('SELECT pg_backend_pid() AS pid')).rows;
    let outcome;
    const finished = runner
      .query(sql)
      .catch(({ code }) => code)
      .then((result) => (outcome = result));
    for (let i = 0; i < 20; i++) await other.query('SELECT pg_sleep(0.002)');
    expect(outcome).toBeUndefined();
    while (outcome === undefined) await other.query(`SELECT pg_cancel_backend(${pid})`);
    expect(await finished).toBe('57014');
    await Promise.all([runner.end(), other.end()]);
  });
});
