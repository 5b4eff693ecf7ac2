import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { type Ast, allAs } from './ast.ts';
import type { Scope } from './scope.ts';

const MODES: Readonly<Record<string, RowLock>> = {
  LCS_FORKEYSHARE: RowLock.keyShare,
  LCS_FORSHARE: RowLock.share,
  LCS_FORNOKEYUPDATE: RowLock.noKeyUpdate,
};

/** The conditions that a joined row passed, which a row that has since changed must pass again. */
function conditionsOf(plan: Plan): Expr[] {
  if (plan.kind === 'filter') return [...conditionsOf(plan.input), ...plan.conjuncts];
  if (plan.kind !== 'join') return [];
  return plan.type === 'inner'
    ? [...conditionsOf(plan.left), ...conditionsOf(plan.right), ...plan.conjuncts]
    : conditionsOf(plan.left);
}

function isNullable(plan: Plan, rowId: number, nullable = false): boolean {
  if (plan.kind === 'scan') return nullable && plan.columns[0]?.column.id === rowId;
  if (plan.kind === 'filter') return isNullable(plan.input, rowId, nullable);
  return (
    plan.kind === 'join' &&
    (isNullable(plan.left, rowId, nullable || plan.type === 'full') ||
      isNullable(plan.right, rowId, nullable || plan.type !== 'inner'))
  );
}

/** FOR UPDATE and its kin. `source` is the query's FROM and WHERE, and `input` the same rows in their final order. */
export function bindRowLocks(scope: Scope, nodes: readonly Ast[], source: Plan, input: Plan): Plan {
  let plan = input;
  for (const { lockedRels, strength = 'LCS_FORUPDATE', waitPolicy } of allAs(nodes, 'LockingClause')) {
    const named = allAs(lockedRels, 'RangeVar').map(({ relname = '', location }) =>
      scope.requireRange([relname], location),
    );
    for (const { relation, row } of lockedRels ? named : scope.ranges.filter(({ alias }) => alias !== undefined)) {
      if (relation?.kind !== 'table' || !row?.[0]) throw unsupported('locking rows of anything but a table');
      if (isNullable(source, row[0].id)) {
        throw new SqlError(
          SqlState.featureNotSupported,
          'FOR UPDATE cannot be applied to the nullable side of an outer join',
        );
      }
      const onBusy = waitPolicy === 'LockWaitError' ? 'error' : waitPolicy === 'LockWaitSkip' ? 'skip' : 'wait';
      plan = {
        kind: 'lock',
        input: plan,
        table: relation.oid,
        row,
        mode: MODES[strength] ?? RowLock.update,
        onBusy,
        recheck: conditionsOf(source),
      };
    }
  }
  return plan;
}
