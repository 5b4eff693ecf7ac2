// GROUP BY, with GROUPING SETS, ROLLUP and CUBE.

import type { GroupingFunc, SelectStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { primaryKeyOf } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { type ColumnRef, caseOf, constant, type Expr, FALSE, or, sameExpr, TRUE } from '../algebra/expression.ts';
import type { AggregateCall } from '../algebra/plan.ts';
import { type Assignment, filter, ONE_ROW, type Plan, passThrough } from '../algebra/plan.ts';
import { mapPlan, outputOf, replaceIn } from '../algebra/walk.ts';
import { ownerOf } from './aggregates.ts';
import { type Ast, as } from './ast.ts';
import { bindExpression } from './expression.ts';
import { bindListItem } from './order.ts';
import { inTwoSteps } from './reaggregation.ts';
import type { NamedColumn, Scope } from './scope.ts';

const MAX_SETS = 4096;
const MAX_CUBE = 12;
const MAX_GROUPING_ARGS = 31;

/** Positions in the list of keys. */
type KeySet = readonly number[];

const groupingError = (message: string, location?: number) =>
  new SqlError(SqlState.groupingError, message, { location });

export function bindGroupingCall(scope: Scope, { args: nodes = [], location }: GroupingFunc): ColumnRef {
  if (nodes.length > MAX_GROUPING_ARGS)
    throw new SqlError(SqlState.tooManyArguments, `GROUPING must have fewer than ${MAX_GROUPING_ARGS + 1} arguments`, {
      location,
    });
  const args = nodes.map((node) => bindExpression(scope, node));
  const { level, binder } = ownerOf(scope, args, 'grouping operations', location);
  const known = level.groupingCalls.find((call) => sameExpr(call.args, args));
  const column = known?.column ?? binder.newColumn({ type: int4.oid }, 'grouping');
  if (!known) level.groupingCalls.push({ column, args });
  return column;
}

function product(factors: readonly (readonly KeySet[])[]): KeySet[] {
  return factors.reduce<KeySet[]>(
    (sets, choices) => {
      if (sets.length * choices.length > MAX_SETS)
        throw new SqlError(SqlState.statementTooComplex, `too many grouping sets present (maximum ${MAX_SETS})`);
      return sets.flatMap((set) => choices.map((choice) => [...set, ...choice]));
    },
    [[]],
  );
}

/** A grouped query's keys. Expressions above the aggregate are rewritten to read its output. */
export class Grouping {
  readonly keys: Expr[] = [];
  readonly #sets: KeySet[];
  readonly #groups: Assignment[];

  constructor(
    private readonly scope: Scope,
    { groupClause = [], groupDistinct }: SelectStmt,
    private readonly targets: readonly NamedColumn[],
  ) {
    const sets = product(groupClause.map((item) => this.#setsOf(item)));
    this.#sets = groupDistinct
      ? [...new Map(sets.map((set) => [String([...new Set(set)].sort()), set])).values()]
      : sets;
    // A key that is in every set keeps its id, so that what is known of it, such as its order, still applies.
    this.#groups = this.keys.map((value, i) =>
      value.kind === 'column' && scope.level.columns.has(value.id) && this.#isInEverySet(i)
        ? passThrough(value)
        : { column: scope.binder.newColumn(value), value },
    );
  }

  lift(expr: Expr): Expr {
    return replaceIn(expr, (part) => {
      const group =
        part.kind === 'const' && !this.keys.includes(part)
          ? undefined
          : (this.#groups.find(({ value }) => value === part) ??
            this.#groups.find(({ value }) => sameExpr(value, part)));
      if (group || part.kind !== 'column' || !this.scope.level.columns.has(part.id)) return group?.column;
      if (!this.#followsFromKey(part)) {
        const name = [part.qualifier ?? [], part.name].flat().join('.');
        throw groupingError(`column "${name}" must appear in the GROUP BY clause or be used in an aggregate function`);
      }
      this.#groups.push(passThrough(part));
      return part;
    });
  }

  /** Call it after every `lift`, since those can add keys. */
  aggregate(input: Plan): Plan {
    const { aggregates, groupingCalls, directArgs } = this.scope.level;
    for (const arg of directArgs) this.lift(arg);
    if (this.#sets.length > 1) return this.#fromFinest(input) ?? this.#overSets(input, this.#groups, aggregates);
    // With nothing to group by or to add up, the one row of the result does not depend on the input at all.
    if (this.#groups.length + aggregates.length + groupingCalls.length === 0) return ONE_ROW;
    const plan: Plan = { kind: 'aggregate', input, groups: this.#groups, aggregates };
    if (groupingCalls.length === 0) return plan;
    const masks = groupingCalls.map(({ column, args }) => ({ column, value: this.#mask(args, must(this.#sets[0])) }));
    return { kind: 'project', input: plan, columns: [...outputOf(plan).map(passThrough), ...masks] };
  }

  /** Groups by all keys first, where the rows are, so that the sets are made from far fewer. */
  #fromFinest(input: Plan): Plan | undefined {
    const { binder, level } = this.scope;
    const steps =
      this.keys.length > 0 && level.directArgs.length === 0 ? inTwoSteps(binder, level.aggregates) : undefined;
    if (!steps) return undefined;
    const finest = this.#groups.map(({ column, value }) => ({
      column: column === value ? column : binder.newColumn(value),
      value,
    }));
    const groups = this.#groups.map(({ column }, i) => ({ column, value: must(finest[i]).column }));
    const plan = this.#overSets(
      { kind: 'aggregate', input, groups: finest, aggregates: steps.parts },
      groups,
      steps.wholes,
    );
    return { kind: 'project', input: plan, columns: [...outputOf(plan).map(passThrough), ...steps.results] };
  }

  /**
   * One pass serves all sets: each row is paired with each set, and grouped with the keys outside that set made
   * NULL. An empty set gives a row even for no input, which the full join supplies and no aggregate counts.
   */
  #overSets(source: Plan, groups: readonly Assignment[], aggregates: readonly AggregateCall[]): Plan {
    const { binder, level } = this.scope;
    const flag = () => binder.newColumn({ type: bool.oid });
    const [number, isEmpty, isReal] = [binder.newColumn({ type: int4.oid }, 'grouping set'), flag(), flag()];
    const optional = groups.flatMap(({ column, value }, key) =>
      this.#isInEverySet(key) ? [] : { key, column, value, computed: binder.newColumn(value), isActive: flag() },
    );
    const masks = level.groupingCalls.map(({ column }) => column);
    const sets: Plan = {
      kind: 'values',
      columns: [number, isEmpty, ...optional.map(({ isActive }) => isActive), ...masks],
      rows: this.#sets.map((set, i) => [
        constant(int4.oid, i),
        constant(bool.oid, set.length === 0),
        ...optional.map(({ key }) => constant(bool.oid, set.includes(key))),
        ...level.groupingCalls.map(({ args }) => this.#mask(args, set)),
      ]),
    };
    const columns = [
      ...outputOf(source).map(passThrough),
      ...optional.map(({ computed, value }) => ({ column: computed, value })),
      { column: isReal, value: TRUE },
    ];
    const padded = this.#sets.some((set) => set.length === 0);
    const pairs: Plan = {
      kind: 'join',
      type: padded ? 'full' : 'inner',
      left: { kind: 'project', input: source, columns },
      right: sets,
      conjuncts: [],
    };
    const masked = optional.map(({ column, computed, isActive }) => ({
      column,
      value: caseOf(isActive, computed, constant(computed.type, null)),
    }));
    // A direct argument belongs to the group and not to the row, so it sees the keys as the set has them.
    const inGroup = (part: Expr) => masked[optional.findIndex(({ value }) => sameExpr(value, part))]?.value;
    const direct = (expr: Expr) =>
      replaceIn(expr, (part) => (level.directArgs.includes(part) ? replaceIn(part, inGroup) : undefined));
    const plan: Plan = {
      kind: 'aggregate',
      input: padded ? filter(pairs, [or([isReal, isEmpty])]) : pairs,
      groups: [
        ...[number, ...masks].map(passThrough),
        ...groups.filter((_, key) => this.#isInEverySet(key)),
        ...masked,
      ],
      aggregates: aggregates.map((call) =>
        padded ? { ...call, filter: call.filter ? caseOf(isReal, call.filter, FALSE) : isReal } : call,
      ),
    };
    return mapPlan(plan, (input) => input, direct);
  }

  #isItem(expr: Expr): boolean {
    return this.targets.some(({ value }) => value === expr);
  }

  #isInEverySet(key: number): boolean {
    return key >= this.keys.length || this.#sets.every((set) => set.includes(key));
  }

  /** What GROUPING gives for a set: a bit for each argument that is not in it. */
  #mask(args: readonly Expr[], set: KeySet): Expr {
    const bits = args.map((arg) => {
      const key = this.keys.findIndex((other) => sameExpr(other, arg));
      if (key < 0)
        throw groupingError('arguments to GROUPING must be grouping expressions of the associated query level');
      return Number(!set.includes(key));
    });
    return constant(int4.oid, Number.parseInt(bits.join(''), 2));
  }

  #setsOf(node: Ast): KeySet[] {
    const { kind, content = [], location } = as(node, 'GroupingSet') ?? {};
    if (!kind) return [this.#keysOf(node)];
    if (kind === 'GROUPING_SET_SETS') return content.flatMap((item) => this.#setsOf(item));
    const units = content.map((item) => this.#keysOf(item));
    if (kind !== 'GROUPING_SET_CUBE') return [...units.map((_, i) => units.slice(0, units.length - i).flat()), []];
    if (units.length > MAX_CUBE)
      throw new SqlError(SqlState.tooManyColumns, `CUBE is limited to ${MAX_CUBE} elements`, { location });
    return product(units.map((unit) => [unit, []]));
  }

  /** Here `(a, b)` is two keys, and only `ROW(a, b)` is one. */
  #keysOf(node: Ast): number[] {
    const row = as(node, 'RowExpr');
    if (row?.row_format === 'COERCE_IMPLICIT_CAST') return (row.args ?? []).flatMap((item) => this.#keysOf(item));
    const { level } = this.scope;
    const key = bindListItem(this.scope.in({ name: 'GROUP BY', allowsSets: true }), node, this.targets);
    if (level.readsAny(key, [...level.aggregates, ...level.groupingCalls]))
      throw groupingError('aggregate functions are not allowed in GROUP BY');
    if (level.readsAny(key, level.windowCalls))
      throw new SqlError(SqlState.windowingError, 'window functions are not allowed in GROUP BY');
    // Two items of the select list are two keys, even if they are alike.
    const known = this.keys.findIndex(
      (other) => other === key || (sameExpr(other, key) && !(this.#isItem(other) && this.#isItem(key))),
    );
    return [known >= 0 ? known : this.keys.push(key) - 1];
  }

  /** Whether every set has the primary key of the column's table, so that it has one value in each group. */
  #followsFromKey({ id }: ColumnRef): boolean {
    const { relation, row } =
      this.scope.level.items.find((range) => range.row?.some((column) => column.id === id)) ?? {};
    const key = relation?.kind === 'table' ? primaryKeyOf(relation) : undefined;
    const isKey = (column: number) =>
      this.keys.some((value, i) => sameExpr(value, row?.[column]) && this.#isInEverySet(i));
    if (!key || key.constraint?.deferrable || !key.keys.every(({ column }) => isKey(column))) return false;
    this.scope.binder.observer?.needs(key.oid);
    return true;
  }
}
