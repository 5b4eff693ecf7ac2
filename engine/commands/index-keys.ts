// The keys of an index, an exclusion constraint or a partitioned table, as they are written.

import type { IndexElem } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { distinctDependencies } from '../../catalog/schema/dependencies.ts';
import { columnAt, type IndexKey, type Table } from '../../catalog/schema/objects.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { orText } from '../sql/coerce.ts';
import { collationNamed } from '../sql/collation.ts';
import { columnNameOf } from '../sql/column-names.ts';
import { bindCondition } from '../sql/conditions.ts';
import { bindExpression } from '../sql/expression.ts';
import { directionOf } from '../sql/order.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { requireImmutable, storedForm } from './expressions.ts';
import { requireColumn } from './object-kinds.ts';

/** A column, or an expression whose dependencies are added to `used`. `what` names it in errors. */
export function keyOver(
  statement: Statement,
  table: Table,
  { name, expr }: Pick<IndexElem, 'name' | 'expr'>,
  what: string,
  used: Dependency[],
): Pick<IndexKey, 'column' | 'expression'> {
  if (name === 'ctid' || name === 'tableoid') throw unsupported('an index on a system column');
  if (!expr) return { column: requireColumn(table, must(name)).number };
  const binder = new Binder(statement);
  const { scope, row } = scopeOverRow(binder, table, what);
  const value = orText(binder, bindExpression(scope, expr));
  if (value.kind === 'column') return { column: row.findIndex(({ id }) => id === value.id) };
  requireImmutable(statement.catalog, value, `functions in ${what} must be marked IMMUTABLE`);
  const { text, dependsOn } = storedForm(statement, value, table.oid, row);
  used.push(...dependsOn);
  return { column: -1, expression: { text, type: value.type, name: columnNameOf(expr).replace('?column?', 'expr') } };
}

export function termsOf(statement: Statement, table: Table, elements: readonly IndexElem[], where: Ast | undefined) {
  const used: Dependency[] = [];
  const keys = elements.map((element) => ({
    ...keyOver(statement, table, element, 'index expression', used),
    ...directionOf({ sortby_dir: element.ordering, sortby_nulls: element.nulls_ordering }),
    operatorClass: stringsOf(element.opclass).at(-1),
  }));
  for (const [i, { column, expression }] of keys.entries()) {
    const type = statement.catalog.type((expression ?? columnAt(table, column)).type);
    const collname = elements[i]?.collation;
    if (collname) collationNamed(statement, type.oid, { collname });
    if (type.category === 'P')
      throw new SqlError(
        SqlState.invalidTableDefinition,
        `column "${expression?.name}" has pseudo-type ${type.displayName}`,
      );
  }
  let predicate: string | undefined;
  if (where) {
    const { scope, row } = scopeOverRow(new Binder(statement), table, 'index predicate');
    const condition = bindCondition(scope, where, 'WHERE');
    requireImmutable(statement.catalog, condition, 'functions in index predicate must be marked IMMUTABLE');
    const { text, dependsOn } = storedForm(statement, condition, table.oid, row);
    predicate = text;
    used.push(...dependsOn);
  }
  return { keys, predicate, dependsOn: distinctDependencies(used) };
}
