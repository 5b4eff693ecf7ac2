import type { Env } from '../../catalog/env.ts';
import type { Accumulator } from '../../catalog/functions/function.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { type AggregateCall, ascending, type PlanOf } from '../algebra/plan.ts';
import { type Consume, produce } from './compile.ts';
import { callSite, expressionCode } from './expression-code.ts';
import type { Code, Program } from './program.ts';
import { rowComparator } from './row-order.ts';

export function accumulatorOf(catalog: Catalog, call: AggregateCall): Accumulator {
  const definition = catalog.function(call.fn);
  if (definition.kind !== 'aggregate') throw new Error(`${call.fn} is not an aggregate`);
  const plain = definition.implement(callSite(catalog, call.args, call.column.type));
  return call.distinct || call.order.length > 0 ? sorting(catalog, call, plain) : plain;
}

/** For DISTINCT and ORDER BY: keeps each row's arguments and sort values, and runs the aggregate at the end. */
function sorting(catalog: Catalog, { args, order, distinct }: AggregateCall, plain: Accumulator): Accumulator<Row[]> {
  const columns = [...args, ...order.map(({ value }) => value)].map(
    ({ type }, id): ColumnRef => ({ kind: 'column', id, type }),
  );
  const orderKeys = order.map((key, i) => ({ ...key, column: columns[args.length + i] as ColumnRef }));
  const compare = rowComparator(catalog, columns, [
    ...orderKeys,
    ...(distinct ? columns.slice(0, args.length).map(ascending) : []),
  ]);
  return {
    init: () => [],
    step(rows, ...values: Value[]) {
      rows.push(values);
      return rows;
    },
    final(rows, env: Env) {
      let state = plain.init();
      for (const [i, row] of rows.sort(compare).entries()) {
        if (distinct && i > 0 && compare(row, rows[i - 1] as Row) === 0) continue;
        state = plain.step(state, ...(row.slice(0, args.length) as never[]));
      }
      return plain.final(state, env);
    },
  };
}

function stepCode(program: Program, call: AggregateCall, accumulator: Code, state: Code): Code {
  const values: Expr[] = [...call.args, ...call.order.map(({ value }) => value)];
  const names = values.map(() => program.name('a'));
  const present = program.catalog.function(call.fn).strict
    ? names.slice(0, call.args.length).map((name) => `${name} !== null`)
    : [];
  return `if (${call.filter ? expressionCode(program, call.filter) : true}) {
    ${values.map((value, i) => `const ${names[i]} = ${expressionCode(program, value)};`).join(' ')}
    if (${present.join(' && ') || true}) ${state} = ${accumulator}.step(${[state, ...names]});
  }`;
}

/** A group is an array of its key values and then its aggregates' states. */
export function aggregateCode(program: Program, plan: PlanOf<'aggregate'>, consume: Consume): Code {
  const { groups, aggregates, step } = plan;
  const [table, group, key] = [program.name('groups'), program.name('group'), program.name('key')];
  const accumulators = aggregates.map((call) => program.ref(accumulatorOf(program.catalog, call)));
  const fresh = (keys: readonly Code[]) =>
    `[${[...keys, ...accumulators.map((accumulator) => `${accumulator}.init()`)]}]`;
  const state = (i: number) => `${group}[${groups.length + i}]`;
  const accumulate = () =>
    aggregates
      .map((call, i) =>
        step === 'final'
          ? `${state(i)} = ${accumulators[i]}.merge(${state(i)}, ${program.column(call.column.id)});`
          : stepCode(program, call, accumulators[i] as Code, state(i)),
      )
      .join('\n');
  const emit = () => {
    const columns = [...groups, ...aggregates].map(({ column }) => column);
    const finished = (i: number) => i < groups.length || step === 'partial';
    const valueAt = (i: number) =>
      finished(i) ? `${group}[${i}]` : `${accumulators[i - groups.length]}.final(${group}[${i}], env)`;
    return `${program.declare(columns, valueAt)} ${consume()}`;
  };
  if (groups.length === 0)
    return `const ${group} = ${fresh([])}; ${produce(program, plan.input, accumulate)} { ${emit()} }`;

  const read = produce(program, plan.input, () => {
    const names = groups.map(() => program.name('g'));
    return `${groups.map(({ value }, i) => `const ${names[i]} = ${expressionCode(program, value)};`).join(' ')}
      const ${key} = ${program.hashKey(
        groups.map(({ column }) => column.type),
        names,
      )};
      let ${group} = ${table}.get(${key});
      if (${group} === undefined) ${table}.set(${key}, ${group} = ${fresh(names)});
      ${accumulate()}`;
  });
  return `const ${table} = new Map(); ${read} for (const ${group} of ${table}.values()) { ${program.pace()} ${emit()} }`;
}
