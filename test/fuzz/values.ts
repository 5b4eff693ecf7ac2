// Text and binary input of every type. What is accepted must be a whole value: it prints, reads back and can be stored.
import assert from 'node:assert/strict';
import { builtinTypes } from '../../catalog/types/type.ts';
import { decode, encode } from '../../storage/codec.ts';
import { SAMPLES } from '../support/samples.mjs';
import { attempt, sessionOn } from './harness.ts';
import { mutateBytes, mutateText } from './mutate.ts';

const USER_TYPES = `CREATE TYPE mood AS ENUM ('a', 'abc'); CREATE TYPE pair AS (n int, s text, a int[]);
  CREATE DOMAIN positive AS numeric(8, 2) CHECK (VALUE > 0); CREATE TYPE span AS RANGE (subtype = float8)`;
const OTHER_SAMPLES = [
  ...['(1,"a b","{1,2}")', '(,,)', '(0,1)', '1 2 3', 'pg_class', 'pg_catalog."int4"', 'numeric(10,2)[]', 'postgres'],
  ...['abs(integer)', '+(integer,integer)', 'postgres=arw*/postgres', '10:20:12,15', 'english', '[0:1][2:2]={{1},{2}}'],
  ...[
    '[2020-01-01,2021-01-01 10:00)',
    '{[2020-01-01,2021-01-01),[2022-02-02,)}',
    '(1,2),(3,4)',
    '<(1,2),3>',
    '$1,000.50',
  ],
];

const quoted = (text) => `"${text.replace(/["\\]/g, '\\$&')}"`;

/** The type's valid texts. One with no samples of its own takes whichever of all the others it can. */
function validTexts(type, env) {
  const members = type.element && validTexts(type.element, env).map(quoted);
  const candidates = members
    ? ['{}', ...members.flatMap((one) => [`{${one},NULL}`, `[2:3][0:0]={{${one}},{${members[0]}}}`])]
    : (SAMPLES[type.name] ?? [...OTHER_SAMPLES, ...Object.values(SAMPLES).flat()]);
  return candidates.filter((text) => 'value' in attempt(() => type.parse(text, env)));
}

function checkWhole(type, value, env) {
  const text = type.format(value, env);
  assert.equal(type.format(decode(encode(value)), env), text, `stored ${type.name}`);
  // As in PostgreSQL, a POSIX zone may give a time an offset that input refuses, and a name may be ambiguous.
  if (/timetz/.test(type.name) && /[+-](1[6-9]|[2-9]\d|\d{3})/.test(text)) return;
  if (!/^_?reg/.test(type.name)) assert.equal(type.format(type.parse(text, env), env), text, `text of ${type.name}`);
  if (type.binary)
    assert.equal(type.format(type.binary.read(type.binary.write(value, env), env), env), text, `binary ${type.name}`);
  if (type.order) assert.ok(type.order.compare(value, value) === 0 && type.order.key(value).isWellFormed());
}

async function typesWithSamples(cluster) {
  const client = await cluster.connect();
  await client.rows(USER_TYPES);
  const env = sessionOn(cluster);
  const own = await client.rows("SELECT oid FROM pg_type WHERE typnamespace = 'public'::regnamespace");
  const types = [...builtinTypes().values(), ...own.map(([oid]) => env.catalog.type(Number(oid)))]
    .map((type) => ({ type, texts: validTexts(type, env) }))
    .filter(({ texts }) => texts.length > 0);
  // The scalar types have most of the code.
  return { env, types: [...types, ...types.filter(({ type }) => SAMPLES[type.name])] };
}

function readAndCheck(type, env, read) {
  const { value, code } = attempt(read);
  if (!code) checkWhole(type, value, env);
  return code ? 'refused' : 'accepted';
}

export async function textValues(cluster) {
  const { env, types } = await typesWithSamples(cluster);
  return (random, note) => {
    const { type, texts } = random.pick(types);
    const text = mutateText(random, random.pick(texts), texts);
    note([type.name, text]);
    return readAndCheck(type, env, () => type.parse(text, env));
  };
}

export async function binaryValues(cluster) {
  const { env, types } = await typesWithSamples(cluster);
  const forms = types
    .filter(({ type }) => type.binary)
    .map(({ type, texts }) => ({ type, samples: texts.map((text) => type.binary.write(type.parse(text, env), env)) }));
  return (random, note) => {
    const { type, samples } = random.pick(forms);
    const bytes = mutateBytes(random, random.pick(samples), samples);
    note([type.name, bytes.toString('hex')]);
    return readAndCheck(type, env, () => type.binary.read(bytes, env));
  };
}
