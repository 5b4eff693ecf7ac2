// How a client learns what its answer is worth: a warning, `skerry.last_result` and `skerry.row_is_exact()`.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { defineFunction } from '../../catalog/functions/function.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { jsonb, toJsonb } from '../../catalog/types/json.ts';
import { any } from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row } from '../../catalog/types/type.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { idsOf, mapPlan, outputOf, partsOf, replaceIn, somePlan } from '../algebra/walk.ts';
import type { Statement } from '../session/statement.ts';
import { type Label, WHOLE } from './label.ts';

const MAX_IN_DETAIL = 20;

const missingIn = ({ gaps }: Label): string[] => [...new Set(gaps.map(({ description }) => description))];

const ROWS = {
  complete: 'no row is missing or extra',
  incomplete: 'some rows may be missing',
  phantom: 'some rows may not belong in it',
  indeterminate: 'some rows may be missing and others may not belong in it',
} as const;

export function warnOf(statement: Statement, label: Label): void {
  const { cardinality, nonCredible, bounds } = label;
  const doubts = nonCredible.map((name) =>
    Object.hasOwn(bounds, name)
      ? `"${name}" may be too ${bounds[name] === 'lower' ? 'low' : 'high'}`
      : `"${name}" may be wrong`,
  );
  const list = new Intl.ListFormat('en-GB').format(
    doubts.length === 0 && cardinality === 'complete' ? ['their order may be wrong'] : doubts,
  );
  const missing = missingIn(label);
  const more = missing.length > MAX_IN_DETAIL ? `; and ${missing.length - MAX_IN_DETAIL} more` : '';
  statement.session.notice({
    severity: 'WARNING',
    code: SqlState.warning,
    message: `this answer is partial: ${ROWS[cardinality]}${list && `, ${cardinality === 'complete' ? 'but' : 'and'} ${list}`}`,
    detail: `Missing: ${missing.slice(0, MAX_IN_DETAIL).join('; ')}${more}.`,
  });
}

defineSystemTable({
  schema: 'skerry',
  name: 'last_result',
  columns: { cardinality: text, non_credible_columns: arrayType(text), missing: arrayType(text), bounds: jsonb },
  rows(env) {
    const label = (env as Statement).session.lastLabel ?? WHOLE;
    const { cardinality, nonCredible, bounds } = label;
    return [
      {
        cardinality,
        non_credible_columns: arrayOf([...nonCredible]),
        missing: arrayOf(missingIn(label)),
        bounds: toJsonb(bounds),
      },
    ];
  },
});

const common = {
  kind: 'function',
  schema: 'skerry',
  returns: bool.oid,
  strict: false,
  volatility: 'volatile',
  needsSession: true,
} as const;

/** In a partial read, each call is replaced by one that is given the columns that decide it. */
const ROW_IS_EXACT = defineFunction({ ...common, name: 'row_is_exact', args: [], implement: () => () => true }).id;

const tests = new WeakMap<Statement, (values: Row) => boolean>();
const EXACT_WITH = defineFunction({
  ...common,
  name: 'row_is_exact_with',
  args: [any.oid],
  variadic: true,
  implement: () => (values: Row, statement: Statement) => tests.get(statement)?.(values) ?? null,
}).id;

const isAsking = (expr: Expr): boolean => expr.kind === 'call' && expr.fn === ROW_IS_EXACT;
const asks = (plan: Plan): boolean => partsOf(plan).expressions.some((expr) => someExpr(expr, isAsking));

/** The outermost select list, if it calls `skerry.row_is_exact()`. Anywhere else, the call could change the answer. */
export function askingProjection(plan: Plan): PlanOf<'project'> | undefined {
  let top = plan;
  const passesOn = (part: Plan) =>
    part.kind === 'project'
      ? !asks(part) && part.columns.every(({ value }) => value.kind === 'column')
      : part.kind === 'aggregate'
        ? part.aggregates.length === 0
        : ['sort', 'limit', 'with'].includes(part.kind);
  while (passesOn(top) && 'input' in top) top = top.input;
  if (somePlan(plan, (part) => asks(part) && (part !== top || part.kind !== 'project')))
    throw new SqlError(
      SqlState.featureNotSupported,
      'skerry.row_is_exact() is allowed only in the outermost select list',
    );
  return top.kind === 'project' && asks(top) ? top : undefined;
}

export function withExactness(statement: Statement, plan: Plan, asking: PlanOf<'project'>, label: Label): Plan {
  const visible = outputOf(asking.input);
  const { columns, isExact } = label.exactness(idsOf(visible));
  tests.set(statement, isExact);
  const args = columns.flatMap((id) => visible.find((column) => column.id === id) ?? []);
  const answer: Expr =
    args.length > 0
      ? { kind: 'call', fn: EXACT_WITH, type: bool.oid, args }
      : { kind: 'const', type: bool.oid, value: isExact([]) };
  const answered = (expr: Expr) => replaceIn(expr, (part) => (isAsking(part) ? answer : undefined));
  const rewrite = (part: Plan): Plan =>
    part === asking ? mapPlan(part, (input) => input, answered) : mapPlan(part, rewrite);
  return rewrite(plan);
}
