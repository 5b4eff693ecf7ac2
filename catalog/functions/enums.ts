import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { usableLabel } from '../schema/user-types.ts';
import { arrayOf } from '../types/array.ts';
import { anyarray, anyenum } from '../types/pseudo.ts';
import type { SqlType, Value } from '../types/type.ts';
import { type Body, defineComparisons, defineFunction } from './function.ts';

/** These go by their argument's type, so NULL serves. `pick` gets the values in order, and then the arguments. */
function overLabels(
  name: string,
  count: number,
  returns: SqlType,
  pick: (values: number[], ...args: (number | null)[]) => number[],
  single = false,
) {
  defineFunction({
    kind: 'function',
    name,
    args: Array(count).fill(anyenum.oid),
    returns: returns.oid,
    strict: false,
    volatility: 'stable',
    implement: ({ args: [type] }) =>
      ((...args: unknown[]): Value => {
        const { catalog } = args.pop() as Env;
        const { labels, name: typeName } = catalog.get(must(type).oid, 'enum');
        const picked = new Set(
          pick(
            labels.map(({ order }) => order),
            ...(args as (number | null)[]),
          ),
        );
        const values = labels
          .filter(({ order }) => picked.has(order))
          .map((label) => usableLabel(catalog, typeName, label));
        if (!single) return arrayOf(values);
        if (values[0] !== undefined) return values[0];
        throw new SqlError(SqlState.objectNotInPrerequisiteState, `enum ${typeName} contains no values`);
      }) as Body,
  });
}

defineComparisons(anyenum);

overLabels('enum_first', 1, anyenum, (values) => values.slice(0, 1), true);
overLabels('enum_last', 1, anyenum, (values) => values.slice(-1), true);
overLabels('enum_range', 1, anyarray, (values) => values);
overLabels('enum_range', 2, anyarray, (values, low, high) =>
  values.filter((value) => value >= (low ?? -Infinity) && value <= (high ?? Infinity)),
);
