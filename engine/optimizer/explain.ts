// A physical plan as text: one operator a line, with the nodes that run it.

import { unreachable } from '../../catalog/errors.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { deparse } from '../algebra/deparse.ts';
import { and, argsOf, type ColumnRef, compare, type Expr, type Subquery } from '../algebra/expression.ts';
import type { Plan, PlanOf, SortKey } from '../algebra/plan.ts';
import { outerColumnsOf, partsOf } from '../algebra/walk.ts';
import { compileBounds } from '../executor/bounds.ts';
import { Frame } from '../executor/frame.ts';
import { fragmentPruner } from '../executor/gather.ts';
import type { Statement } from '../session/statement.ts';
import { foreignTitle } from '../sources/explain.ts';

const JOIN_METHODS = { merge: 'Merge', hash: 'Hash', loop: 'Nested Loop' } as const;
const capitalized = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

export function explainPlan(statement: Statement, root: Plan, showsCosts: boolean): string[] {
  const { catalog, node } = statement;
  const lines: string[] = [];
  const computed = new Map<number, Expr>();
  const column = (ref: ColumnRef): string | undefined => {
    const value = computed.get(ref.id);
    return value ? text(value) : ref.qualifier && `${ref.qualifier}.${ref.name}`;
  };
  const text = (expr: Expr): string => deparse(statement, expr, { column });
  const keysText = (keys: readonly SortKey[]) =>
    keys.map((key) => text(key.column) + (key.descending ? ' DESC' : '')).join(', ');

  /** Bounds that depend on an outer row can reach any fragment. */
  const fragmentsOf = (plan: PlanOf<'gather'>) =>
    outerColumnsOf(plan).size > 0
      ? plan.fragments
      : fragmentPruner(catalog, plan)(node, compileBounds(catalog, plan.bounds)(Frame.of(statement, [])));

  function title(plan: Plan): string {
    switch (plan.kind) {
      case 'scan': {
        const relation = catalog.find(plan.relation);
        return `${relation?.kind === 'foreignTable' ? 'Foreign Scan' : 'Seq Scan'} on ${relation?.name}`;
      }
      case 'fragmentScan': {
        const { table, alias, index } = plan.label;
        const method = index ? `Index Scan${plan.reverse ? ' Backward' : ''} using ${index}` : 'Seq Scan';
        return `${method} on ${table}${alias === table ? '' : ` ${alias}`}`;
      }
      case 'gather':
        return `Gather${plan.order.length > 0 ? ' Merge' : ''}: ${fragmentsOf(plan).length} of ${plan.fragments.length} fragments`;
      case 'foreign':
        return foreignTitle(statement, plan);
      case 'values':
        return plan.columns.length === 0 ? 'Result' : 'Values Scan';
      case 'functionScan':
        return `Function Scan: ${plan.calls.map(({ call }) => text(call)).join(', ')}`;
      case 'filter':
        return `Filter: ${text(and(plan.conjuncts))}`;
      case 'project':
        return '';
      case 'join': {
        const method = JOIN_METHODS[plan.method ?? 'loop'];
        const name =
          plan.type !== 'inner'
            ? `${method} ${capitalized(plan.type)} Join`
            : plan.method === 'loop'
              ? method
              : `${method} Join`;
        const conditions = [
          ...(plan.keys ?? []).map(({ left, right }) => compare('=', left, right)),
          ...plan.conjuncts,
        ];
        return conditions.length > 0 ? `${name}: ${text(and(conditions))}` : name;
      }
      case 'aggregate': {
        const step = plan.step ? { partial: 'Partial ', final: 'Finalize ' }[plan.step] : '';
        return plan.groups.length > 0
          ? `${step}HashAggregate: ${plan.groups.map(({ value }) => text(value)).join(', ')}`
          : `${step}Aggregate`;
      }
      case 'sort':
        return `Sort: ${keysText(plan.keys)}`;
      case 'window':
        return 'WindowAgg';
      case 'with':
        return `With: ${plan.queries.map(({ name }) => name).join(', ')}`;
      case 'cteScan':
        return `CTE Scan on ${plan.name}`;
      case 'recursive':
        return 'Recursive Union';
      case 'limit':
        return 'Limit';
      case 'setOperation':
        return plan.op === 'union' ? 'Append' : `HashSetOp ${capitalized(plan.op)}${plan.all ? ' All' : ''}`;
      case 'lock':
        return 'LockRows';
      case 'modify':
        return `${capitalized(plan.action)} on ${catalog.find(plan.table)?.name}`;
      default:
        return unreachable(plan);
    }
  }

  function noteComputed(plan: Plan): void {
    const assignments = plan.kind === 'project' ? plan.columns : plan.kind === 'aggregate' ? plan.groups : [];
    for (const { column, value } of assignments)
      if (value.kind !== 'column' || value.id !== column.id) computed.set(column.id, value);
    for (const input of partsOf(plan).inputs) noteComputed(input);
  }

  const subqueriesIn = (expr: Expr): Subquery[] => [
    ...(expr.kind === 'subquery' ? [expr] : []),
    ...argsOf(expr).flatMap(subqueriesIn),
  ];

  function print(plan: Plan, depth: number, nodes: readonly NodeName[], prefix = ''): void {
    const name = title(plan);
    if (name) {
      const { estimate: e } = plan;
      const costs =
        showsCosts && e ? `  (cost=${e.startup.toFixed(2)}..${e.cost.toFixed(2)} rows=${Math.round(e.rows)})` : '';
      lines.push(
        `${depth > 0 ? `${' '.repeat(6 * depth - 4)}->  ` : ''}${prefix}${name}  [${nodes.join(', ')}]${costs}`,
      );
    }
    const below =
      plan.kind === 'gather' ? [...new Set(fragmentsOf(plan).map(({ store }) => node.map.primaryOf(store)))] : nodes;
    const { inputs, expressions } = partsOf(plan);
    for (const input of inputs) print(input, depth + (name ? 1 : 0), below, name ? '' : prefix);
    for (const subquery of expressions.flatMap(subqueriesIn)) {
      noteComputed(subquery.plan);
      print(subquery.plan, depth + 1, nodes, 'SubPlan: ');
    }
  }

  noteComputed(root);
  print(root, 0, [node.name]);
  return lines;
}
