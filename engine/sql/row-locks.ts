// FOR UPDATE and its kin, which reach the tables inside subqueries and views too.

import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import { lockableRows } from '../access/row-security.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import { type Plan, type PlanOf, passThrough } from '../algebra/plan.ts';
import { idsOf, isVolatile, mapPlan, outputOf, partsOf, replaceIn } from '../algebra/walk.ts';
import { canChangeAtSource } from '../sources/writable.ts';
import { type Ast, allAs, syntaxError } from './ast.ts';
import type { Range, Scope } from './scope.ts';

const MODES: Readonly<Record<string, RowLock>> = {
  LCS_FORKEYSHARE: RowLock.keyShare,
  LCS_FORSHARE: RowLock.share,
  LCS_FORNOKEYUPDATE: RowLock.noKeyUpdate,
};

/** Each row that one of these emits comes from one row of each of its inputs. */
const keepsRows = ({ kind }: Plan): boolean => ['filter', 'project', 'join', 'sort', 'limit', 'lock'].includes(kind);

const inputsOf = (plan: Plan): Plan[] =>
  plan.kind === 'with' ? [plan.input] : keepsRows(plan) ? partsOf(plan).inputs : [];

function tableScansIn(catalog: Catalog, plan: Plan): PlanOf<'scan'>[] {
  if (plan.kind === 'aggregate' || plan.kind === 'window' || plan.kind === 'setOperation')
    throw unsupported('locking rows of a query with grouping, DISTINCT, windows or set operations');
  if (plan.kind === 'scan' && canChangeAtSource(catalog, plan.relation))
    throw unsupported('locking rows of a writable source');
  if (plan.kind === 'scan') {
    const relation = catalog.find(plan.relation);
    if (relation?.kind === 'table' && relation.materialized)
      throw new SqlError(SqlState.wrongObjectType, `cannot lock rows in materialized view "${relation.name}"`);
    return relation?.kind === 'table' ? [plan] : [];
  }
  return inputsOf(plan).flatMap((input) => tableScansIn(catalog, input));
}

/** The operators that every row of the result passed through, which leaves out the nullable sides of outer joins. */
function preserved(plan: Plan): Plan[] {
  const inputs =
    plan.kind !== 'join' || plan.type === 'inner' ? inputsOf(plan) : plan.type === 'full' ? [] : [plan.left];
  return [...inputs.flatMap(preserved), plan];
}

/** Makes projections keep all that they are given, so that whole table rows reach the top. */
function keepingAll(plan: Plan): Plan {
  if (plan.kind === 'with') return { ...plan, input: keepingAll(plan.input) };
  const mapped = keepsRows(plan) || plan.kind === 'window' ? mapPlan(plan, keepingAll) : plan;
  if (mapped.kind !== 'project') return mapped;
  const emitted = idsOf(outputOf(mapped));
  return {
    ...mapped,
    columns: [
      ...mapped.columns,
      ...outputOf(mapped.input)
        .filter(({ id }) => !emitted.has(id))
        .map(passThrough),
    ],
  };
}

function namedRanges(scope: Scope, nodes: readonly Ast[]): Range[] {
  return allAs(nodes, 'RangeVar').map(({ schemaname, relname, location }) => {
    if (schemaname) throw syntaxError('FOR UPDATE must specify unqualified relation names', location);
    const range = scope.ranges.find(({ alias }) => alias === relname);
    if (!range)
      throw new SqlError(
        SqlState.undefinedTable,
        `relation "${relname}" in FOR UPDATE clause not found in FROM clause`,
        { location },
      );
    if (range.sources?.length !== 1) throw unsupported('locking rows of a join, a function or a WITH query', location);
    return range;
  });
}

/**
 * `source` is the query's FROM and WHERE, and `input` the same rows in their final order. A row may have changed by
 * the time it is locked, so `refresh` rewrites an expression to compute subqueries' columns from it again.
 */
export function bindRowLocks(
  scope: Scope,
  nodes: readonly Ast[],
  source: Plan,
  input: Plan,
): { plan: Plan; refresh(expr: Expr): Expr } {
  const { catalog } = scope.binder;
  const steps = preserved(source);
  const computed = new Map<ColumnId, Expr>();
  const refresh = (expr: Expr) =>
    replaceIn(expr, (part) => (part.kind === 'column' ? computed.get(part.id) : undefined));
  for (const { column, value } of steps.flatMap((step) => (step.kind === 'project' ? step.columns : [])))
    if (!isVolatile(catalog, value) && (value.kind !== 'column' || value.id !== column.id))
      computed.set(column.id, refresh(value));
  const recheck = steps
    .flatMap((step) =>
      step.kind === 'filter' || (step.kind === 'join' && step.type === 'inner') ? step.conjuncts : [],
    )
    .map(refresh);

  let plan = keepingAll(input);
  for (const { lockedRels, strength = 'LCS_FORUPDATE', waitPolicy } of allAs(nodes, 'LockingClause')) {
    const onBusy = waitPolicy === 'LockWaitError' ? 'error' : waitPolicy === 'LockWaitSkip' ? 'skip' : 'wait';
    const ranges = lockedRels ? namedRanges(scope, lockedRels) : scope.ranges;
    for (const scan of ranges.flatMap((range) => range.sources ?? []).flatMap((part) => tableScansIn(catalog, part))) {
      if (!steps.includes(scan))
        throw new SqlError(
          SqlState.featureNotSupported,
          'FOR UPDATE cannot be applied to the nullable side of an outer join',
        );
      const row = scan.columns.flatMap(({ column, number }) => (number < 0 ? [] : column));
      const [lockable, conditions] = lockableRows(plan, scan, row);
      plan = {
        kind: 'lock',
        input: lockable,
        table: scan.relation,
        row,
        mode: MODES[strength] ?? RowLock.update,
        onBusy,
        recheck: [...conditions, ...recheck],
      };
    }
  }
  return { plan, refresh };
}
