import type { InferClause, OnConflictClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Index, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import { and, compare, conjunctsOf, type Expr, FALSE, isNull, or, sameExpr } from '../algebra/expression.ts';
import { filter, type PlanOf } from '../algebra/plan.ts';
import { implies } from '../optimizer/index-terms.ts';
import { planOf, type RowRange } from '../views/expand.ts';
import type { WriteTarget } from '../views/updatable.ts';
import { columnsSetBy, updatedRow } from './assignments.ts';
import { allAs, stringsOf, syntaxError } from './ast.ts';
import { bindWhere } from './conditions.ts';
import { bindExpression } from './expression.ts';
import { parseStored } from './parse.ts';
import { rangeOver } from './ranges.ts';
import { anonymousRow } from './rows.ts';
import type { Range, Scope } from './scope.ts';
import { scalarSubquery } from './subquery.ts';

/** The table's own columns over a range's row, which may be named through a view. */
function storedIn(table: Table, { row }: Pick<RowRange, 'row'>): Range {
  return { columns: liveColumns(table).map(({ name, number }) => ({ name, value: must(row[number]) })) };
}

/** An index's keys and predicate, over one row. */
function termsOf(
  outer: Scope,
  table: Table,
  range: RowRange,
  { keys, predicate }: Index,
): { keys: Expr[]; conditions: Expr[] } {
  const bind = (text: string) => bindExpression(outer.seeing([storedIn(table, range)]), parseStored(text));
  return {
    keys: keys.map(({ column, expression }) => (expression ? bind(expression.text) : must(range.row[column]))),
    conditions: predicate ? conjunctsOf(bind(predicate)) : [],
  };
}

/** Whether the index has `key` under the operator class that a conflict target names. */
function hasClass(index: Index, keys: readonly Expr[], key: Expr, name: string | undefined): boolean {
  const isPlain = (operatorClass = '') => !operatorClass.endsWith('_pattern_ops');
  return (
    name === undefined ||
    index.keys.some(
      ({ operatorClass }, i) =>
        sameExpr(keys[i], key) && (operatorClass === name || (isPlain(name) && isPlain(operatorClass))),
    )
  );
}

const noArbiter = () =>
  new SqlError(
    SqlState.invalidColumnReference,
    'there is no unique or exclusion constraint matching the ON CONFLICT specification',
  );

function inferArbiters(outer: Scope, table: Table, target: RowRange, infer: InferClause): Index[] {
  const { conname, indexElems, whereClause, location } = infer;
  if (conname !== undefined) {
    const index = table.indexes.find(({ name, constraint }) => constraint && name === conname);
    if (index) return [index];
    if ([...table.checks, ...table.foreignKeys].some(({ name }) => name === conname))
      throw new SqlError(SqlState.wrongObjectType, 'constraint in ON CONFLICT clause has no associated index');
    throw new SqlError(SqlState.undefinedObject, `constraint "${conname}" for table "${table.name}" does not exist`);
  }
  const scope = outer.seeing([target]).in({ name: 'index expressions', forbidsSubqueries: true });
  const wanted = allAs(indexElems, 'IndexElem').map(({ name, expr, ordering, nulls_ordering }) => {
    if (ordering !== 'SORTBY_DEFAULT' || nulls_ordering !== 'SORTBY_NULLS_DEFAULT')
      throw new SqlError(
        SqlState.invalidColumnReference,
        'ASC/DESC and NULLS FIRST/LAST are not allowed in ON CONFLICT clause',
        { location },
      );
    return expr ? bindExpression(scope, expr) : scope.requireColumn([must(name)], location).value;
  });
  const known = whereClause ? conjunctsOf(bindExpression(scope, whereClause)) : [];
  const within = (all: readonly Expr[]) => (expr: Expr) => all.some((other) => sameExpr(other, expr));
  const found = table.indexes.filter((index) => {
    const { keys, conditions } = termsOf(outer, table, target, index);
    return (
      index.unique &&
      allAs(indexElems, 'IndexElem').every(({ opclass }, i) =>
        hasClass(index, keys, must(wanted[i]), stringsOf(opclass).at(-1)),
      ) &&
      keys.every(within(wanted)) &&
      wanted.every(within(keys)) &&
      conditions.every((term) => implies(outer.binder.catalog, known, term))
    );
  });
  if (found.length > 0) return found;
  throw noArbiter();
}

/** A subquery for the stored row that has the same key as `proposed`. */
function rivalOf(scope: Scope, table: Table, index: Index, proposed: RowRange): Expr {
  const stored = { ...rangeOver(scope.binder, table), relation: table };
  const { keys, conditions } = termsOf(scope, table, stored, index);
  const equalities = termsOf(scope, table, proposed, index).keys.map((value, i) => {
    const equal = compare('=', must(keys[i]), value);
    return index.nullsNotDistinct ? or([equal, and(equal.args.map(isNull))]) : equal;
  });
  const value = anonymousRow(stored.row);
  const column = scope.binder.newColumn(value);
  const input = filter(planOf(scope.binder, stored), [...conditions, ...equalities]);
  return scalarSubquery({ kind: 'project', input, columns: [{ column, value }] }, column);
}

/** `target` is the row as it is stored, under the statement's name for the table. */
export function bindOnConflict(
  outer: Scope,
  written: WriteTarget,
  target: RowRange,
  node: OnConflictClause,
): Pick<PlanOf<'modify'>, 'conflict' | 'cases' | 'sets'> {
  const table = written.relation;
  const { action, infer, targetList, whereClause, location } = node;
  const updates = action === 'ONCONFLICT_UPDATE';
  if (updates && !infer)
    throw syntaxError('ON CONFLICT DO UPDATE requires inference specification or constraint name', location);
  // A view whose trigger does the writing has no key, and so never a conflict.
  if (table.kind === 'view' && infer) throw noArbiter();
  if (table.kind === 'view') return {};
  if (table.kind !== 'table') throw unsupported('ON CONFLICT on an attached table');
  const excluded = written.open('excluded').range;
  const scope = outer.seeing([target, { ...excluded, hidden: undefined }]);
  const update = updates && {
    action: 'update' as const,
    values: updatedRow(scope, written, targetList, target.row),
    when: and(bindWhere(scope, whereClause)),
  };
  const indexes = infer
    ? inferArbiters(outer, table, target, infer)
    : table.indexes.filter(({ unique, excludes }) => unique || excludes);
  if (updates && indexes.some(({ excludes }) => excludes))
    throw new SqlError(SqlState.wrongObjectType, 'ON CONFLICT DO UPDATE not supported with exclusion constraints');
  if (indexes.some(({ constraint }) => constraint && 'deferrable' in constraint && constraint.deferrable))
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      'ON CONFLICT does not support deferrable unique constraints as arbiters',
    );
  const arbiters = indexes.map((index) => ({
    index: index.oid,
    rival: index.excludes ? FALSE : rivalOf(outer, table, index, excluded),
  }));
  const conflict = { excluded: excluded.row, arbiters };
  return update ? { conflict, sets: columnsSetBy(written, targetList), cases: [update] } : { conflict, cases: [] };
}
