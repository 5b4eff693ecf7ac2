// What a join does and how many rows it gives, whatever its method and place.
import type { Expr } from '../algebra/expression.ts';
import type { JoinType } from '../algebra/plan.ts';
import { isVolatile, outerColumnsOf, readsAny } from '../algebra/walk.ts';
import type { Costed } from './cost.ts';
import type { Planner } from './planner.ts';

export type JoinKey = Readonly<{ left: Expr; right: Expr; conjunct: Expr }>;

export interface JoinSpec {
  readonly type: JoinType;
  readonly conjuncts: readonly Expr[];
  /** Those of the conjuncts that equate the two sides. */
  readonly keys: readonly JoinKey[];
  readonly rows: number;
  /** The right side reads the left's columns. */
  readonly lateral: boolean;
}

export const flipped = (spec: JoinSpec): JoinSpec => ({
  ...spec,
  keys: spec.keys.map(({ left, right, conjunct }) => ({ left: right, right: left, conjunct })),
});

export function specOf(
  planner: Planner,
  type: JoinType,
  left: Costed,
  right: Costed,
  conjuncts: readonly Expr[],
  mayBeLateral = false,
): JoinSpec {
  const { estimates, env } = planner;
  const [leftIds, rightIds] = [planner.idsOf(left), planner.idsOf(right)];
  const lateral = mayBeLateral && [...outerColumnsOf(right)].some((id) => leftIds.has(id));
  const splits = (a: Expr, b: Expr) =>
    a.kind === 'column' && b.kind === 'column'
      ? leftIds.has(a.id) && rightIds.has(b.id)
      : readsAny(a, leftIds) && !readsAny(a, rightIds) && readsAny(b, rightIds) && !readsAny(b, leftIds);
  const keys: JoinKey[] = [];
  const others: Expr[] = [];
  for (const conjunct of conjuncts) {
    const isEquality =
      conjunct.kind === 'compare' && conjunct.op === '=' && !lateral && !isVolatile(env.catalog, conjunct);
    const [a, b] = isEquality ? conjunct.args : [];
    if (a && b && splits(a, b)) keys.push({ left: a, right: b, conjunct });
    else if (a && b && splits(b, a)) keys.push({ left: b, right: a, conjunct });
    else others.push(conjunct);
  }
  const [leftKeys, rightKeys] = [keys.map((key) => key.left), keys.map((key) => key.right)];
  const [leftRows, rightRows] = [left.estimate.rows, right.estimate.rows];
  const perLeft = rightRows * estimates.matching(leftKeys, rightKeys) * estimates.selectivity(others);
  const rowsOf = () => {
    if (type === 'inner') return leftRows * perLeft;
    if (type === 'left' || type === 'full')
      return Math.max(leftRows * perLeft, leftRows, type === 'full' ? rightRows : 0);
    const matched = Math.min(
      1,
      perLeft,
      estimates.groups(rightKeys, rightRows) * estimates.matching(leftKeys, rightKeys),
    );
    return leftRows * (type === 'semi' ? matched : Math.max(0.1, 1 - matched));
  };
  return { type, conjuncts, keys, lateral, rows: Math.max(1, rowsOf()) };
}
