// Calls each built-in function, operator and cast on sample values, and expects what PostgreSQL answers.
// CALLS sets the calls for each (3), and SEED picks them.
import { createHash } from 'node:crypto';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import '../catalog/index.ts';
import { builtinCasts } from '../catalog/functions/cast.ts';
import { builtinFunctions } from '../catalog/functions/function.ts';
import { builtinTypes } from '../catalog/types/type.ts';
import { MEANINGFUL_TEXT, SAMPLES } from './support/samples.mjs';
import { hasPostgres, startPostgres, startServer } from './support/servers.mjs';

const numRuns = Number(process.env.CALLS ?? 3);
/** Each subject has a seed of its own, so that a new function leaves the others' calls as they were. */
function sample(subject, arbitrary) {
  const seed = createHash('md5').update(`${process.env.SEED} ${subject}`).digest().readInt32BE();
  return [...new Set(fc.sample(fc.noBias(arbitrary), { numRuns, seed }))];
}

/** These depend on the server, the moment or chance. */
const INCOMPARABLE =
  /^(version|current_|session_|localtime|now|.*_timestamp$(?<!(to|make)_timestamp)|gen_random|generate_)/;
/** A huge count would make these build a huge string. */
const REPEATS = /^(repeat|[lr]pad|round|trunc|format)$/;

const RANGES = [
  { anyrange: 'int4range', anymultirange: 'int4multirange', anyelement: 'int4' },
  { anyrange: 'numrange', anymultirange: 'nummultirange', anyelement: 'numeric' },
];

const literal = (type, samples = SAMPLES[type]) =>
  fc.constantFrom(...samples).map((text) => `'${text.replaceAll("'", "''")}'::"${type}"`);

function callsOf({ name, kind, args, variadic }, actual) {
  const declared = (variadic ? [...args, args.at(-1)] : args).map((oid) => builtinTypes().get(oid)?.name);
  const types = declared.map((type) => actual[type] ?? (type === 'any' ? actual.anyelement : type));
  if (!types.every((type) => SAMPLES[type])) return [];
  const special = MEANINGFUL_TEXT.find(([pattern]) => pattern.test(name))?.[1](types) ?? [];
  const samplesAt = (type, i) =>
    type === 'text' || type === 'name'
      ? special[i]
      : type === 'int4' && REPEATS.test(name)
        ? SAMPLES.int4.slice(0, -2)
        : undefined;
  return sample(
    `${name} ${types}`,
    fc
      .tuple(...types.map((type, i) => literal(type, samplesAt(type, i))))
      .map((values) =>
        kind === 'operator' ? values.toSpliced(-1, 0, name).join(' ') : `pg_catalog."${name}"(${values.join(', ')})`,
      ),
  );
}

/** `names` are those that PostgreSQL has, which leaves out Skerry's own helpers. */
function allCalls(names) {
  const isOfRanges = ({ args }) => args.some((oid) => /^any.*range/.test(builtinTypes().get(oid)?.name));
  const functions = [...builtinFunctions().values()].filter(
    ({ kind, schema, name, window }) =>
      names.has(name) && kind !== 'aggregate' && schema === 'pg_catalog' && !window && !INCOMPARABLE.test(name),
  );
  const casts = [...builtinCasts()].map(({ source, target }) =>
    [source, target].map((oid) => builtinTypes().get(oid).name),
  );
  return [
    ...Object.keys(SAMPLES).flatMap((type) => sample(type, literal(type))),
    ...functions.flatMap((each) =>
      RANGES.slice(0, isOfRanges(each) ? 2 : 1).flatMap((actual) => callsOf(each, actual)),
    ),
    ...casts.flatMap(([source, target]) =>
      SAMPLES[source] && SAMPLES[target]
        ? sample(target, literal(source)).map((value) => `(${value})::"${target}"`)
        : [],
    ),
  ];
}

/** The differences that docs/types.md lists, and calls that get an internal error from PostgreSQL. */
const KNOWN = [
  /"age".*infinity/,
  /"make_interval".*2147483647|"make_interval".*-2147483648/,
  /'-98765.4321'::"float8".*"interval"|"interval".*'-98765.4321'/,
  /"to_char".*'(NaN|-?Infinity)'::"numeric".*rn'/i,
  /'timezone.*infinity/,
  /"numeric_send".*Infinity/,
  /_to_tsvector".*'\[[^']*[[{]/,
];

/** Maths libraries differ in the last bit. */
const INEXACT = /"(a?(sin|cos|tan|cot)[dh2]*|d?exp|ln|d?log\d*|d?pow(er)?|d?cbrt)"|\^|\|\|\//;

async function outcome(client, call) {
  try {
    const { rows, fields } = await client.query({ text: `SELECT ${call}`, rowMode: 'array' });
    const type = fields[0].dataTypeID;
    return `${type} ${JSON.stringify(type === 701 && INEXACT.test(call) ? Number(rows[0][0]).toPrecision(13) : rows)}`;
  } catch (error) {
    return `ERROR ${error.code}`;
  }
}

describe.runIf(hasPostgres())('built-in functions', () => {
  let servers;
  beforeAll(async () => {
    servers = await Promise.all([startPostgres(), startServer()]);
  });
  afterAll(() => Promise.all(servers.map((server) => server.remove())));

  test.each([
    ["SET TimeZone = 'UTC'", () => true],
    [
      "SET TimeZone = 'America/Los_Angeles'; SET DateStyle = 'Postgres, DMY'; SET IntervalStyle = sql_standard",
      (call) => /time|date|interval/.test(call),
    ],
  ])(
    'answer as PostgreSQL does after %s',
    async (settings, isAffected) => {
      const clients = await Promise.all(servers.map((server) => server.connect()));
      await Promise.all(clients.map((client) => client.query(settings)));
      const { rows } = await clients[0].query('SELECT proname FROM pg_proc UNION SELECT oprname FROM pg_operator');
      const names = new Set(rows.map(({ proname }) => proname));
      const differences = [];
      for (const call of allCalls(names).filter(
        (each) => isAffected(each) && !KNOWN.some((known) => known.test(each)),
      )) {
        const [expected, got] = await Promise.all(clients.map((client) => outcome(client, call)));
        // Where two arguments are bad, either may be the one that is reported.
        const bothRefuse =
          /^ERROR (22|0A)/.test(expected) && /^ERROR (22|0A)/.test(got) && /regexp_|make_|'-?infinity/.test(call);
        if (expected !== got && !bothRefuse)
          differences.push(`${call} gives ${got.slice(0, 120)}, not ${expected.slice(0, 120)}`);
      }
      await Promise.all(clients.map((client) => client.end()));
      expect(differences.join('\n')).toBe('');
    },
    600_000,
  );
});
