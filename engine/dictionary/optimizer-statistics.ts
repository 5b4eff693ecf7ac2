// What ANALYZE found. It shows values, so only to those who may read the column.

import type { Env } from '../../catalog/env.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { liveColumns } from '../../catalog/schema/objects.ts';
import { fragmentNumber } from '../../catalog/schema/placement.ts';
import { isUnderPolicies } from '../../catalog/schema/policies.ts';
import { hasPrivilege } from '../../catalog/schema/privileges.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import type { Datum } from '../../catalog/types/type.ts';
import type { Statement } from '../session/statement.ts';
import { Statistics } from '../statistics/statistics.ts';
import { inThisDatabase, namesOf } from './dsdl.ts';

const EPOCH_MS = Date.UTC(2000, 0, 1);
export const timestampAt = (wallMs: number): number => Math.round((wallMs - EPOCH_MS) * 1000);
const names = { schema_name: text, table_name: text };
const statisticsOf = (env: Env) => (env as Statement).node.service(Statistics);

/** Those that the reader may select. */
export function* analyzedColumns(env: Env) {
  for (const table of inThisDatabase(env, env.catalog.all('table'))) {
    const all = isUnderPolicies(env, table) ? undefined : statisticsOf(env).of(table.oid);
    for (const column of liveColumns(table)) {
      const own = all?.columns[column.number];
      if (!all || own?.type !== column.type || !hasPrivilege(env, table, 'SELECT', column)) continue;
      const shown = (value: Datum) => env.catalog.type(column.type).format(value, env);
      yield { table, column, all, own, shown, identity: { ...namesOf(env, table), column_name: column.name } };
    }
  }
}

defineSystemTable({
  schema: 'skerry',
  name: 'column_statistics',
  columns: {
    ...names,
    column_name: text,
    null_fraction: float8,
    distinct_values: int8,
    average_bytes: int4,
    common_values: arrayType(text),
    common_fractions: arrayType(float8),
    histogram: arrayType(text),
    sampled_rows: int8,
    analyzed_at: timestamptz,
  },
  rows: (env) =>
    [...analyzedColumns(env)].map(({ identity, all, own, shown }) => ({
      ...identity,
      null_fraction: own.nullFraction,
      distinct_values: Math.round(own.distinct),
      average_bytes: own.bytes,
      common_values: arrayOf(own.common.map(([value]) => shown(value))),
      common_fractions: arrayOf(own.common.map(([, share]) => share)),
      histogram: arrayOf(own.histogram.map(shown)),
      sampled_rows: all.sampled,
      analyzed_at: timestampAt(all.analyzedAt),
    })),
});

defineSystemTable({
  schema: 'skerry',
  name: 'fragment_statistics',
  columns: { ...names, fragment: int4, column_name: text, row_count: int8, low: text, high: text },
  rows: (env) =>
    [...analyzedColumns(env)].flatMap(({ identity, table, column, all, shown }) =>
      table.placement.fragments.flatMap((fragment) => {
        const found = all.fragments[fragment.id];
        const [low, high] = found?.ranges[column.number]?.map(shown) ?? [];
        return found ? { ...identity, fragment: fragmentNumber(fragment), row_count: found.rows, low, high } : [];
      }),
    ),
});
