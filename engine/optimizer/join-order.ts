// Join order. A greedy plan comes first, and then, if it is costly enough to repay the search, dynamic programming.
import type { Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { byOrder, type Choices, cheapestOf } from './cost.ts';
import { type Edge, type Equals, JoinGraph, type Leaf, type Mask } from './join-graph.ts';
import { bestSpreads, joinChoices } from './join-placement.ts';
import { type JoinSpec, specOf } from './join-spec.ts';
import type { Planner } from './planner.ts';

const MAX_EXHAUSTIVE_INPUTS = 12;
/** What costing one pair of inputs takes, in the units of plan costs. */
const PAIR_COST = 20;
const MAX_PAIRS = 4000;
/** Besides the cheapest way to make a set, this many more are kept for the orders that they may give. */
const RUNNERS_UP = 2;

/** Some of the inputs, joined. */
interface Relation {
  readonly mask: Mask;
  readonly choices: Choices;
  /** All that it shares a condition with. */
  readonly neighbours: Mask;
  /** Those that touch it and have not been applied in full. */
  readonly edges: readonly Edge[];
  readonly equals: readonly Equals[];
  /** Set for a single input that has yet to be attached. */
  readonly attachment?: Leaf['attachment'];
}

interface Step {
  readonly left: Relation;
  readonly right: Relation;
  readonly spec: JoinSpec;
  /** For an attachment: conjuncts on its result. */
  readonly after: readonly Expr[];
}

const covers = (outer: Mask, inner: Mask): boolean => (inner & ~outer) === 0n;
const costOf = ({ cheapest }: Choices): number => cheapest.estimate.cost;
const union = <T>(a: readonly T[], b: readonly T[]): T[] => [...new Set([...a, ...b])];

export function orderJoins(planner: Planner, plan: Plan): Choices {
  const search = new Search(planner, new JoinGraph(planner, plan));
  const greedy = search.greedy();
  const { length } = search.inputs;
  const budget = Math.min(MAX_PAIRS, costOf(greedy) / PAIR_COST);
  if (length < 3 || length > MAX_EXHAUSTIVE_INPUTS || budget < length * length) return greedy;
  const best = search.exhaustive(budget, costOf(greedy));
  return best && costOf(best) <= costOf(greedy) ? best : greedy;
}

class Search {
  readonly inputs: readonly Relation[];

  constructor(
    private readonly planner: Planner,
    private readonly graph: JoinGraph,
  ) {
    this.inputs = graph.leaves.map(({ plan, mask, attachment }) => {
      const touches = (link: { mask: Mask }) => (link.mask & mask) !== 0n;
      const [edges, equals] = [graph.edges.filter(touches), graph.equals.filter(touches)];
      let neighbours = attachment?.needs ?? 0n;
      for (const link of [...edges, ...equals]) neighbours |= link.mask;
      for (const other of graph.leaves) if (other.attachment && other.attachment.needs & mask) neighbours |= other.mask;
      return { mask, choices: planner.joinInput(plan), neighbours, edges, equals, attachment };
    });
    const { estimates } = planner;
    for (const [conjunct, implied] of graph.implications)
      estimates.assume(conjunct, estimates.selectivity([conjunct]) / estimates.selectivity(implied));
  }

  /** Always the connected pair with the smallest result first. */
  greedy(): Choices {
    let relations = [...this.inputs];
    let steps = relations.flatMap((a, i) => relations.slice(0, i).flatMap((b) => this.#step(b, a) ?? []));
    const rowsOf = ({ choices }: Relation) => choices.cheapest.estimate.rows;
    const sizeOf = ({ spec, left, right }: Step) => spec.rows + Math.min(rowsOf(left), rowsOf(right)) / 10;
    while (relations.length > 1) {
      const [a, b] =
        steps.length > 0 ? [] : relations.filter(({ attachment }) => !attachment).sort((x, y) => rowsOf(x) - rowsOf(y));
      const step =
        a && b
          ? (this.#step(a, b, true) as Step)
          : steps.reduce((best, next) => (sizeOf(next) < sizeOf(best) ? next : best));
      const joined = this.#relation(step, this.#choices(step));
      relations = relations.filter(({ mask }) => !covers(joined.mask, mask));
      steps = steps.filter(({ left, right }) => ((left.mask | right.mask) & joined.mask) === 0n);
      for (const other of relations) {
        const next = this.#step(joined, other);
        if (next) steps.push(next);
      }
      relations.push(joined);
    }
    return (relations[0] as Relation).choices;
  }

  /** Every connected set from every split of it, smallest first. It gives up after `budget` pairs. */
  exhaustive(budget: number, bound: number): Choices | undefined {
    const bySize: (readonly Relation[])[] = [[], this.inputs];
    for (let size = 2; size <= this.inputs.length; size++) {
      const found = new Map<Mask, { step: Step; ways: Choices[] }>();
      for (let small = 1; small <= size / 2; small++) {
        for (const a of bySize[size - small] ?? []) {
          for (const b of bySize[small] ?? []) {
            const step =
              (a.mask & b.mask) === 0n && (2 * small < size || a.mask < b.mask) ? this.#step(a, b) : undefined;
            if (!step) continue;
            if (--budget < 0) return undefined;
            const known = found.get(a.mask | b.mask) ?? { step, ways: [] };
            found.set(a.mask | b.mask, known);
            // A set has one size, however it is made.
            const rows = step.after.length + known.step.after.length > 0 ? step.spec.rows : known.step.spec.rows;
            known.ways.push(this.#choices({ ...step, spec: { ...step.spec, rows } }));
          }
        }
      }
      const relations = [...found.values()].map(({ step, ways }) => this.#relation(step, bestOf(ways)));
      const isPromising = ({ choices }: Relation) =>
        Math.min(costOf(choices), ...(choices.spreads ?? []).map(({ local }) => costOf(local))) <= bound;
      bySize.push(relations.filter(isPromising));
    }
    return bySize.at(-1)?.[0]?.choices;
  }

  /** How two relations would be joined, if they may be and, unless `anyway`, share a condition. */
  #step(a: Relation, b: Relation, anyway = false): Step | undefined {
    if (!anyway && (a.neighbours & b.mask) === 0n) return undefined;
    const [left, right] = a.attachment ? [b, a] : [a, b];
    const { attachment } = right;
    if (left.attachment || (attachment && !covers(left.mask, attachment.needs))) return undefined;
    const mask = left.mask | right.mask;
    const due = union(left.edges, right.edges).flatMap((edge) => (covers(mask, edge.mask) ? edge.conjunct : []));
    const { cheapest } = left.choices;
    if (attachment) {
      const spec = specOf(this.planner, attachment.type, cheapest, right.choices.cheapest, attachment.conjuncts);
      return { left, right, spec, after: due };
    }
    const shared = right.equals.filter((equals) => (equals.mask & left.mask) !== 0n);
    // Several keys are best taken from one input, where they are known to be a compound key.
    const weight = (input: Mask) => shared.filter((equals) => equals.mask & input).length;
    const memberIn = ({ members }: Equals, side: Mask) =>
      members
        .filter((member) => member.mask & side)
        .reduce((best, next) => (weight(next.mask) > weight(best.mask) ? next : best)).column;
    const conjuncts = [
      ...shared.map((equals) => this.graph.equality(memberIn(equals, left.mask), memberIn(equals, right.mask))),
      ...due,
    ];
    if (conjuncts.length === 0 && !anyway) return undefined;
    return { left, right, spec: specOf(this.planner, 'inner', cheapest, right.choices.cheapest, conjuncts), after: [] };
  }

  #choices({ left, right, spec, after }: Step): Choices {
    return this.planner.filtered(joinChoices(this.planner, spec, left.choices, right.choices), after);
  }

  #relation({ left, right }: Step, choices: Choices): Relation {
    const mask = left.mask | right.mask;
    const isOpen = (link: { mask: Mask }) => !covers(mask, link.mask);
    return {
      mask,
      choices,
      neighbours: left.neighbours | right.neighbours,
      edges: union(left.edges, right.edges).filter(isOpen),
      equals: union(left.equals, right.equals).filter(isOpen),
    };
  }
}

function bestOf(ways: readonly Choices[]): Choices {
  const kept = ways.toSorted((a, b) => costOf(a) - costOf(b)).slice(0, 1 + RUNNERS_UP);
  return {
    ...(kept[0] as Choices),
    ordered: byOrder((keys, part) =>
      cheapestOf(
        kept.map((way) => way.ordered(keys, part)),
        part,
      ),
    ),
    spreads: bestSpreads(ways.flatMap(({ spreads }) => spreads ?? [])),
  };
}
