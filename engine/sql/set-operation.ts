// UNION, INTERSECT, EXCEPT and VALUES, which all bring several rows' columns to common types.

import type { SelectStmt } from 'libpg-query';
import { must } from '../../catalog/errors.ts';
import { orderOf } from '../../catalog/types/type.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { passThrough } from '../algebra/plan.ts';
import { type Ast, itemsOf, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { unify } from './coerce.ts';
import { bindSelect } from './query.ts';
import type { Scope } from './scope.ts';
import { type BoundQuery, bindExpanded, checkWidth } from './targets.ts';

export function evenRows<T>(rows: readonly T[][]): readonly T[][] {
  if (rows.some((row) => row.length !== rows[0]?.length)) throw syntaxError('VALUES lists must all be the same length');
  return rows;
}

export function bindValues(scope: Scope, lists: readonly Ast[]): BoundQuery {
  const inner = scope.in({ name: 'VALUES', liftsLiterals: true });
  const cells = evenRows(lists.map((row) => bindExpanded(inner, itemsOf(row))));
  checkWidth(cells[0]);
  const unified = must(cells[0]).map((_, i) =>
    unify(
      scope.binder,
      cells.map((row) => must(row[i])),
      'VALUES',
    ),
  );
  const columns = unified.map((type, i) => scope.binder.newColumn(type, `column${i + 1}`));
  return {
    plan: { kind: 'values', columns, rows: cells.map((_, row) => unified.map(({ args }) => must(args[row]))) },
    columns: columns.map((column) => ({ name: must(column.name), column })),
  };
}

/** A long `a UNION ALL b UNION ALL c ...` leans left, and would take a level of the stack for each branch. */
function branchesOf(node: SelectStmt): SelectStmt[] {
  const goesOn = ({
    op,
    all,
    sortClause,
    limitCount,
    limitOffset,
    withClause,
    lockingClause,
    intoClause,
  }: SelectStmt) =>
    op === 'SETOP_UNION' &&
    all &&
    !(sortClause || limitCount || limitOffset || withClause || lockingClause || intoClause);
  const later = [must(node.rarg)];
  let first = must(node.larg);
  for (; node.op === 'SETOP_UNION' && node.all && goesOn(first); first = must(first.larg)) later.push(must(first.rarg));
  return [first, ...later.reverse()];
}

const sameTypes = (a: BoundQuery, b: BoundQuery): boolean =>
  a.columns.every(
    ({ column }, i) => column.type === b.columns[i]?.column.type && column.typmod === b.columns[i].column.typmod,
  );

export function bindSetOperation(scope: Scope, node: SelectStmt): BoundQuery {
  const [first, second, ...rest] = branchesOf(node).map((side) => bindSelect(scope.sibling(), side, true));
  // Types are settled a pair at a time. A pair that changes none only adds an input.
  return rest.reduce(
    (left, right) => {
      const both = combine(scope, node, left, right);
      if (left.plan.kind !== 'setOperation' || both.plan.kind !== 'setOperation' || !sameTypes(left, both)) return both;
      return { ...both, plan: { ...both.plan, inputs: [...left.plan.inputs, must(both.plan.inputs[1])] } };
    },
    combine(scope, node, must(first), must(second)),
  );
}

function combine({ binder }: Scope, node: SelectStmt, left: BoundQuery, right: BoundQuery): BoundQuery {
  const name = must(node.op).replace('SETOP_', '');
  const op = name.toLowerCase() as 'union' | 'intersect' | 'except';
  const all = node.all === true;
  if (left.columns.length !== right.columns.length)
    throw syntaxError(`each ${name} query must have the same number of columns`);

  const valueAt = ({ columns }: BoundQuery, i: number): Expr => columns[i]?.untyped ?? must(columns[i]).column;
  const unified = left.columns.map((_, i) => unify(binder, [valueAt(left, i), valueAt(right, i)], name));
  if (op !== 'union') for (const { type } of unified) orderOf(binder.catalog.type(type), 'equality');
  const inputs = [left, right].map((query, side) => {
    const assignments = unified
      .map(({ args }) => must(args[side]))
      .map((value) => ({ column: binder.newColumn(value), value }));
    const plan: Plan = { kind: 'project', input: query.plan, columns: assignments };
    return { plan, columns: assignments.map(({ column }) => column) };
  });
  const columns = left.columns.map(({ name }, i) => ({ name, column: binder.newColumn(must(unified[i]), name) }));
  const output = columns.map(({ column }) => column);
  const plan: Plan = { kind: 'setOperation', op, all: all || op === 'union', columns: output, inputs };
  return { plan: op === 'union' && !all ? distinct(binder, plan, output) : plan, columns };
}

export function distinct(binder: Binder, input: Plan, columns: readonly ColumnRef[]): Plan {
  for (const { type } of columns) orderOf(binder.catalog.type(type), 'equality');
  return { kind: 'aggregate', input, groups: [...new Set(columns)].map(passThrough), aggregates: [] };
}
