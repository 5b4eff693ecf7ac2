// A partitioned table is bound as the union of all its partitions. Before each run, the conditions on its keys say
// which of them can hold a row, so that planning and running take no time for the others.
import type { Env } from '../../catalog/env.ts';
import { must, unlessItFails } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { partitionsOf, routerOf } from '../../catalog/schema/partitions.ts';
import { orderOf, type Row } from '../../catalog/types/type.ts';
import { conjunctsOf, type Expr, mapArgs } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapPlan } from '../algebra/walk.ts';
import { compileValue } from '../executor/evaluate.ts';
import type { Frame } from '../executor/frame.ts';
import { type Expansion, expansionOf, unionOf } from '../sql/partitions.ts';
import { isSameForAllRows } from './facts.ts';
import { comparisonIn, exclude, keyColumnsIn, type Limit, limitsOfBound } from './limits.ts';
import { fold } from './rules/fold-constants.ts';

/** Gives the leaves that may hold a row within some limits, which are by column number. */
type Chooser = (asked: readonly Limit[]) => readonly Oid[];

/** The values that a key may have, if the limits name them all and they are not too many to try. */
function pinnedKeys(keyColumns: readonly (number | undefined)[], asked: readonly Limit[]): Row[] | undefined {
  const lists = keyColumns.map((number) => asked.find(({ column, op }) => column === number && op === '=')?.values);
  if (lists.length === 1) return lists[0]?.map((value) => [value]);
  return lists.every((list) => list?.length === 1) ? [lists.map((list) => must(list?.[0]))] : undefined;
}

function compileChooser(catalog: Catalog, root: Table, table: Table): Chooser {
  if (!table.partitioning) return () => [table.oid];
  const route = routerOf(catalog, table);
  const keyColumns = keyColumnsIn(root, table).map((column) => column?.number);
  const children = new Map(
    partitionsOf(catalog, table.oid).map((child) => [
      child.oid,
      { limits: limitsOfBound(catalog, root, child), choose: compileChooser(catalog, root, child) },
    ]),
  );
  return (asked) => {
    const routed = pinnedKeys(keyColumns, asked)?.flatMap((key) => route(key)?.oid ?? []);
    const candidates = routed ? [...new Set(routed)].sort((a, b) => a - b) : [...children.keys()];
    return candidates.flatMap((oid) => {
      const { limits, choose } = must(children.get(oid));
      return asked.some((a) => limits.some((b) => exclude(catalog, a, b))) ? [] : choose(asked);
    });
  };
}

const choosers = (_: Catalog) => new WeakMap<Table, Chooser>();

function chooserOf(catalog: Catalog, table: Table): Chooser {
  const known = catalog.derive(choosers);
  if (!known.has(table)) known.set(table, compileChooser(catalog, table, table));
  return must(known.get(table));
}

const allKeyColumns = (catalog: Catalog, root: Table, table = root): number[] =>
  table.partitioning
    ? [
        ...keyColumnsIn(root, table).flatMap((column) => column?.number ?? []),
        ...partitionsOf(catalog, table.oid).flatMap((child) => allKeyColumns(catalog, root, child)),
      ]
    : [];

/** One for each conjunct that compares a key column with values that are known when the statement starts. */
function compileLimits(catalog: Catalog, { table, scan }: Expansion, conjuncts: readonly Expr[]) {
  const keyColumns = new Set(allKeyColumns(catalog, table));
  return conjuncts.flatMap((conjunct) => {
    const test = comparisonIn(conjunct, (operand) => isSameForAllRows(catalog, operand));
    const number = scan.columns.find(({ column }) => column.id === test?.column.id)?.number ?? 0;
    if (!test || !keyColumns.has(number)) return [];
    const { type } = must(table.columns[number - 1]);
    // The column may have been relabelled, as from varchar to text, or to a type that sorts otherwise.
    if (orderOf(catalog.type(type)).compare !== orderOf(catalog.type(test.column.type)).compare) return [];
    const operands = test.operands.map((operand) => compileValue(catalog, operand));
    return (frame: Frame): Limit => ({
      column: number,
      type,
      op: test.op,
      values: operands.map((evaluate) => evaluate(frame)).filter((value) => value !== null),
    });
  });
}

/** Replaces each union of partitions. `conjuncts` must hold for a row of `plan` to count. */
function mapUnions(
  plan: Plan,
  conjuncts: readonly Expr[],
  replace: (union: Plan, expansion: Expansion, conjuncts: readonly Expr[]) => Plan,
): Plan {
  const expansion = expansionOf(plan);
  if (expansion) return replace(plan, expansion, conjuncts);
  const conjunctsFor = (input: Plan): readonly Expr[] => {
    if (plan.kind === 'project') return conjuncts;
    if (plan.kind === 'filter') return [...conjuncts, ...plan.conjuncts];
    if (plan.kind !== 'join' || plan.type === 'full') return [];
    if (plan.type === 'inner') return [...conjuncts, ...plan.conjuncts];
    return input === plan.left ? conjuncts : plan.conjuncts;
  };
  const inSubqueries = (expr: Expr): Expr => {
    const mapped = mapArgs(expr, inSubqueries);
    return mapped.kind === 'subquery' ? { ...mapped, plan: mapUnions(mapped.plan, [], replace) } : mapped;
  };
  return mapPlan(plan, (input) => mapUnions(input, conjunctsFor(input), replace), inSubqueries);
}

/** For each union that may be pruned, the leaves that stay, or undefined if all do. */
type Choice = readonly (readonly Oid[] | undefined)[];

export class PartitionPruner {
  readonly #unions = new Map<Plan, (frame: Frame) => Choice[number]>();
  /** How many partitions it chooses among. */
  leaves = 0;

  constructor(
    env: Env,
    private readonly plan: Plan,
  ) {
    const { catalog } = env;
    mapUnions(plan, [], (union, expansion, conjuncts) => {
      const folded = conjuncts.flatMap((conjunct) => unlessItFails(() => conjunctsOf(fold(env, conjunct))) ?? []);
      const limits = compileLimits(catalog, expansion, folded);
      if (limits.length === 0) return union;
      const choose = chooserOf(catalog, expansion.table);
      this.leaves += expansion.inputs.size;
      this.#unions.set(union, (frame) => {
        // An operand's error is left for the query to raise, if it comes to that.
        const chosen = unlessItFails(() => choose(limits.map((limitIn) => limitIn(frame))));
        return chosen && chosen.length < expansion.inputs.size ? chosen : undefined;
      });
      return union;
    });
  }

  /** Undefined if every partition is needed. */
  choose(frame: Frame): Choice | undefined {
    const choice = [...this.#unions.values()].map((choose) => choose(frame));
    return choice.some(Boolean) ? choice : undefined;
  }

  planFor(choice: Choice): Plan {
    const chosen = new Map([...this.#unions.keys()].map((union, i) => [union, choice[i]]));
    return mapUnions(this.plan, [], (union, expansion) => {
      const leaves = chosen.get(union);
      return leaves ? unionOf(expansion, leaves) : union;
    });
  }
}
