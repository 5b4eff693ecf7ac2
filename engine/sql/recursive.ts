// WITH RECURSIVE, and its SEARCH and CYCLE clauses.
import type { CommonTableExpr, SelectStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { orderOf } from '../../catalog/types/type.ts';
import type { Expr } from '../algebra/expression.ts';
import { filter, type Plan } from '../algebra/plan.ts';
import { type Ast, as, stringsOf, syntaxError } from './ast.ts';
import { unify } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { type NamedRows, scanOfKept, withColumnNames } from './named-rows.ts';
import { bindSelect } from './query.ts';
import { referencesTo } from './recursion-rules.ts';
import { anonymousRow } from './rows.ts';
import type { Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';
import { bindTemplate } from './template.ts';

const invalidRecursion = (message: string, location?: number) =>
  new SqlError(SqlState.invalidRecursion, message, { location });

export function recursiveUnionOf({ ctename: name = '', ctequery, location }: CommonTableExpr): SelectStmt {
  const select = as(ctequery, 'SelectStmt');
  if (!select) throw invalidRecursion(`recursive query "${name}" must not contain data-modifying statements`, location);
  if (select.op !== 'SETOP_UNION')
    throw invalidRecursion(
      `recursive query "${name}" does not have the form non-recursive-term UNION [ALL] recursive-term`,
      location,
    );
  const references = [
    ...referencesTo(name, select.larg, 'its non-recursive term'),
    ...referencesTo(name, select.rarg),
    ...referencesTo(name, select.withClause, 'a subquery'),
  ];
  for (const [i, { range, within }] of references.entries()) {
    if (within || i > 0)
      throw invalidRecursion(
        `recursive reference to query "${name}" must not appear ${within ? `within ${within}` : 'more than once'}`,
        range.location,
      );
  }
  if (
    select.sortClause ||
    select.limitCount ||
    select.limitOffset ||
    select.lockingClause ||
    select.rarg?.lockingClause
  )
    throw unsupported('ORDER BY, LIMIT, OFFSET or FOR UPDATE in a recursive query', location);
  return select;
}

/** A column that SEARCH or CYCLE adds. `previous` has the added columns of the row that this one came from. */
interface AddedColumn {
  readonly name: string;
  value(row: readonly Expr[], previous?: ReadonlyMap<string, Expr>): Expr;
  /** Whether the recursion goes on from a row that has this value. */
  continues?(value: Expr): Expr;
}

function addedColumns(
  scope: Scope,
  { search_clause: search, cycle_clause: cycle, location }: CommonTableExpr,
  names: readonly string[],
): AddedColumn[] {
  const { binder } = scope;
  const picker = (list: readonly Ast[] | undefined, kind: string) => {
    const positions = stringsOf(list).map((name, i, all) => {
      if (!names.includes(name)) throw syntaxError(`${kind} column "${name}" not in WITH query column list`, location);
      if (all.indexOf(name) < i)
        throw new SqlError(SqlState.duplicateColumn, `${kind} column "${name}" specified more than once`, { location });
      return names.indexOf(name);
    });
    return (row: readonly Expr[]) => positions.map((position) => must(row[position]));
  };
  const path = (name: string, pick: (row: readonly Expr[]) => Expr[]): AddedColumn => ({
    name,
    value(row, previous) {
      const [step, before] = [anonymousRow(pick(row)), previous?.get(name)];
      return before
        ? bindTemplate(binder, 'before || step', { before, step })
        : bindTemplate(binder, 'ARRAY[step]', { step });
    },
  });
  const added: AddedColumn[] = [];
  if (search) {
    const [name, pick] = [must(search.search_seq_column), picker(search.search_col_list, 'search')];
    const byDepth: AddedColumn = {
      name,
      value(row, previous) {
        const before = previous?.get(name);
        return anonymousRow([
          before ? bindTemplate(binder, '(before).f1 + 1', { before }) : bindTemplate(binder, '0::int8', {}),
          ...pick(row),
        ]);
      },
    };
    added.push(search.search_breadth_first ? byDepth : path(name, pick));
  }
  if (cycle) {
    const [pathName, pick] = [must(cycle.cycle_path_column), picker(cycle.cycle_col_list, 'cycle')];
    const marks = [cycle.cycle_mark_value, cycle.cycle_mark_default].map((node) => bindExpression(scope, must(node)));
    const [looped, open] = unify(binder, marks, 'CYCLE', location).args as [Expr, Expr];
    const mark: AddedColumn = {
      name: must(cycle.cycle_mark_column),
      value(row, previous) {
        const before = previous?.get(pathName);
        return before
          ? bindTemplate(binder, 'CASE WHEN step = ANY (before) THEN looped ELSE open END', {
              step: anonymousRow(pick(row)),
              before,
              looped,
              open,
            })
          : open;
      },
      continues: (value) => bindTemplate(binder, 'mark <> looped', { mark: value, looped }),
    };
    added.push(mark, path(pathName, pick));
  }
  const taken = added.find(
    ({ name }, i) => names.includes(name) || added.findIndex((other) => other.name === name) < i,
  );
  if (taken) throw syntaxError(`column name "${taken.name}" is already used in the WITH query`, location);
  return added;
}

/** The recursive term, made to return also the added columns of the row that it read. */
function returningAdded(name: string, { larg, rarg }: SelectStmt, added: readonly AddedColumn[]): SelectStmt {
  const term = must(rarg);
  if (added.length === 0) return term;
  if (larg?.op !== 'SETOP_NONE')
    throw unsupported('a SEARCH or CYCLE clause with a set operation on the left of the UNION');
  if (term.op !== 'SETOP_NONE')
    throw syntaxError('with a SEARCH or CYCLE clause, the right side of the UNION must be a SELECT');
  const atTop = (item: Ast | undefined): Ast[] =>
    item && 'JoinExpr' in item
      ? [item.JoinExpr.larg, item.JoinExpr.rarg].flatMap(atTop)
      : item && 'RangeVar' in item
        ? [item]
        : [];
  const [reference] = referencesTo(name, term.fromClause?.flatMap(atTop)).filter(
    ({ range }) => referencesTo(name, term)[0]?.range === range,
  );
  if (!reference)
    throw unsupported(
      `with a SEARCH or CYCLE clause, a recursive reference to "${name}" below the top level of the right-hand SELECT`,
    );
  const alias = reference.range.alias?.aliasname ?? name;
  const targets = added.map(
    (column): Ast => ({
      ResTarget: { val: { ColumnRef: { fields: [alias, column.name].map((sval) => ({ String: { sval } })) } } },
    }),
  );
  return { ...term, targetList: [...(term.targetList ?? []), ...targets] };
}

export function bindRecursiveTerms(scope: Scope, node: CommonTableExpr, select: SelectStmt): BoundQuery {
  const { binder } = scope;
  const name = must(node.ctename);
  const id = binder.newId();
  const term = (input: Plan, values: readonly Expr[]) => {
    const assignments = values.map((value) => ({ column: binder.newColumn(value), value }));
    return {
      plan: { kind: 'project', input, columns: assignments } satisfies Plan,
      columns: assignments.map(({ column }) => column),
    };
  };

  const first = withColumnNames(node, bindSelect(scope.nested(), must(select.larg)));
  const firstRow = first.columns.map(({ column }) => column);
  const added = addedColumns(
    scope,
    node,
    first.columns.map(({ name }) => name),
  );
  const initial = term(first.plan, [...firstRow, ...added.map((column) => column.value(firstRow))]);
  const columns = [...first.columns, ...added].map(({ name }, i) => ({
    name,
    column: binder.newColumn(must(initial.columns[i]), name),
  }));

  const readWorkingTable: NamedRows = () => {
    const scan = scanOfKept(scope, id, name, { columns });
    const hidden = scan.columns.slice(firstRow.length).map(({ name, column }) => ({ name, value: column }));
    return { plan: scan.plan, columns: scan.columns.slice(0, firstRow.length), hidden };
  };
  const inner = scope.naming((wanted) => (wanted === name ? readWorkingTable : undefined)).nested();
  const next = bindSelect(inner, returningAdded(name, select, added), true);
  if (
    inner.level.aggregates.length > 0 &&
    referencesTo(
      name,
      select.rarg?.fromClause?.filter((item) => !('RangeSubselect' in item)),
    ).length > 0
  )
    throw invalidRecursion("aggregate functions are not allowed in a recursive query's recursive term", node.location);
  if (next.columns.length !== columns.length)
    throw syntaxError('each UNION query must have the same number of columns');
  const nextRow = firstRow.map((wanted, i) => {
    const value = must(next.columns[i]).untyped ?? must(next.columns[i]).column;
    const overall = unify(binder, [wanted, value], 'UNION');
    if (overall.type === wanted.type && overall.typmod === wanted.typmod) return must(overall.args[1]);
    const message = `recursive query "${name}" column ${i + 1} has type ${binder.typeName(wanted)} in non-recursive term but type ${binder.typeName(overall)} overall`;
    throw new SqlError(SqlState.datatypeMismatch, message, {
      hint: 'Cast the output of the non-recursive term to the correct type.',
    });
  });
  const previous = new Map(added.map((column, i) => [column.name, must(next.columns[firstRow.length + i]).column]));
  const conditions = added.flatMap((column) => column.continues?.(must(previous.get(column.name))) ?? []);
  const step = term(filter(next.plan, conditions), [
    ...nextRow,
    ...added.map((column) => column.value(nextRow, previous)),
  ]);

  const distinct = !select.all;
  if (distinct) for (const { column } of columns) orderOf(binder.catalog.type(column.type), 'equality');
  return {
    plan: { kind: 'recursive', id, distinct, columns: columns.map(({ column }) => column), inputs: [initial, step] },
    columns,
  };
}
