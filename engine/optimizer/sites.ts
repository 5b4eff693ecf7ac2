// Where parts of a plan can run, and what it costs to bring rows from there.
import type { Distribution, NodeName } from '../../catalog/schema/placement.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { ColumnId } from '../algebra/expression.ts';
import type { Plan, PlanOf, SortKey } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { Load } from '../statistics/load.ts';
import { type Choices, COST, type Costed, cheapestOf, costed } from './cost.ts';
import type { Estimates } from './estimates.ts';

/** How the work of an operator divides. Its estimate has the rows of all sites, and the time of the busiest node. */
export interface Share {
  /** How many times it runs. */
  readonly count: number;
  /** The busiest node's time, as a part of the time that this node would take over all of the work. */
  readonly scale: number;
}

export const HERE: Share = { count: 1, scale: 1 };

/** The places that each run a copy of a subplan: a table's fragments, or just nodes. */
export interface Sites extends Share {
  /** The operator that runs the subplan there. */
  readonly operator: Omit<PlanOf<'gather'>, 'input' | 'order'> | Omit<PlanOf<'dispatch'>, 'input' | 'order'>;
  /** By position. */
  readonly nodes: readonly NodeName[];
  readonly distribution: Distribution;
  readonly types: readonly TypeId[];
  /** Bounds rule out some of them, so the subplan does not run at every position. */
  readonly pruned: boolean;
}

/** A result whose rows are divided among sites. */
export interface Spread {
  readonly sites: Sites;
  /** What each site runs. */
  readonly local: Choices;
  /** For each column of the distribution, the columns that equal it. Absent if nothing tells where a row is. */
  readonly keys?: readonly (readonly ColumnId[])[];
}

/** Calls that are made together mostly overlap. */
const latencyOf = (calls: number): number => COST.remoteCall * (1 + (calls - 1) / 4);

/** One planner's view of the cluster. */
export class Topology {
  readonly here: NodeName;
  /** The nodes that are up. */
  readonly nodes: readonly NodeName[];
  readonly #load: Load;
  readonly #loadsSeen = new Map<NodeName, number>();

  constructor(
    private readonly node: Node,
    private readonly estimates: Estimates,
  ) {
    this.here = node.name;
    this.nodes = this.#nodesUp();
    this.#load = node.service(Load);
  }

