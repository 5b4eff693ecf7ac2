import type { RangeTableSample } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { IN_SAMPLE } from '../../catalog/functions/sampling.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { float4, float8 } from '../../catalog/types/float.ts';
import { FALSE } from '../algebra/expression.ts';
import { filter } from '../algebra/plan.ts';
import { stringsOf } from './ast.ts';
import { coerceArgument } from './coerce.ts';
import { bindExpression } from './expression.ts';
import type { BoundFrom } from './from.ts';
import { form } from './rows.ts';
import type { Scope } from './scope.ts';
import { bindTemplate } from './template.ts';

/** What each method keeps or drops as one. SYSTEM takes rows that were inserted together, as a page of them would be. */
const UNITS: Readonly<Record<string, string>> = { bernoulli: 'id', system: 'id / 64' };

export function bindSample(
  outer: Scope,
  { method, args = [], repeatable, location }: RangeTableSample,
  { plan, ranges }: BoundFrom,
): BoundFrom {
  const { binder } = outer;
  const { relation, row } = must(ranges[0]);
  if (relation?.kind !== 'table')
    throw unsupported('TABLESAMPLE of anything but a table or a materialized view', location);
  const name = must(stringsOf(method).at(-1));
  if (!Object.hasOwn(UNITS, name))
    throw new SqlError(SqlState.undefinedObject, `tablesample method ${name} does not exist`, { location });
  if (args.length !== 1)
    throw new SqlError(
      SqlState.invalidTablesampleArgument,
      `tablesample method ${name} requires 1 argument, not ${args.length}`,
      { location },
    );
  const scope = outer.in({ name: 'functions in FROM' });
  const percent = coerceArgument(binder, bindExpression(scope, must(args[0])), float4.oid, 'TABLESAMPLE');
  const seed = repeatable ? coerceArgument(binder, bindExpression(scope, repeatable), float8.oid, 'REPEATABLE') : FALSE;
  const unit = bindTemplate(binder, must(UNITS[name]), { id: must(row?.[0]) });
  return { plan: filter(plan, [form(IN_SAMPLE, { type: bool.oid }, [unit, percent, seed])]), ranges };
}
