// A join with a source either imports the source's rows into a hash table, or sends the other side's keys to the
// source in batches and imports only the rows that match. This chooses between them, once the join order is settled.
import type { Env } from '../../catalog/env.ts';
import type { Term } from '../../storage/sources/query.ts';
import { isInteger, isText, TYPE } from '../../storage/sources/types.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapPlan, outputOf } from '../algebra/walk.ts';
import type { Costed } from '../optimizer/cost.ts';
import { costsOf, equality, isIndexed } from './costs.ts';
import { newId } from './source-read.ts';
import { translatorOf } from './wrapper.ts';

type Join = PlanOf<'join'>;

/** The same plan, reading only the rows whose `key` is among a batch's, with the cost of all the batches. */
function keyed(env: Env, plan: Plan, key: Expr, outer: Expr, count: number, id: number): [Plan, number] | undefined {
  if (key.kind === 'cast' && [isInteger, isText].some((isKind) => isKind(key.type) && isKind(key.args[0].type)))
    return (key.typmod ?? -1) < 0 && (key.type === TYPE.int8 || isText(key.type))
      ? keyed(env, plan, key.args[0], outer, count, id)
      : undefined;
  if (key.kind !== 'column') return undefined;
  if (plan.kind === 'filter' || plan.kind === 'project' || (plan.kind === 'sort' && plan.keep === undefined)) {
    const below = plan.kind === 'project' ? plan.columns.find(({ column }) => column.id === key.id)?.value : key;
    const found = below && keyed(env, plan.input, below, outer, count, id);
    return found && [{ ...plan, input: found[0] }, found[1]];
  }
  if (plan.kind !== 'foreign' || plan.step.op !== 'scan' || !plan.estimate) return undefined;
  const { step, estimate } = plan;
  const { query } = step;
  const server = env.catalog.get(step.server, 'server');
  const column = query.select[plan.columns.findIndex((column) => column.id === key.id)];
  if (column?.op !== 'column' || query.groups !== undefined || query.limit !== undefined) return undefined;
  if (!translatorOf(env, server).takesKeys(column)) return undefined;

  const { lookUp, shipRow, keysPerBatch } = costsOf(server);
  const rows = Math.min(estimate.rows, estimate.rows * count * equality(server, [column]));
  const batches = Math.ceil((count * (isIndexed(column) ? 1 : 4)) / keysPerBatch);
  const reading = estimate.cost - estimate.rows * shipRow;
  const cost =
    (isIndexed(column) ? batches * step.request + (count + rows) * lookUp : batches * reading) +
    (count + rows) * shipRow;
  const list: Term = { op: 'arg', index: plan.args.length, type: outer.type, scale: column.scale };
  const where = [...query.where, { op: 'keys', type: TYPE.bool, args: [column, list] } as const];
  const narrowed = { ...plan, step: { ...step, keysOf: id, query: { ...query, where } } };
  return cost < estimate.cost ? [{ ...narrowed, estimate: { rows, startup: step.request, cost } }, cost] : undefined;
}

const isOrdered = (plan: Plan): boolean =>
  plan.kind === 'foreign'
    ? plan.step.op === 'scan' && plan.step.query.order.length > 0
    : plan.kind === 'sort' || ('input' in plan && isOrdered(plan.input));

function shipped(env: Env, join: Join, sourceOnLeft: boolean): [Plan, number] | undefined {
  const [outer, source] = sourceOnLeft ? [join.right, join.left] : [join.left, join.right];
  const { type, keys = [], conjuncts, method } = join;
  // Each of the source's rows must match in at most one batch, which holds once the keys are made distinct.
  const distinct = sourceOnLeft && type === 'semi' && keys.length === 1 && conjuncts.length === 0;
  if (type === 'full' || ('nullAware' in join && join.nullAware) || (sourceOnLeft && type !== 'inner' && !distinct))
    return undefined;
  // The rows will come in the other side's order, which is the same only if both were sorted by the keys.
  if (sourceOnLeft && method !== 'merge' && isOrdered(source)) return undefined;
  const id = newId();
  const options = keys.flatMap(({ left, right }) => {
    const [own, other] = sourceOnLeft ? [left, right] : [right, left];
    const found = keyed(env, source, own, other, outer.estimate?.rows ?? Infinity, id);
    return found ? [{ plan: found[0], cost: found[1], key: other }] : [];
  });
  const [best] = options.sort((a, b) => a.cost - b.cost);
  if (!best) return undefined;
  const batch: Plan = { kind: 'foreign', step: { op: 'batch', id }, columns: outputOf(outer), inputs: [], args: [] };
  const swapped = sourceOnLeft && !distinct;
  const perBatch: Plan = {
    kind: 'join',
    type,
    method: method === 'merge' ? 'merge' : 'hash',
    conjuncts,
    keys: swapped ? keys.map(({ left, right }) => ({ left: right, right: left })) : keys,
    left: distinct ? best.plan : batch,
    right: distinct ? batch : best.plan,
    estimate: join.estimate,
  };
  const server = serverBelow(best.plan);
  const size = costsOf(env.catalog.get(server, 'server')).keysPerBatch;
  const estimate = join.estimate && {
    ...join.estimate,
    startup: outer.estimate?.startup ?? 0,
    cost: (outer.estimate?.cost ?? 0) + best.cost,
  };
  const step = { op: 'batches', id, size, distinct } as const;
  return [
    { kind: 'foreign', step, columns: outputOf(join), inputs: [outer, perBatch], args: [best.key], estimate },
    best.cost,
  ];
}

const serverBelow = (plan: Plan): number =>
  plan.kind === 'foreign' && plan.step.op === 'scan' ? plan.step.server : 'input' in plan ? serverBelow(plan.input) : 0;

export function shipJoinKeys(env: Env, root: Costed): Costed {
  if (env.catalog.all('server').length === 0 || !env.settings.isOn('skerry.pushdown')) return root;
  const visit = (original: Plan): Plan => {
    const plan = mapPlan(original, visit);
    if (plan.kind !== 'join') return plan;
    const saving = (option: [Plan, number] | undefined, side: Plan) =>
      option ? (side.estimate?.cost ?? 0) - option[1] : 0;
    const [intoRight, intoLeft] = [shipped(env, plan, false), shipped(env, plan, true)];
    return (saving(intoLeft, plan.left) > saving(intoRight, plan.right) ? intoLeft : intoRight)?.[0] ?? plan;
  };
  return visit(root) as Costed;
}
