// Finds the largest parts of a logical plan that one source can compute.
import type { Env } from '../../catalog/env.ts';
import type { OrderTerm } from '../../storage/sources/query.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { type Plan, type PlanOf, passThrough, type SortKey } from '../algebra/plan.ts';
import { idsOf, isLateral, mapPlan, outputOf, readsAny } from '../algebra/walk.ts';
import { canShip } from '../optimizer/cost.ts';
import { foreignModify } from './modify.ts';
import { aggregatedAtSource } from './push-aggregates.ts';
import { joinedAtSource } from './push-joins.ts';
import { filtered, overBase, type Pass, planOf, readOf, type SourceRead, translatorFor } from './source-read.ts';

type Part = Plan | SourceRead;

const isRead = (part: Part): part is SourceRead => 'pass' in part;
const finish = (part: Part): Plan => (isRead(part) ? planOf(part) : part);
const isInner = (plan: Plan): plan is PlanOf<'join'> =>
  plan.kind === 'join' && plan.type === 'inner' && !isLateral(plan.left, plan.right);

export function pushToSources(env: Env, plan: Plan): Plan {
  if (env.catalog.all('server').length === 0) return plan;
  return finish(push({ env, pushes: env.settings.isOn('skerry.pushdown'), args: [], tables: 0 }, plan, true));
}

const isForeignModify = ({ env }: Pass, plan: Plan): boolean =>
  plan.kind === 'modify' && env.catalog.find(plan.table)?.kind === 'foreignTable';
const modified = (pass: Pass, plan: Plan, isReturned: (column: ColumnRef) => boolean): Plan =>
  foreignModify(pass.env.catalog, plan as PlanOf<'modify'>, (input) => finish(push(pass, input, true)), isReturned);

function push(pass: Pass, plan: Plan, shipsRows: boolean): Part {
  const { catalog } = pass.env;
  switch (plan.kind) {
    case 'scan': {
      const table = catalog.find(plan.relation);
      return table?.kind === 'foreignTable' ? readOf(pass, table, plan) : plan;
    }
    case 'filter': {
      const input = push(pass, plan.input, shipsRows);
      if (!isRead(input)) return { ...plan, input };
      const movable = plan.conjuncts.filter((conjunct) => canShip(catalog, conjunct));
      const read = filtered(
        input,
        movable.map((conjunct) => overBase(input, conjunct)),
      );
      const conjuncts = plan.conjuncts.filter((conjunct) => !movable.includes(conjunct));
      return conjuncts.length > 0 ? { ...plan, input: planOf(read), conjuncts } : read;
    }
    case 'project': {
      const isReturned = ({ id }: ColumnRef) => plan.columns.some(({ value }) => readsAny(value, new Set([id])));
      if (isForeignModify(pass, plan.input)) return { ...plan, input: modified(pass, plan.input, isReturned) };
      const input = push(pass, plan.input, shipsRows);
      if (!isRead(input) || !plan.columns.every(({ value }) => canShip(catalog, value)))
        return { ...plan, input: finish(input) };
      return { ...input, output: plan.columns.map(({ column, value }) => ({ column, value: overBase(input, value) })) };
    }
    case 'aggregate': {
      const input = push(pass, plan.input, false);
      return (isRead(input) && aggregatedAtSource(input, plan)) || { ...plan, input: finish(input) };
    }
    case 'sort': {
      const input = push(pass, plan.input, true);
      return { ...plan, input: isRead(input) ? limited(input, plan.keys, plan.keep) : input };
    }
    case 'limit': {
      const input = push(pass, plan.input, true);
      const known = (expr: Expr | undefined, none: number) =>
        !expr ? none : expr.kind === 'const' ? Number(expr.value ?? none) : Infinity;
      const [count, offset] = [known(plan.count, Infinity), known(plan.offset, 0)];
      return {
        ...plan,
        input: isRead(input) ? limited(input, [], count < 0 || offset < 0 ? undefined : count + offset) : input,
      };
    }
    case 'join':
      return isInner(plan) ? pushInnerJoins(pass, plan, shipsRows) : pushJoin(pass, plan, shipsRows);
    case 'modify':
      if (isForeignModify(pass, plan)) return modified(pass, plan, () => true);
  }
  return mapPlan(plan, (input) => finish(push(pass, input, true)));
}

