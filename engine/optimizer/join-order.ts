import type { Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { columnsIn, isLateral, outputOf } from '../algebra/walk.ts';
import type { Choices } from './cost.ts';
import { type JoinInput, joinChoices, joinRows } from './join-methods.ts';
import type { Planner } from './planner.ts';

/** A conjunct, and the inputs whose columns it reads. */
interface Edge {
  readonly conjunct: Expr;
  inputs: JoinInput[];
}

export const isReorderable = (plan: Plan): boolean =>
  plan.kind === 'join' && plan.type === 'inner' && !isLateral(plan.left, plan.right);

/** Orders a tree of inner joins greedily: always the connected pair with the smallest result first. */
export function orderJoins(planner: Planner, plan: Plan): Choices {
  const leaves: Plan[] = [];
  const conjuncts: Expr[] = [];
  const flatten = (part: Plan) => {
    if (part.kind !== 'join' || !isReorderable(part)) return void leaves.push(part);
    flatten(part.left);
    flatten(part.right);
    conjuncts.push(...part.conjuncts);
  };
  flatten(plan);

  let inputs = leaves.map((leaf) => planner.choices(leaf));
  const owners = new Map(leaves.flatMap((leaf, i) => outputOf(leaf).map(({ id }) => [id, inputs[i] as JoinInput])));
  let edges: Edge[] = conjuncts.map((conjunct) => ({
    conjunct,
    inputs: [...new Set([...columnsIn(conjunct)].flatMap((id) => owners.get(id) ?? []))],
  }));
  const rowsOf = (input: JoinInput) => input.cheapest.estimate.rows;

  while (inputs.length > 1) {
    const connected = edges.filter((edge) => edge.inputs.length === 2).map((edge) => edge.inputs);
    const pairs = connected.length > 0 ? connected : [inputs.toSorted((a, b) => rowsOf(a) - rowsOf(b)).slice(0, 2)];
    const options = pairs.map((pair) => {
      const [left, right] = inputs.filter((input) => pair.includes(input)) as [JoinInput, JoinInput];
      const within = edges.filter((edge) => edge.inputs.every((input) => pair.includes(input)));
      const on = within.map(({ conjunct }) => conjunct);
      return { left, right, within, on, rows: joinRows(planner, 'inner', rowsOf(left), rowsOf(right), on) };
    });
    const { left, right, within, on } = options.reduce((best, option) => (option.rows < best.rows ? option : best));
    const joined = joinChoices(planner, 'inner', left, right, on);
    const replace = (list: JoinInput[]) => [
      ...new Set(list.map((input) => (input === left || input === right ? joined : input))),
    ];
    inputs = replace(inputs);
    edges = edges.filter((edge) => !within.includes(edge));
    for (const edge of edges) edge.inputs = replace(edge.inputs);
  }
  return inputs[0] as Choices;
}
