// The ways to join two inputs in one place: merge, hash, a lookup for each left row or batch of them, or a plain loop.
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { ascending, type JoinType, type PlanOf, type SortKey } from '../algebra/plan.ts';
import { outerColumnsOf, outputOf } from '../algebra/walk.ts';
import { sieved, withBitVector } from './bit-vectors.ts';
import { byOrder, type Choices, COST, type Costed, canShip, cheapestOf } from './cost.ts';
import { flipped, type JoinKey, type JoinSpec } from './join-spec.ts';
import type { Planner } from './planner.ts';
import { HERE, type Share } from './sites.ts';

const LOOKUP_BATCH_ROWS = 1024;
/** Past this size a hash table no longer fits the processor's cache. */
const CACHED_ROWS = 100_000;

type JoinFields = Omit<PlanOf<'join'>, 'kind' | 'type' | 'left'>;

const bare = (keys: readonly JoinKey[]) => keys.map(({ left, right }) => ({ left, right }));

/** The plans that have one input on the left. */
class OneWay {
  readonly #type: JoinType;

  constructor(
    private readonly planner: Planner,
    private readonly spec: JoinSpec,
    private readonly outer: Choices,
    private readonly inner: Choices,
    private readonly share: Share,
  ) {
    this.#type = spec.type;
  }

  best(order: readonly SortKey[], part = 1): Costed | undefined {
    const { outer, spec, planner } = this;
    const isFree = order.length === 0;
    if (!isFree && this.#type === 'full') return undefined;
    const ids = isFree && part === 1 ? undefined : planner.idsOf(outer.cheapest);
    const left = !ids
      ? outer.cheapest
      : order.every(({ column }) => ids.has(column.id))
        ? (outer.ordered(order, part) ?? (isFree ? outer.cheapest : undefined))
        : undefined;
    if (spec.lateral) return left && this.#repeating(left, this.inner.cheapest, spec.conjuncts);
    const keys = spec.keys.filter(({ left, right }) => left.kind === 'column' && right.kind === 'column');
    const hashed = isFree && spec.keys.length > 0;
    const streaming = cheapestOf(
      [
        hashed ? this.#hash(false) : undefined,
        hashed && this.#type !== 'inner' && this.#type !== 'full' ? this.#hash(true) : undefined,
        left && this.#loop(left),
      ],
      part,
    );
    return cheapestOf(
      [
        this.#merge(keys, order),
        keys.length > 1 ? this.#merge(keys.toReversed(), order) : undefined,
        left && this.#lookUp(left, part < 1 ? undefined : streaming),
        streaming,
      ],
      part,
    );
  }

  /** `startup` is spent before the first row, and `running` spread over the rest. */
  #join(left: Costed, fields: JoinFields, startup: number, running: number): Costed {
    const { rows } = this.spec;
    const cost = left.estimate.cost + startup + running + rows * COST.evaluate * this.share.scale;
    return {
      kind: 'join',
      type: this.#type,
      left,
      ...fields,
      estimate: { rows, startup: left.estimate.startup + startup, cost },
    };
  }