/** The source gives its first rows, each file its own. The engine's sort and limit stay, to choose among those. */
function limited(read: SourceRead, keys: readonly SortKey[], limit = Infinity): Plan {
  if (!read.pass.pushes || !Number.isSafeInteger(limit) || read.residual.length > 0) return planOf(read);
  const translator = translatorFor(read);
  const order = keys.flatMap(({ column, descending, nullsFirst }): OrderTerm[] => {
    const term = translator.term(overBase(read, column));
    return term && term.op !== 'arg' && translator.orders(term) ? [{ term, descending, nullsFirst }] : [];
  });
  return planOf(
    read,
    order.length === keys.length ? { order: order.filter(({ term }) => term.op !== 'source'), limit } : undefined,
  );
}

function pushJoin(pass: Pass, plan: PlanOf<'join'>, shipsRows: boolean): Part {
  const { type, conjuncts } = plan;
  const [left, right] = [push(pass, plan.left, shipsRows), push(pass, plan.right, shipsRows)];
  const canJoin =
    (type === 'left' || type === 'semi' || type === 'anti') &&
    !isLateral(plan.left, plan.right) &&
    !('nullAware' in plan && plan.nullAware);
  const joined = canJoin && isRead(left) && isRead(right) && joinedAtSource(type, left, right, conjuncts, shipsRows);
  return joined || { ...plan, left: finish(left), right: finish(right) };
}

/** Tables of one source need not stand side by side in a tree of inner joins. */
function pushInnerJoins(pass: Pass, plan: PlanOf<'join'>, shipsRows: boolean): Part {
  const pushed = new Map<Plan, Part>();
  let conjuncts: Expr[] = [];
  const flatten = (part: Plan) => {
    if (!isInner(part)) return void pushed.set(part, push(pass, part, shipsRows));
    flatten(part.left);
    flatten(part.right);
    conjuncts.push(...part.conjuncts);
  };
  flatten(plan);
  let parts = [...pushed.values()];
  const idsIn = (part: Part) => idsOf(isRead(part) ? part.output.map(({ column }) => column) : outputOf(part));
  const joinAnyPair = () => {
    const reads = parts.filter(isRead).sort((a, b) => b.tables.length - a.tables.length || a.rows - b.rows);
    for (const [i, left] of reads.entries()) {
      for (const right of reads.slice(i + 1)) {
        const others = parts.filter((part) => part !== left && part !== right);
        const elsewhere = new Set(others.flatMap((part) => [...idsIn(part)]));
        const on = conjuncts.filter((expr) => !readsAny(expr, elsewhere) && canShip(pass.env.catalog, expr));
        const joined = joinedAtSource('inner', left, right, on, shipsRows);
        if (!joined) continue;
        parts = [joined, ...others];
        conjuncts = conjuncts.filter((conjunct) => !on.includes(conjunct));
        return true;
      }
    }
    return false;
  };
  while (joinAnyPair());
  if (parts.length === pushed.size) {
    const rebuild = (part: Plan): Plan => (isInner(part) ? mapPlan(part, rebuild) : finish(pushed.get(part) ?? part));
    return rebuild(plan);
  }
  const [only] = parts;
  if (parts.length === 1 && only && conjuncts.length === 0) return only;
  const plans = parts.map(finish);
  const input: Plan =
    plans.length === 1
      ? { kind: 'filter', input: plans[0] as Plan, conjuncts }
      : plans.reduce((left, right, i) => ({
          kind: 'join',
          type: 'inner',
          left,
          right,
          conjuncts: i === plans.length - 1 ? conjuncts : [],
        }));
  return { kind: 'project', input, columns: outputOf(plan).map(passThrough) };
}