  #nodesUp(): NodeName[] {
    const { map, peers, name } = this.node;
    return map.nodes.size > 1 ? map.nodeNames().filter((other) => peers.isUp(other)) : [name];
  }

  /** How many times longer work takes there than on an idle node. */
  #slowness(name: NodeName): number {
    if (!this.#loadsSeen.has(name)) this.#loadsSeen.set(name, this.#load.of(name));
    return 1 + (this.#loadsSeen.get(name) ?? 0);
  }

  /** False once a node has come or gone, or, if the plan is costly enough to care, its load has changed much. */
  stillHolds(mindsLoad: boolean): boolean {
    if (this.node.map.nodes.size === 1) return true;
    if (this.#nodesUp().length !== this.nodes.length) return false;
    return (
      !mindsLoad || [...this.#loadsSeen].every(([name, seen]) => Math.abs(this.#load.of(name) - seen) < 2 + seen / 2)
    );
  }

  /** `weights` are the sites' parts of the work. */
  scaleOf(nodes: readonly NodeName[], weights?: readonly number[]): number {
    if (this.node.map.nodes.size === 1) return 1;
    const work = new Map<NodeName, number>();
    let total = 0;
    for (const [i, name] of nodes.entries()) {
      const weight = 1 + (weights?.[i] ?? 0);
      work.set(name, (work.get(name) ?? 0) + weight);
      total += weight;
    }
    return (
      Math.max(...[...work].map(([name, part]) => (part / total) * this.#slowness(name))) / this.#slowness(this.here)
    );
  }

  /** Sites that hold no data. Rows reach them by a hash of columns of these types. */
  workers(nodes: readonly NodeName[], types: readonly TypeId[] = []): Sites {
    return {
      operator: { kind: 'dispatch', nodes },
      nodes,
      distribution: { kind: 'hash', columns: types.map((_, i) => i) },
      types,
      pruned: false,
      count: nodes.length,
      scale: this.scaleOf(nodes),
    };
  }

  /** All nodes but those that are so busy that the others would do better without them. */
  idleNodes(): NodeName[] {
    const least = Math.min(...this.nodes.map((name) => this.#slowness(name)));
    return this.nodes.filter((name) => this.#slowness(name) <= 2 * least);
  }

  /** The least busy node, if it is much less busy than all of these. */
  idlerThan(busy: readonly NodeName[]): NodeName | undefined {
    const limit = Math.min(...busy.map((name) => this.#slowness(name))) / 2;
    return this.nodes
      .filter((name) => this.#slowness(name) <= limit)
      .sort((a, b) => this.#slowness(a) - this.#slowness(b))[0];
  }

  /** The part of the sites' rows that are not on a node. */
  awayFrom({ nodes, distribution }: Sites, at: NodeName): number {
    if (distribution.kind === 'replicated') return nodes.includes(at) ? 0 : 1;
    let away = 0;
    for (const name of nodes) if (name !== at) away++;
    return away / nodes.length;
  }

  /** What one end of a link spends on all of a plan's rows. */
  shipping(plan: Costed, from: readonly NodeName[]): number {
    const slowest = Math.min(...from.map((name) => this.#load.bytesPerMs(name)));
    const perByte = COST.shipByte + (from.some((name) => this.#load.isSlow(name)) ? 1000 / slowest : 0);
    return plan.estimate.rows * (COST.shipRow + this.estimates.bytesOf(outputOf(plan)) * perByte);
  }

  /** Runs `input` at the sites, and brings its rows to one node, merging them if they are in an order. */
  collect(sites: Sites, input: Costed, order: readonly SortKey[] = [], at = this.here): Costed {
    const { rows, startup, cost } = input.estimate;
    const away = this.awayFrom(sites, at);
    const plan = { ...sites.operator, input, order } as Plan;
    const merging = order.length > 0 ? rows * Math.log2(sites.count) * COST.compare * 2 : 0;
    if (away === 0) return costed(plan, rows, startup, cost + merging);
    const latency = latencyOf(sites.count);
    const shipping = this.shipping(input, sites.nodes) * away * (sites.scale + this.scaleOf([at]));
    return costed(plan, rows, startup + latency, cost + latency + shipping + merging);
  }

  /** Runs `input` at a table's fragments, and brings the rows of each to one of `takers`. */
  share(sites: Sites, input: Costed, takers: Sites): Costed {
    const { rows, startup, cost } = input.estimate;
    const latency = latencyOf(sites.count / takers.count);
    const shipping = this.shipping(input, sites.nodes) * (sites.scale + takers.scale);
    const plan = { ...sites.operator, input, order: [], sharedBy: takers.count } as Plan;
    return costed(plan, rows, startup + latency, cost + latency + shipping);
  }

  /** A spread's rows, as one node gets them. */
  collected({ sites, local }: Spread, at = this.here): Choices {
    return {
      cheapest: this.collect(sites, local.cheapest, [], at),
      ordered: (keys, part) => {
        const input = local.ordered(keys, part);
        return input && this.collect(sites, input, keys, at);
      },
      remote: this.awayFrom(sites, at) > 0,
    };
  }

  /** The better of computing it here, and collecting any of its spreads. */
  either(here: Choices, spreads: readonly Spread[]): Choices {
    if (spreads.length === 0) return here;
    const all = [...spreads.map((spread) => this.collected(spread)), here];
    const cheapest = cheapestOf(all.map((choices) => choices.cheapest)) as Costed;
    return {
      cheapest,
      ordered: (keys, part) =>
        cheapestOf(
          all.map((choices) => choices.ordered(keys, part)),
          part,
        ),
      spreads,
      remote: all.find((choices) => choices.cheapest === cheapest)?.remote,
    };
  }
}
