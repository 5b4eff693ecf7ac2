// PostgreSQL is no oracle for Skerry's own functions, and functions.test.ts tries few types for a polymorphic argument.
// Here each of those is called with every sort of value. It may fail, but not with an internal error.
import { expect, test } from 'vitest';
import { startServer } from './support/servers.mjs';

const OF_ANY_TYPE = [
  ...['true', '1', 'null', "'x'", "'x'::text", "'{}'::json", "'a'::mood", "'a'::kept_mood", "'1 2'::int2vector"],
  ...["row(1, 'x')", '(SELECT t FROM t)', 'int4range(1, 3)', "'{[1,2)}'::int4multirange"],
  ...['array[1]', "array['a'::mood]", 'array[row(1)]', "array['{}'::json]"],
];

const FUNCTIONS = `
  SELECT format('%I.%I', nspname, proname), prokind, array_to_string(proargtypes::oid[]::regtype[], '|')
  FROM pg_proc JOIN pg_namespace n ON n.oid = pronamespace
  WHERE proname !~ 'backup|drain' AND (nspname <> 'pg_catalog'
    OR proargtypes::oid[] && ARRAY(SELECT oid FROM pg_type WHERE typtype = 'p'))`;

const isPolymorphic = (type) => /^"?any|^record/.test(type);

function* argumentLists(types) {
  if (!types.some(isPolymorphic)) {
    for (const value of ['null', "'1'", "'t'"]) yield types.map((type) => `${value}::${type}`);
    return;
  }
  for (const value of OF_ANY_TYPE) {
    yield types.map((type) => (isPolymorphic(type) ? value : `null::${type}`));
    yield types.map((type) => (/^any.*array/.test(type) ? `array[${value}]` : isPolymorphic(type) ? value : "'1'"));
  }
}

test('no argument gives an internal error', async () => {
  const server = await startServer();
  const client = await server.connect();
  await client.query(`CREATE TABLE t (id int PRIMARY KEY, a text); INSERT INTO t VALUES (1, 'x');
    CREATE TYPE mood AS ENUM ('a'); CREATE DOMAIN kept_mood AS mood`);
  const faults = [];
  let answers = 0;
  for (const [name, kind, types] of await client.rows(FUNCTIONS)) {
    for (const args of argumentLists(types ? types.split('|') : [])) {
      const sql = kind === 'p' ? `CALL ${name}(${args})` : `SELECT ${name}(${args})${kind === 'w' ? ' OVER ()' : ''}`;
      await client.query(sql).then(
        () => answers++,
        ({ code = 'XX000' }) => code === 'XX000' && faults.push(sql),
      );
    }
  }
  await client.end();
  await server.remove();
  expect(faults).toEqual([]);
  expect(answers).toBeGreaterThan(1000);
});
