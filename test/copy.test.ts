// COPY against PostgreSQL itself: the same input gives the same rows or the same error.

import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { psql } from './support/programs.mjs';
import { hasPostgres, peakMegabytes, scratchFolder, startPostgres, startServer } from './support/servers.mjs';
import { rawConnection, serialize } from './support/wire.mjs';

const TABLES = `CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0);
  CREATE TABLE texts (a text, b text);
  CREATE TABLE stock (id int PRIMARY KEY, name varchar(8) NOT NULL, price numeric CHECK (price > 0), pairs even DEFAULT 2)`;

async function session(server) {
  const { ask } = await rawConnection(server);
  const query = (sql) => ask([serialize.query(sql)]);
  const copyOut = async (sql) => Buffer.concat((await query(sql)).flatMap(({ chunk }) => chunk ?? []));
  await query(TABLES);
  return {
    copyOut,
    /** Loads `data` in pieces of `size` bytes into the emptied table. */
    async load(table, options, data, size = 65_536) {
      const bytes = Buffer.from(data);
      const pieces = Array.from({ length: Math.ceil(bytes.length / size) }, (_, i) =>
        bytes.subarray(i * size, (i + 1) * size),
      );
      const name = table.split(' ')[0];
      await query(`DELETE FROM ${name}`);
      const replies = await ask([
        serialize.query(`COPY ${table} FROM STDIN ${options}`),
        ...pieces.map(serialize.copyData),
        serialize.copyDone(),
      ]);
      const rows = `${await copyOut(`COPY (SELECT * FROM ${name} ORDER BY 1, 2) TO STDOUT`)}`;
      return { rows, error: replies.find(({ name }) => name === 'error') };
    },
  };
}

let server;
let skerry;
beforeAll(async () => {
  server = await startServer({ args: ['--table-defaults', 'fragments = 3'] });
  skerry = await session(server);
});
afterAll(() => server.remove());

