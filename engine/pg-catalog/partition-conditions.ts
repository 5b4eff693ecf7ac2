// A partition's bounds as a condition on its rows, which psql's \d+ shows.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import type { PartitionBound, RangeBound } from '../../catalog/schema/definitions.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import { oid } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { orderOf, type Value } from '../../catalog/types/type.ts';
import { deparse } from '../algebra/deparse.ts';
import { constant } from '../algebra/expression.ts';
import { reads } from './functions.ts';
import { columnNames, expressionText } from './sql-text.ts';

const joined = (word: string, terms: readonly string[]) =>
  terms.length > 1 ? `(${terms.join(` ${word} `)})` : (terms[0] ?? `${word === 'AND'}`);

/** The terms that a row of `parent` must meet to lie within the bound. */
function termsOf(env: Env, parent: Table, bound: PartitionBound): string[] {
  const { keys } = must(parent.partitioning);
  const names = keys.map(({ column, expression }) =>
    expression ? expressionText(env, expression, parent) : columnNames(parent, [column]),
  );
  const literal = (value: Value, i: number) => deparse(env, constant(must(keys[i]).type, value));
  const present = names.map((name) => `(${name} IS NOT NULL)`);

  const among = (values: readonly Value[]) => {
    const known = values.filter((value) => value !== null).map((value) => literal(value, 0));
    const test = known.length > 1 ? `(${names[0]} = ANY (ARRAY[${known.join(', ')}]))` : `(${names[0]} = ${known[0]})`;
    if (!values.includes(null)) return [...present, test];
    return [joined('OR', [`(${names[0]} IS NULL)`, ...(known.length > 0 ? [test] : [])])];
  };

  const between = (from: RangeBound, to: RangeBound) => {
    const valuesOf = (end: RangeBound) =>
      end.flatMap((item, i) => (typeof item === 'string' ? [] : literal(item.value, i)));
    const [low, high] = [valuesOf(from), valuesOf(to)];
    let shared = 0;
    while (shared < low.length && low[shared] === high[shared]) shared++;
    const equal = (values: string[], start: number, end: number) =>
      values.slice(start, end).map((value, i) => `(${names[start + i]} = ${value})`);
    const beyond = (values: string[], op: string, includesLast: boolean) => {
      const ways = values.slice(shared).map((value, n) => {
        const i = shared + n;
        const last = `(${names[i]} ${op}${includesLast && i === values.length - 1 ? '=' : ''} ${value})`;
        return joined('AND', [...equal(values, shared, i), last]);
      });
      return ways.length > 0 ? [joined('OR', ways)] : [];
    };
    return [
      ...equal(low, 0, shared),
      ...beyond(low, '>', from[low.length] !== 'maxvalue'),
      ...beyond(high, '<', to[high.length] === 'maxvalue'),
    ];
  };

  if (bound.kind === 'list') return among(bound.values);
  if (bound.kind === 'range') return [...present, ...between(bound.from, bound.to)];
  if (bound.kind === 'hash')
    return [
      `satisfies_hash_partition('${parent.oid}'::oid, ${bound.modulus}, ${bound.remainder}, ${names.join(', ')})`,
    ];
  const others = partitionsOf(env.catalog, parent.oid).map((each) => must(each.partitionOf).bound);
  const { compare } = orderOf(env.catalog.type(must(keys[0]).type));
  const listed = others.flatMap((other) => (other.kind === 'list' ? other.values : []));
  listed.sort((a, b) => (a === null || b === null ? Number(a === null) - Number(b === null) : compare(a, b)));
  const ranges = others.flatMap((other) =>
    other.kind === 'range' ? joined('AND', between(other.from, other.to)) : [],
  );
  if (listed.length + ranges.length === 0) return [];
  return [`(NOT ${joined('AND', listed.length > 0 ? among(listed) : [...present, joined('OR', ranges)])})`];
}

function conditionsOf(env: Env, { partitionOf }: Table): string[] {
  if (!partitionOf) return [];
  const parent = env.catalog.get(partitionOf.table, 'table');
  return [...conditionsOf(env, parent), ...termsOf(env, parent, partitionOf.bound)];
}

function conditionText(id: number, env: Env): string | null {
  const table = env.catalog.find(id);
  const terms = table?.kind === 'table' ? conditionsOf(env, table) : [];
  return terms.length > 0 ? joined('AND', terms) : null;
}

fn('pg_get_partition_constraintdef', [oid], text, conditionText, reads);