  #without(used: readonly JoinKey[]): Expr[] {
    return this.spec.conjuncts.filter((conjunct) => !used.some((key) => key.conjunct === conjunct));
  }

  #hash(buildsLeft: boolean): Costed {
    const { planner, spec, share } = this;
    const [builder, prober] = buildsLeft ? [this.outer, this.inner] : [this.inner, this.outer];
    const seen = buildsLeft ? flipped(spec) : spec;
    // Probe rows with no match may be dropped early, unless they are part of the result.
    const drops = buildsLeft || spec.type === 'inner' || spec.type === 'semi';
    const { build, probe } = (drops &&
      prober.remote &&
      withBitVector(planner, builder.cheapest, prober.cheapest, seen.keys, share)) || {
      build: builder.cheapest,
      probe: drops ? sieved(planner, builder.cheapest, prober.cheapest, seen.keys) : prober.cheapest,
    };
    const [built, probed] = [build.estimate.rows, probe.estimate.rows];
    const bytes = built * planner.estimates.bytesOf(outputOf(build));
    const spilled =
      bytes / share.count > planner.workMem ? bytes + probed * planner.estimates.bytesOf(outputOf(probe)) : 0;
    const misses = built / share.count > CACHED_ROWS ? 2 : 1;
    const building =
      (built * COST.hashBuild * misses + spilled * COST.spillByte) * share.scale + planner.penalty('hashjoin');
    // A probe that finds nothing mostly ends at a bitmap of the keys.
    const probing =
      ((probed + 3 * Math.min(probed, buildsLeft ? probed : spec.rows)) / 4) * COST.hashProbe * misses * share.scale;
    const fields = { method: 'hash', keys: bare(spec.keys), conjuncts: this.#without(spec.keys) } as const;
    if (!buildsLeft) return this.#join(probe, { ...fields, right: build }, build.estimate.cost + building, probing);
    const before = probe.estimate.cost + building + probing + built * COST.evaluate * share.scale;
    return this.#join(build, { ...fields, right: probe, buildsLeft }, before, 0);
  }

  #loop(left: Costed): Costed {
    const { planner, spec, share } = this;
    const right = this.inner.cheapest;
    const { rows, cost } = right.estimate;
    // The estimate may be far too low, and a loop then costs much more than a hash table would have.
    const caution = spec.keys.length > 0 ? 10 : 0;
    const pairs = ((left.estimate.rows + caution) * (rows + caution)) / share.count;
    const startup = planner.penalty('nestloop') + cost + rows * COST.makeRow * share.scale;
    return this.#join(
      left,
      { right, method: 'loop', conjuncts: spec.conjuncts },
      startup,
      pairs * COST.compare * share.scale,
    );
  }

  #repeating(left: Costed, right: Costed, conjuncts: readonly Expr[]): Costed {
    const running = left.estimate.rows * right.estimate.cost * this.share.scale;
    return this.#join(left, { right, method: 'loop', conjuncts }, this.planner.penalty('nestloop'), running);
  }

  #lookUp(left: Costed, rival: Costed | undefined): Costed | undefined {
    const { planner, spec, inner, share } = this;
    const { rows, cost } = left.estimate;
    const least = cost + rows * COST.keyLookup * share.scale;
    const isBeaten = rival && least > rival.estimate.cost;
    if (!inner.restricted || this.#type === 'full' || isBeaten) return undefined;
    const pushed = spec.conjuncts.filter((conjunct) => canShip(planner.env.catalog, conjunct));
    const found = pushed.length > 0 ? inner.restricted(pushed) : undefined;
    if (!found || (found.cheapest.estimate.cost > inner.cheapest.estimate.cost / 2 && !planner.penalty('hashjoin')))
      return undefined;
    const right = found.cheapest;
    const conjuncts = spec.conjuncts.filter((conjunct) => !pushed.includes(conjunct));
    const single = this.#repeating(left, right, conjuncts);
    if (!found.remote || right.kind !== 'gather' || rows < 2 || outerColumnsOf(right).size === 0) return single;
    const calls = Math.min(rows, Math.ceil(rows / LOOKUP_BATCH_ROWS) * right.fragments.length) * COST.remoteCall;
    const each = (right.input.estimate?.cost ?? 0) + 2 * (1 + right.estimate.rows) * (COST.shipRow + COST.makeRow * 4);
    const batched = this.#join(
      left,
      { right, method: 'batch', conjuncts },
      planner.penalty('nestloop') + COST.remoteCall,
      (calls + rows * each) * share.scale,
    );
    return cheapestOf([single, batched]);
  }

  #merge(used: readonly JoinKey[], order: readonly SortKey[]): Costed | undefined {
    const { planner, outer, inner, share } = this;
    // A full merge join cannot tell afterwards which right rows a further condition left unmatched.
    if (used.length === 0 || (this.#type === 'full' && this.#without(used).length > 0)) return undefined;
    const follows = ({ column, descending, nullsFirst }: SortKey, i: number) => {
      const sides = [used[i]?.left, this.#type === 'inner' ? used[i]?.right : undefined] as (ColumnRef | undefined)[];
      return !descending && !nullsFirst && sides.some((side) => side?.id === column.id);
    };
    if (!order.every(follows)) return undefined;
    const keysOf = (side: 'left' | 'right') => used.map((key) => ascending(key[side] as ColumnRef));
    // Sorting both inputs never beats hashing, unless the order is wanted or hashing is not.
    const mustSort = order.length > 0 || planner.penalty('hashjoin') > 0;
    if (!mustSort && !(outer.ordered(keysOf('left')) && inner.ordered(keysOf('right')))) return undefined;
    const left = planner.inOrder(outer, keysOf('left'), undefined, share);
    const right = planner.inOrder(inner, keysOf('right'), undefined, share);
    const merging = (input: Costed, { remote }: Choices) =>
      input.estimate.rows * (COST.mergeRow + (remote ? 0 : COST.makeRow));
    const { startup, cost } = right.estimate;
    return this.#join(
      left,
      { right, method: 'merge', keys: bare(used), conjuncts: this.#without(used) },
      startup + planner.penalty('mergejoin'),
      cost - startup + (merging(left, outer) + merging(right, inner)) * share.scale,
    );
  }
}

export function joinMethods(planner: Planner, spec: JoinSpec, left: Choices, right: Choices, share = HERE): Choices {
  const ways = [new OneWay(planner, spec, left, right, share)];
  if (spec.type === 'inner' && !spec.lateral) ways.push(new OneWay(planner, flipped(spec), right, left, share));
  const ordered = byOrder((order, part) =>
    cheapestOf(
      ways.map((way) => way.best(order, part)),
      part,
    ),
  );
  return { cheapest: ordered([]) as Costed, ordered };
}
