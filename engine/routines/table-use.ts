// A volatile routine sees the rows that its statement has written so far. Rows are written in batches unless it could tell.

import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Routine } from '../../catalog/schema/definitions.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { partsOf, somePlan } from '../algebra/walk.ts';
import { type Ast, eachNode, someNode, stringsOf } from '../sql/ast.ts';
import { programOf } from './plpgsql/parser.ts';
import { sqlStatementsOf } from './sql-body.ts';

const routineNames = (catalog: Catalog) => new Set(catalog.all('routine').map(({ name }) => name));

function useBySql(env: Env, routine: Routine): { usesTables: boolean; calls: Iterable<string> } {
  const trees = sqlStatementsOf(env, routine);
  const calls: string[] = [];
  eachNode(trees, (node, key) => key === 'funcname' && calls.push(...stringsOf([node as Ast])));
  return { usesTables: trees.some((tree) => !('SelectStmt' in tree) || someNode(tree, 'RangeVar')), calls };
}

/** It errs towards yes: calling any routine of a user's counts. */
export function mayUseTables(env: Env, routine: Routine): boolean {
  if (routine.language === 'internal') return routine.aggregate !== undefined;
  try {
    const { usesTables, calls } = (routine.language === 'sql' ? useBySql : programOf)(env, routine);
    const names = env.catalog.derive(routineNames);
    return usesTables || [...calls].some((name) => names.has(name));
  } catch (error) {
    // A body that cannot be read fails only if it is called.
    if (error instanceof SqlError) return true;
    throw error;
  }
}

/** Marks a change whose rows must be computed, written and returned one at a time. */
export function inTurnIfSeen(env: Env, plan: PlanOf<'modify'>, returning: readonly Expr[] = []): PlanOf<'modify'> {
  const { catalog } = env;
  if (catalog.derive(routineNames).size === 0) return plan;
  const sees = (oid: Oid | undefined) => {
    const routine = oid === undefined ? undefined : catalog.find(oid);
    return routine?.kind === 'routine' && routine.volatility === 'volatile' && mayUseTables(env, routine);
  };
  const callsOne = (expr: Expr) =>
    someExpr(expr, (part) => part.kind === 'call' && sees(catalog.function(part.fn).routine));
  const isIn = (part: Plan) => partsOf(part).expressions.some(callsOne);
  const table = catalog.find(plan.table);
  const checks = table?.kind === 'table' && plan.action !== 'delete' ? table.checks : [];
  const isSeen =
    somePlan(plan, isIn) ||
    returning.some(callsOne) ||
    checks.some(({ dependsOn = [] }) => dependsOn.some(({ oid }) => sees(oid)));
  return isSeen ? { ...plan, inTurn: true } : plan;
}
