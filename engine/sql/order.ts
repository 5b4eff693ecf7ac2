// ORDER BY and LIMIT, and the way that ORDER BY and GROUP BY refer to the select list.

import type { SelectStmt, SortBy } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { RANK } from '../../catalog/functions/windows.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { orderOf } from '../../catalog/types/type.ts';
import { type ColumnRef, constant, type Expr, sameExpr, someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { filter, passThrough, type SortKey } from '../algebra/plan.ts';
import { idsOf, outputOf, readsAny } from '../algebra/walk.ts';
import type { OrderKey } from '../algebra/window.ts';
import { DEFAULT_FRAME, type WindowSpec } from '../algebra/window.ts';
import { type Ast, allAs, as, locationOf, stringsOf, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { coerceArgument, orText } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { type NamedColumn, onlyNamed, type Scope } from './scope.ts';
import { bindTemplate } from './template.ts';

export function directionOf({ sortby_dir, sortby_nulls, useOp, location }: SortBy): {
  descending: boolean;
  nullsFirst: boolean;
} {
  // The pattern and image operators sort as the plain ones do.
  const operator = stringsOf(useOp)
    .at(-1)
    ?.replace(/^[~*]([<>])~?$/, '$1');
  if (operator !== undefined && operator !== '<' && operator !== '>')
    throw new SqlError(SqlState.wrongObjectType, `operator ${operator} is not a valid ordering operator`, { location });
  const descending = sortby_dir === 'SORTBY_DESC' || operator === '>';
  return {
    descending,
    nullsFirst: sortby_nulls === 'SORTBY_NULLS_DEFAULT' ? descending : sortby_nulls === 'SORTBY_NULLS_FIRST',
  };
}

/** Binding a subquery twice gives it different columns, so one that repeats the select list is matched as written. */
function sameSubquery(node: Ast, targets: readonly NamedColumn[]): Expr | undefined {
  const spelling = (tree: Ast | undefined) =>
    JSON.stringify(tree, (key, part) =>
      /location|list_(start|end)$/.test(key) ? undefined : typeof part === 'bigint' ? String(part) : part,
    );
  return targets.find(
    ({ value, written }) => someExpr(value, ({ kind }) => kind === 'subquery') && spelling(written) === spelling(node),
  )?.value;
}

/** A position or name in the select list, or else an expression. GROUP BY prefers an input column of that name. */
export function bindListItem(scope: Scope, node: Ast, targets: readonly NamedColumn[]): Expr {
  const { binder, clause } = scope;
  const location = locationOf(node);
  const literal = as(node, 'A_Const');
  let value: Expr | undefined;
  if (literal) {
    if (!literal.ival) throw syntaxError(`non-integer constant in ${clause.name}`, location);
    const position = literal.ival.ival ?? 0;
    value = targets[position - 1]?.value;
    if (!value)
      throw new SqlError(SqlState.invalidColumnReference, `${clause.name} position ${position} is not in select list`, {
        location,
      });
  }
  const fields = as(node, 'ColumnRef')?.fields;
  const [name] = fields?.length === 1 ? stringsOf(fields) : [];
  if (name !== undefined && !(clause.name === 'GROUP BY' && onlyNamed(scope.visibleColumns, name, location))) {
    const [first, ...rest] = targets.filter((target) => target.name === name);
    if (rest.some((other) => !sameExpr(other.value, first?.value))) {
      throw new SqlError(SqlState.ambiguousColumn, `${clause.name} "${name}" is ambiguous`, { location });
    }
    value = first?.value;
  }
  const typed = orText(binder, value ?? sameSubquery(node, targets) ?? bindExpression(scope, node));
  orderOf(binder.catalog.type(typed.type), clause.name === 'ORDER BY' ? 'ordering' : 'equality');
  return typed;
}

export const COMPUTES_ANYTHING = { allowsAggregates: true, allowsSets: true, allowsWindows: true };

export function bindOrderBy(scope: Scope, nodes: readonly Ast[] | undefined, targets: readonly NamedColumn[]) {
  const inner = scope.in({ name: 'ORDER BY', ...COMPUTES_ANYTHING });
  return allAs(nodes, 'SortBy').map((key) => ({
    value: bindListItem(inner, must(key.node), targets),
    ...directionOf(key),
  }));
}

/** Keeps the input's columns, and adds one for each key that is not among them. */
export function sortedBy(binder: Binder, input: Plan, order: readonly OrderKey[]): { plan: Plan; keys: SortKey[] } {
  if (order.length === 0) return { plan: input, keys: [] };
  const output = outputOf(input);
  const [present, columns] = [idsOf(output), output.map(passThrough)];
  const keys = order.map(({ value, descending, nullsFirst }) => {
    const column = value.kind === 'column' && present.has(value.id) ? value : binder.newColumn(value);
    if (column !== value) columns.push({ column, value });
    return { column, descending, nullsFirst };
  });
  return {
    plan: { kind: 'sort', input: columns.length > output.length ? { kind: 'project', input, columns } : input, keys },
    keys,
  };
}

/** `keys` are what the input is sorted by, for WITH TIES. */
export function bindLimit(
  scope: Scope,
  input: Plan,
  { limitCount, limitOffset, limitOption }: SelectStmt,
  keys: readonly SortKey[],
): Plan {
  const bind = (node: Ast, name: string) => {
    const location = locationOf(node);
    const value = coerceArgument(
      scope.binder,
      bindExpression(scope.in({ name, liftsLiterals: 'varying' }), node),
      int8.oid,
      name,
      location,
    );
    if (readsAny(value, scope.level.columns))
      throw new SqlError(SqlState.invalidColumnReference, `argument of ${name} must not contain variables`, {
        location,
      });
    return value;
  };
  if (!limitCount && !limitOffset) return input;
  const count = limitCount && bind(limitCount, 'LIMIT');
  const offset = limitOffset && bind(limitOffset, 'OFFSET');
  if (limitOption !== 'LIMIT_OPTION_WITH_TIES' || !count) return { kind: 'limit', input, count, offset };
  if (as(limitCount, 'A_Const')?.isnull)
    throw new SqlError(
      SqlState.invalidRowCountInLimitClause,
      'row count cannot be null in FETCH FIRST ... WITH TIES clause',
    );
  const { binder } = scope;
  const { plan, number } = numbered(binder, input, RANK, {
    order: keys.map(({ column, ...direction }) => ({ value: column, ...direction })),
  });
  const values = { rank: number, count, skipped: offset ?? constant(int8.oid, 0) };
  const tied = filter(plan, [bindTemplate(binder, 'count IS NULL OR rank - coalesce(skipped, 0) <= count', values)]);
  // The limit is left only a count that gives no rows, or that is an error.
  return {
    kind: 'limit',
    input: tied,
    offset,
    count: bindTemplate(binder, 'CASE WHEN count <= 0 THEN count END', values),
  };
}

/** Numbers rows that are already in order, for DISTINCT ON and WITH TIES. */
export function numbered(
  binder: Binder,
  input: Plan,
  fn: string,
  spec: Partial<WindowSpec>,
): { plan: Plan; number: ColumnRef } {
  const number = binder.newColumn({ type: int8.oid }, 'number');
  const calls = [{ column: number, fn, args: [] }];
  return { plan: { kind: 'window', input, partition: [], order: [], frame: DEFAULT_FRAME, ...spec, calls }, number };
}
