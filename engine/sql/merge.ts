import type { MergeStmt, MergeWhenClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { checkMerge } from '../access/queries.ts';
import { securedChange } from '../access/row-security.ts';
import { type ColumnRef, caseOf, conjunctsOf, type Expr, FALSE, isNull, not, TRUE } from '../algebra/expression.ts';
import type { ChangeCase, Plan } from '../algebra/plan.ts';
import { inTurnIfSeen } from '../routines/table-use.ts';
import { planOf, relationNamed } from '../views/expand.ts';
import { type WriteTarget, writeTargetNamed } from '../views/updatable.ts';
import {
  assign,
  bindGivenList,
  checkInsertCount,
  columnsSetBy,
  insertedRow,
  insertTargets,
  updatedRow,
} from './assignments.ts';
import { allAs, syntaxError } from './ast.ts';
import { bindCondition } from './conditions.ts';
import { bindFrom } from './from.ts';
import type { Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';

function bindAction(
  scope: Scope,
  table: WriteTarget,
  row: readonly ColumnRef[],
  node: MergeWhenClause,
): Omit<ChangeCase, 'when'> {
  const { commandType, targetList, values } = node;
  if (commandType === 'CMD_UPDATE') return { action: 'update', values: updatedRow(scope, table, targetList, row) };
  if (commandType !== 'CMD_INSERT') return { action: commandType === 'CMD_DELETE' ? 'delete' : 'nothing', values: [] };
  const targets = insertTargets(table, targetList);
  const given = bindGivenList(scope.in({ name: 'VALUES', liftsLiterals: true }), values ?? []);
  checkInsertCount(given.length, targets, targetList !== undefined);
  return {
    action: 'insert',
    values: insertedRow(scope, table, assign(scope, targets, given, undefined, node.override)),
  };
}

export function bindMerge(outer: Scope, node: MergeStmt): BoundQuery {
  const { binder } = outer;
  const clauses = allAs(node.mergeWhenClauses, 'MergeWhenClause');
  if (node.withClause?.recursive) throw syntaxError('WITH RECURSIVE is not supported for MERGE statement');
  if (node.returningClause) throw syntaxError('MERGE cannot have RETURNING');
  for (const [i, { matchKind }] of clauses.entries()) {
    if (matchKind === 'MERGE_WHEN_NOT_MATCHED_BY_SOURCE') throw unsupported('WHEN NOT MATCHED BY SOURCE');
    if (clauses.slice(0, i).some((earlier) => earlier.matchKind === matchKind && !earlier.condition))
      throw syntaxError('unreachable WHEN clause specified after unconditional WHEN clause');
  }
  const relation = relationNamed(binder, must(node.relation));
  if (relation.kind === 'view' || (relation.kind === 'table' && relation.materialized))
    throw new SqlError(SqlState.featureNotSupported, `cannot execute MERGE on relation "${relation.name}"`);
  const table = writeTargetNamed(binder, must(node.relation), 'update');
  checkMerge(table, clauses);
  const target = table.open(node.relation?.alias?.aliasname).range;
  const source = bindFrom(outer, [must(node.sourceRelation)]);
  if (source.ranges.some(({ alias }) => alias === target.alias))
    throw new SqlError(SqlState.duplicateAlias, `name "${target.alias}" specified more than once`);
  const both = outer.seeing([target, ...source.ranges]);
  const recheck = conjunctsOf(
    bindCondition(both.in({ name: 'JOIN conditions', liftsLiterals: true }), must(node.joinCondition), 'JOIN/ON'),
  );

  const unmatched = isNull(must(target.row[0]));
  const cases = clauses.map((clause): ChangeCase => {
    const matched = clause.matchKind === 'MERGE_WHEN_MATCHED';
    const scope = matched ? both : outer.seeing(source.ranges);
    // A row's system columns are not yet settled when its action is chosen.
    const plain = scope.seeing(
      scope.ranges.map((range) => ({ ...range, hidden: range.hidden?.filter(({ name }) => name === 'tableoid') })),
    );
    const condition: Expr = clause.condition
      ? bindCondition(plain.in({ name: 'MERGE WHEN conditions' }), clause.condition, 'WHEN')
      : TRUE;
    return {
      when: caseOf(matched ? not(unmatched) : unmatched, condition, FALSE),
      ...bindAction(scope, table, target.row, clause),
    };
  });
  const type = cases.some(({ action }) => action === 'insert') ? 'left' : 'inner';
  const input: Plan = {
    kind: 'join',
    type,
    left: source.plan,
    right: planOf(binder, target),
    conjuncts: recheck,
  };
  const plan = inTurnIfSeen(binder.env, {
    kind: 'modify',
    action: 'merge',
    input,
    table: relation.oid,
    sets: clauses.flatMap(({ commandType, targetList }) =>
      commandType === 'CMD_UPDATE' ? columnsSetBy(table, targetList) : [],
    ),
    row: target.row,
    values: [],
    recheck,
    result: [],
    cases,
  });
  return { plan: table.security ? securedChange(table.security, plan, []) : plan, columns: [] };
}
