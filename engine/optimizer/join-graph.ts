// A tree of joins, flattened into its inputs and the conditions between them. Sets of inputs are bit masks.
import { type ColumnId, type ColumnRef, compare, type Expr } from '../algebra/expression.ts';
import type { JoinType, Plan } from '../algebra/plan.ts';
import { columnsIn, idsOf, isLateral, isVolatile, outputOf } from '../algebra/walk.ts';
import type { Planner } from './planner.ts';
import { impliedByOr } from './rules/factor-or.ts';
import { carriedOver, equalColumns } from './transitive-predicates.ts';

export type Mask = bigint;

export interface Leaf {
  plan: Plan;
  readonly mask: Mask;
  /** For the right side of a left, semi or anti join. It joins once all that `conjuncts` read is there, and no other way. */
  attachment?: { readonly type: JoinType; readonly conjuncts: readonly Expr[]; needs: Mask };
}

/** A conjunct that applies as soon as all of `mask` has been joined. */
export interface Edge {
  readonly conjunct: Expr;
  readonly mask: Mask;
}

/** Columns of different inputs that are all equal, so that any two can be joined. */
export interface Equals {
  readonly members: readonly { readonly column: ColumnRef; readonly mask: Mask }[];
  readonly mask: Mask;
}

export const isReorderable = (plan: Plan): boolean =>
  plan.kind === 'join' && plan.type !== 'full' && !isLateral(plan.left, plan.right);

export class JoinGraph {
  readonly leaves: Leaf[] = [];
  readonly edges: Edge[] = [];
  readonly equals: Equals[] = [];
  /** ORs over several inputs, each with what it implies for single ones. */
  readonly implications = new Map<Expr, Expr[]>();
  readonly #owners = new Map<ColumnId, Leaf>();
  readonly #equalities = new Map<string, Expr>();

  constructor(
    private readonly planner: Planner,
    plan: Plan,
  ) {
    const conjuncts: Expr[] = [];
    const all = this.#flatten(plan, conjuncts);
    const classes = new Map<ColumnId, ColumnRef[]>();
    for (const conjunct of conjuncts) {
      if (this.#equate(classes, conjunct)) continue;
      const mask = isVolatile(planner.env.catalog, conjunct) ? all : this.#maskOf(conjunct) || all;
      this.edges.push({ conjunct, mask });
      this.#restrictByOr(conjunct, mask);
    }
    for (const columns of new Set(classes.values())) {
      const members = columns.map((column) => ({ column, mask: this.#ownerOf(column).mask }));
      this.equals.push({ members, mask: members.reduce((mask, member) => mask | member.mask, 0n) });
      this.#carry(columns, columns);
    }
    for (const leaf of this.leaves) {
      for (const pair of leaf.attachment?.conjuncts.map(equalColumns) ?? []) {
        const [own, other] = pair && this.#owners.get(pair[1].id) === leaf ? [pair[1], pair[0]] : (pair ?? []);
        const source = other && this.#owners.get(other.id);
        if (own && other && source && !source.attachment && this.#owners.get(own.id) === leaf)
          this.#carry([other], [own]);
      }
    }
  }

  /** One object for each pair, so that work on a lookup can be remembered. */
  equality(a: ColumnRef, b: ColumnRef): Expr {
    const name = a.id < b.id ? `${a.id}=${b.id}` : `${b.id}=${a.id}`;
    if (!this.#equalities.has(name)) this.#equalities.set(name, a.id < b.id ? compare('=', a, b) : compare('=', b, a));
    return this.#equalities.get(name) as Expr;
  }

  #flatten(plan: Plan, conjuncts: Expr[]): Mask {
    if (
      plan.kind === 'filter' &&
      isReorderable(plan.input) &&
      !plan.conjuncts.some((c) => isVolatile(this.planner.env.catalog, c))
    ) {
      const mask = this.#flatten(plan.input, conjuncts);
      conjuncts.push(...plan.conjuncts);
      return mask;
    }
    if (plan.kind !== 'join' || !isReorderable(plan)) return this.#add(plan).mask;
    const left = this.#flatten(plan.left, conjuncts);
    if (plan.type === 'inner') {
      const right = this.#flatten(plan.right, conjuncts);
      conjuncts.push(...plan.conjuncts);
      return left | right;
    }
    const leaf = this.#add(plan.right);
    const needs = plan.conjuncts.reduce((mask, conjunct) => mask | this.#maskOf(conjunct), 0n) & left;
    leaf.attachment = { type: plan.type, conjuncts: plan.conjuncts, needs: needs || left };
    return left | leaf.mask;
  }

  #add(plan: Plan): Leaf {
    const leaf = { plan, mask: 1n << BigInt(this.leaves.length) };
    this.leaves.push(leaf);
    for (const { id } of outputOf(plan)) this.#owners.set(id, leaf);
    return leaf;
  }

  #ownerOf({ id }: ColumnRef): Leaf {
    return this.#owners.get(id) as Leaf;
  }

  #maskOf(expr: Expr): Mask {
    let mask = 0n;
    for (const id of columnsIn(expr)) mask |= this.#owners.get(id)?.mask ?? 0n;
    return mask;
  }

  /** Joins two columns' classes. One input may have only one member, since no join would compare two of its own. */
  #equate(classes: Map<ColumnId, ColumnRef[]>, conjunct: Expr): boolean {
    const pair = equalColumns(conjunct);
    if (!pair?.every(({ id }) => this.#owners.has(id) && !this.#owners.get(id)?.attachment)) return false;
    const [a, b] = pair.map((column) => classes.get(column.id) ?? [column]) as [ColumnRef[], ColumnRef[]];
    if (a === b) return true;
    const merged = [...a, ...b];
    if (new Set(merged.map((column) => this.#ownerOf(column))).size < merged.length) return false;
    for (const { id } of merged) classes.set(id, merged);
    return true;
  }

  #carry(sources: readonly ColumnRef[], targets: readonly ColumnRef[]): void {
    for (const from of sources) {
      for (const to of targets) {
        if (to === from) continue;
        const target = this.#ownerOf(to);
        const carried = carriedOver(this.planner.env.catalog, this.#ownerOf(from).plan, from, target.plan, to);
        if (carried.length > 0) target.plan = this.planner.restrict(target.plan, carried);
      }
    }
  }

  #restrictByOr(conjunct: Expr, mask: Mask): void {
    if (conjunct.kind !== 'or') return;
    for (const leaf of this.leaves) {
      if ((leaf.mask & mask) === 0n || leaf.attachment) continue;
      const implied = impliedByOr(this.planner.env.catalog, conjunct, idsOf(outputOf(leaf.plan)));
      if (!implied) continue;
      leaf.plan = this.planner.restrict(leaf.plan, [implied]);
      this.implications.set(conjunct, [...(this.implications.get(conjunct) ?? []), implied]);
    }
  }
}
