import type { Column } from '../../catalog/schema/objects.ts';
import { SOURCE_DEFAULT } from '../../storage/sources/types.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import type { Binder } from './binder.ts';
import { coerceToColumn } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { parseStored } from './parse.ts';
import { Scope } from './scope.ts';

/** NULL for a generated column, whose value is computed as its row is written. */
export function defaultOf(binder: Binder, column: Column): Expr {
  if ('remoteName' in column) return constant(column.type, SOURCE_DEFAULT);
  if (column.dropped || column.generated) return constant(column.type, null);
  const domain = binder.catalog.objects.get(column.type);
  const text =
    column.default ??
    (column.identity && `pg_catalog.nextval('${column.identity.sequence}'::regclass)`) ??
    (domain?.kind === 'domain' ? (domain.default ?? 'NULL') : undefined);
  if (text === undefined) return constant(column.type, null);
  const { observer } = binder;
  binder.observer = undefined;
  const value = coerceToColumn(binder, bindExpression(new Scope(binder), parseStored(text)), column);
  binder.observer = observer;
  return value;
}