describe.runIf(hasPostgres())('as in PostgreSQL', () => {
  let oracle;
  let postgres;
  beforeAll(async () => {
    oracle = await startPostgres();
    postgres = await session(oracle);
  });
  afterAll(() => oracle.remove());

  const FORMATS = [
    '',
    "(DELIMITER ',', NULL '')",
    'CSV',
    'CSV HEADER',
    "CSV ESCAPE '\\' NULL 'N'",
    '(FORMAT csv, FORCE_NULL (a), FORCE_NOT_NULL (b))',
  ];
  const PIECES = [
    'a',
    'é',
    '😀',
    ' ',
    'N',
    '.',
    '"',
    '""',
    '\\',
    '\\N',
    '\\t',
    '\\x41',
    '\\101',
    '\\.',
    ',',
    '\t',
    '\n',
    '\r',
  ];
  const field = fc.array(fc.constantFrom(...PIECES), { maxLength: 3 }).map((pieces) => pieces.join(''));
  const lines = fc.array(
    fc.tuple(
      field,
      fc.oneof(
        field,
        field.map((text) => `"${text}"`),
      ),
    ),
    { maxLength: 3 },
  );

  test('any bytes, cut anywhere, give the same rows or are refused alike', async () => {
    const inputs = [
      fc.constantFrom(...FORMATS),
      lines,
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.boolean(),
      fc.integer({ min: 1, max: 30 }),
    ] as const;
    const agree = fc.asyncProperty(...inputs, async (options, rows, ending, closed, size) => {
      const data = rows.map((row) => row.join(options ? ',' : '\t')).join(ending) + (closed ? ending : '');
      const [ours, theirs] = await Promise.all(
        [skerry, postgres].map((each) => each.load('texts', options, data, size)),
      );
      expect([ours.rows, ours.error?.code]).toEqual([theirs.rows, theirs.error?.code]);
    });
    await fc.assert(agree, { seed: 6, numRuns: 200 });
  });

  test('any text is written the same, and reads back', async () => {
    const formats = fc.constantFrom(
      '',
      'CSV HEADER',
      "CSV QUOTE '.' ESCAPE '\\' FORCE QUOTE b",
      "(DELIMITER ' ', NULL 'N')",
      '(FORMAT binary)',
    );
    const agree = fc.asyncProperty(formats, lines, async (options, rows) => {
      const csv = rows
        .map((row) => `${row.map((text) => (text === 'a' ? '' : `"${text.replaceAll('"', '""')}"`))}\n`)
        .join('');
      const [before] = await Promise.all([skerry, postgres].map((each) => each.load('texts', 'CSV', csv)));
      const [ours, theirs] = await Promise.all(
        [skerry, postgres].map((each) => each.copyOut(`COPY (SELECT * FROM texts ORDER BY 1, 2) TO STDOUT ${options}`)),
      );
      expect(ours).toEqual(theirs);
      // Text format cannot tell the value N from this NULL marker.
      if (!options.includes("'N'"))
        expect((await skerry.load('texts', options.replace(' FORCE QUOTE b', ''), ours, 7)).rows).toBe(before.rows);
    });
    await fc.assert(agree, { seed: 6, numRuns: 40 });
  });
});

const goodLines = Array.from({ length: 2500 }, (_, i) => `${i},item,1.5,2\n`).join('');

test.each([
  ['x,item,1,2', '22P02', ', column id: "x"'],
  ['3000,far too long,1,2', '22001', ', column name: "far too long"'],
  ['3000,item,1', '22P04', ': "3000,item,1"'],
  ['3000,item,1,3', '23514', ', column pairs'],
  ['3000,item,-1,2', '23514', ''],
  ['3000,,1,2', '23502', ''],
  ['2499,item,2,2', '23505', ''],
  ['3000,\xe9,1,2', '22021', ''],
])('the bad line %j is named, and nothing is loaded', async (line, code, place) => {
  const data = Buffer.from(`${goodLines}${line}\n5000,item,1,2\n`, 'latin1');
  expect(await skerry.load('stock', 'CSV', data)).toMatchObject({
    rows: '',
    error: { code, where: `COPY stock, line 2501${place}` },
  });
});

test.each([
  ['\ufeff1,bolt,2\n', /byte order mark/],
  ['1;bolt;2\n', /DELIMITER ';'/],
  ['id,name,price\n1,bolt,2\n', /Skip it with HEADER/],
  ['1,bolt,2\n\n', /line is empty/],
  ['1,bolt,"1,5"\n', /decimal point/],
  ['1,bolt,N/A\n', /NULL 'N\/A'/],
  ['1,bolt,2,\n', /ends with a delimiter/],
  ['1,bolt,2\r\n2,nut,3\n', /end as the first does/],
  [Buffer.from('\ufeff1,bolt,2\n', 'utf16le'), /UTF-16/],
  [Buffer.from('1,caf\xe9,2\n', 'latin1'), /ENCODING 'WIN1252'/],
])('the file %j is refused with its cause', async (data, hint) => {
  expect((await skerry.load('stock (id, name, price)', 'CSV', data)).error.hint).toMatch(hint);
});

test('an encoding, defaults and a condition apply', async () => {
  const data = Buffer.from('1,caf\xe9 \x80\n2,skipped\n', 'latin1');
  const loaded = await skerry.load('stock (id, name)', "(FORMAT csv, ENCODING 'windows-1252') WHERE id < pairs", data);
  expect(loaded).toEqual({ rows: '1\tcafé €\t\\N\t2\n', error: undefined });
});

test("a superuser copies to and from the server's files", async () => {
  const folder = scratchFolder();
  onTestFinished(() => fs.rmSync(folder, { recursive: true }));
  const [client, file] = [await server.connect(), path.join(folder, 'rows')];
  await expect(client.query(`COPY texts FROM '${file}'`)).rejects.toMatchObject({ code: '58P01' });
  await client.query(
    `COPY (SELECT n, md5(n::text) FROM generate_series(1, 9000) n) TO '${file}'; DELETE FROM texts; COPY texts FROM '${file}'`,
  );
  expect(await client.value('SELECT count(*) FROM texts WHERE b = md5(a)')).toBe('9000');
});

test.runIf(hasPostgres())('COPY streams in and out in constant memory', async () => {
  const own = await startServer({ env: { NODE_OPTIONS: '--max-old-space-size=256' } });
  onTestFinished(() => own.remove());
  const copyInAndOut = (from, to) =>
    psql(
      own.url,
      `CREATE TABLE IF NOT EXISTS wide (id int PRIMARY KEY, pad text);
      \\copy wide FROM PROGRAM 'seq -f %.0f,${'x'.repeat(1000)} ${from} ${to}' CSV
      \\copy wide TO PROGRAM 'wc -l'`,
    );
  await copyInAndOut(1, 100_000);
  const before = peakMegabytes(own.pid);
  // Holding these 300 MB, on either way, would show.
  expect((await copyInAndOut(100_001, 400_000)).trim()).toBe('400000');
  expect(peakMegabytes(own.pid) - before).toBeLessThan(200);
});
