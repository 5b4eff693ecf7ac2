// COPY's three formats. However the bytes are cut, they give the same rows or are refused.
import assert from 'node:assert/strict';
import { builtinTypeNamed } from '../../catalog/types/type.ts';
import { rowWriter } from '../../engine/copy/copy-to.ts';
import { copyOptions } from '../../engine/copy/options.ts';
import { BinaryReader, TextReader } from '../../engine/copy/readers.ts';
import { parse } from '../../engine/sql/parse.ts';
import { ByteWriter } from '../../storage/byte-writer.ts';
import { attempt, sessionOn } from './harness.ts';
import { cutAnywhere, mutateBytes } from './mutate.ts';

const OPTIONS = [
  'FORMAT text',
  "FORMAT text, DELIMITER '|', NULL 'nil', HEADER match",
  "FORMAT text, ENCODING 'EUC_JP'",
  'FORMAT csv',
  'FORMAT csv, HEADER match',
  `FORMAT csv, DELIMITER ';', QUOTE '''', ESCAPE '\\', NULL 'none', HEADER`,
  "FORMAT csv, ENCODING 'SJIS'",
  'FORMAT binary',
  'FORMAT binary',
];
const TYPES = ['int4', 'text', 'numeric', 'text', '_text', 'date'];
const ROWS = [
  ['1', 'plain', '2.50', '', '{a,"b c"}', '2024-02-29'],
  ['-7', 'a "b", \'c\';\t|\r\nd\\', null, '表示', null, null],
  [null, '\\.', '1e3', 'none', '{}', 'infinity'],
];

export async function copyInput(cluster) {
  const env = sessionOn(cluster);
  const columns = TYPES.map((type, i) => ({ name: `c${i}`, type: builtinTypeNamed(type), typmod: -1 }));
  const rows = ROWS.map((row) => row.map((text, i) => (text === null ? null : columns[i].type.parse(text, env))));
  const files = OPTIONS.map((written) => {
    const options = copyOptions(env, parse(`COPY t FROM STDIN (${written})`)[0].CopyStmt);
    const writer = rowWriter(env, columns, options);
    const out = new ByteWriter();
    writer.header?.(out);
    for (const row of rows) writer.row(out, row);
    writer.trailer?.(out);
    return { written, options, bytes: out.take() };
  });

  function load(options, chunks) {
    const reader = options.format === 'binary' ? new BinaryReader(env, columns) : new TextReader(env, columns, options);
    const loaded = [];
    for (let next = 0; !reader.done; ) {
      const row = reader.next();
      if (row) loaded.push(row);
      else if (!reader.done) reader.push(chunks[next++]);
      assert.ok(next <= chunks.length + 1, 'it reads past the end');
    }
    return loaded;
  }

  for (const { options, bytes } of files) assert.deepEqual(load(options, [bytes]), rows);
  return (random, note) => {
    const { written, options, bytes } = random.pick(files);
    const changed = mutateBytes(random, bytes);
    note([written, changed.toString('latin1')]);
    const [whole, cut] = [[changed], cutAnywhere(random, changed)].map((chunks) =>
      attempt(() => load(options, chunks)),
    );
    assert.deepEqual(cut.value, whole.value);
    return whole.code ? 'refused' : 'accepted';
  };
}
