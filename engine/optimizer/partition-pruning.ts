// A partitioned table is bound as the union of all its partitions. Before each run, the conditions on its keys say
// which of them can hold a row, so that planning and running take no time for the others.
import type { Env } from '../../catalog/env.ts';
import { must, unlessItFails } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import { argsOf, conjunctsOf, type Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { mapInputsAndSubqueries } from '../algebra/walk.ts';
import { compileValue } from '../executor/evaluate.ts';
import type { Frame } from '../executor/frame.ts';
import { type Expansion, expansionOf, unionOf } from '../sql/partitions.ts';
import { isSameForAllRows } from './facts.ts';
import { searchedArray } from './key-bounds.ts';
import { comparisonIn, type Limit } from './limits.ts';
import { allKeyColumns, chooserOf, sortAlike } from './partition-chooser.ts';
import { fold } from './rules/fold-constants.ts';

/** A conjunct as a test of a column against values that are known when the statement starts. */
function testIn(catalog: Catalog, conjunct: Expr) {
  const isKnown = (operand: Expr) => isSameForAllRows(catalog, operand);
  const [array, [searched]] = [searchedArray(catalog, conjunct), argsOf(conjunct)];
  if (array && searched?.kind === 'column' && isKnown(array) && catalog.type(array.type).element?.oid === searched.type)
    return { column: searched, op: '=' as const, operands: [array], areArrays: true };
  const test = comparisonIn(conjunct, isKnown);
  return test && { ...test, areArrays: false };
}

function compileLimits(catalog: Catalog, { table, scan }: Expansion, conjuncts: readonly Expr[]) {
  const keyColumns = new Set(allKeyColumns(catalog, table));
  return conjuncts.flatMap((conjunct) => {
    const test = testIn(catalog, conjunct);
    const number = scan.columns.find(({ column }) => column.id === test?.column.id)?.number ?? 0;
    if (!test || !keyColumns.has(number)) return [];
    const { type } = must(table.columns[number - 1]);
    if (!sortAlike(catalog, type, test.column.type)) return [];
    const operands = test.operands.map((operand) => compileValue(catalog, operand));
    return (frame: Frame): Limit => {
      const given = operands.map((evaluate) => evaluate(frame));
      const values = test.areArrays ? given.flatMap((array) => (array as SqlArray | null)?.items ?? []) : given;
      return { column: number, type, op: test.op, values: values.filter((value) => value !== null) };
    };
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
  return mapInputsAndSubqueries(
    plan,
    (input) => mapUnions(input, conjunctsFor(input), replace),
    (subquery) => mapUnions(subquery.plan, [], replace),
  );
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
