// The source computes counts, sums and extremes for its own groups, each file of a glob by itself. An ordinary
// aggregate in the engine then combines them.
import { must } from '../../catalog/errors.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { Term } from '../../storage/sources/query.ts';
import { isInteger, TYPE } from '../../storage/sources/types.ts';
import { type ColumnRef, constant, type Expr, sameExpr } from '../algebra/expression.ts';
import { type AggregateCall, type Assignment, type Plan, type PlanOf, passThrough } from '../algebra/plan.ts';
import { costsOf, fileCount, groupsOf } from './costs.ts';
import { baseColumnsOf, leafOf, newColumn, newId, overBase, type SourceRead, translatorFor } from './source-read.ts';

const ANY = 2276;

const cast = (arg: Expr, type: TypeId): Expr =>
  arg.type === type ? arg : { kind: 'cast', type, args: [arg], explicit: true };
const sumType = (type: TypeId): TypeId => (type === TYPE.int8 ? TYPE.numeric : isInteger(type) ? TYPE.int8 : type);
const callOf = (fn: string, args: readonly Expr[], column: ColumnRef): AggregateCall => ({
  column,
  fn,
  args,
  distinct: false,
  order: [],
});

export function aggregatedAtSource(read: SourceRead, plan: PlanOf<'aggregate'>): Plan | undefined {
  const { pass, server } = read;
  if (!pass.pushes || read.residual.length > 0 || plan.step) return undefined;
  const translator = translatorFor(read);
  const keys: (Assignment & { term: Term })[] = [];
  const partials: { call: AggregateCall; term: Term }[] = [];
  const finals: AggregateCall[] = [];

  function key(value: Expr, column = newColumn(value)): ColumnRef | undefined {
    const term = translator.term(value);
    if (!term || term.op === 'arg') return undefined;
    keys.push({ column, value, term });
    return column;
  }

  /** The engine's total of what each part of the source computes. */
  function combined(op: 'count' | 'sum' | 'min' | 'max', arg: Expr | undefined, fn?: string): Expr | undefined {
    const operand = arg && (op === 'sum' ? translator.summand(arg) : translator.term(arg));
    if (arg && (!operand || (op[0] === 'm' && !translator.orders(operand)))) return undefined;
    const type = op === 'count' ? TYPE.int8 : op === 'sum' ? sumType(must(arg).type) : must(arg).type;
    const id = fn ?? (op === 'count' ? `count(${arg ? ANY : ''})` : `sum(${arg?.type})`);
    const args = arg ? [arg] : [];
    const same = partials.findIndex(({ call }) => call.fn === id && sameExpr(call.args, args));
    if (same >= 0) return finals.find((call) => call.args[0] === partials[same]?.call.column)?.column;
    const column = newColumn({ type }, op);
    partials.push({ call: callOf(id, args, column), term: translator.aggregate(op, type, operand) });
    const total = newColumn({ type: fn ? type : sumType(type) }, op);
    finals.push(callOf(fn ?? `sum(${type})`, [column], total));
    return total;
  }

  function result(call: AggregateCall): Expr | undefined {
    const { name, schema } = pass.env.catalog.function(call.fn);
    const { type } = call.column;
    if (schema !== 'pg_catalog' || call.order.length > 0 || call.args.length > 1) return undefined;
    const given = call.args[0] && overBase(read, call.args[0]);
    const value = given ?? constant(TYPE.int8, 1);
    const arg: Expr | undefined = call.filter
      ? { kind: 'case', type: value.type, args: [overBase(read, call.filter), value, constant(value.type, null)] }
      : given;
    if (name === 'min' || name === 'max') return combined(name, arg, call.fn);
    if (name !== 'count' && name !== 'sum' && name !== 'avg') return undefined;
    if (call.distinct) {
      // The values become part of the source's groups, so that each comes once from each file.
      const column = arg && key(arg);
      const total = newColumn(call.column, name);
      return column && finals.push({ ...callOf(call.fn, [column], total), distinct: true }) ? total : undefined;
    }
    const count = name === 'sum' ? undefined : combined('count', arg);
    if (name === 'count') return count && { kind: 'coalesce', type, args: [cast(count, type), constant(type, 0)] };
    const sum = combined('sum', arg);
    if (!sum || name === 'sum') return sum && cast(sum, type);
    return count && { kind: 'call', type, fn: `/(${type},${type})`, args: [cast(sum, type), cast(count, type)] };
  }

  const groups = plan.groups.map(({ column, value }) => key(overBase(read, value), newColumn(column, column.name)));
  const results = plan.aggregates.map(result);
  if (groups.includes(undefined) || results.includes(undefined) || keys.length + partials.length === 0)
    return undefined;
  const files = fileCount(server);
  const perFile = Math.min(
    read.rows / files,
    groupsOf(
      server,
      keys.flatMap(({ term }) => (term.op === 'source' ? [] : term)),
    ),
  );
  if (perFile > costsOf(server).maxGroups) return undefined;

  const aggregates = partials.map(({ call }) => call);
  const inputs = baseColumnsOf(read, [...keys.map(({ value }) => value), ...aggregates.flatMap(({ args }) => args)]);
  const id = newId();
  const rows: Plan = { kind: 'foreign', step: { op: 'batch', id }, columns: inputs.columns, inputs: [], args: [] };
  const inEngine: Plan = {
    kind: 'aggregate',
    input: rows,
    groups: keys.map(({ column, value }) => ({ column, value })),
    aggregates,
  };
  const leaf = leafOf(read, {
    columns: [...keys, ...aggregates].map(({ column }) => column),
    select: [...keys, ...partials].map(({ term }) => term),
    groups: keys.length,
    rows: Math.max(1, perFile) * files * read.share,
    fallback: translator.mayOverflow ? { id, plan: inEngine, select: inputs.select } : undefined,
  });
  const regrouped = plan.groups.map(({ column }, i) => ({ column, value: must(groups[i]) }));
  return {
    kind: 'project',
    input: { ...plan, input: leaf, groups: regrouped, aggregates: finals },
    columns: [
      ...plan.groups.map(({ column }) => passThrough(column)),
      ...plan.aggregates.map(({ column }, i) => ({ column, value: must(results[i]) })),
    ],
  };
}
