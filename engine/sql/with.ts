// WITH. A query that is read once and has no effects is put in place of its name, so that filters reach into it.
import type { CommonTableExpr, WithClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { type Expr, someExpr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { isVolatile, outerReferencesOf, partsOf } from '../algebra/walk.ts';
import { allAs, as } from './ast.ts';
import type { NamedRows } from './named-rows.ts';
import { scanOfKept, withColumnNames } from './named-rows.ts';
import { bindQuery } from './query.ts';
import { freeReferences, referencesTo } from './recursion-rules.ts';
import { bindRecursiveTerms, recursiveUnionOf } from './recursive.ts';
import type { Scope } from './scope.ts';
import type { BoundQuery } from './targets.ts';

function bindRecursive(outer: Scope, node: CommonTableExpr): BoundQuery {
  const select = recursiveUnionOf(node);
  return bindWith(outer.nested(), select, (scope) => bindRecursiveTerms(scope, node, select));
}

/** In a chain of queries, each holds the plans of all that came before it. */
const knownEffects = new WeakMap<Plan, boolean>();

function hasEffects(catalog: Catalog, plan: Plan): boolean {
  let found = knownEffects.get(plan);
  if (found !== undefined) return found;
  const { inputs, expressions } = partsOf(plan);
  const inSubquery = (expr: Expr) => expr.kind === 'subquery' && hasEffects(catalog, expr.plan);
  found =
    plan.kind === 'lock' ||
    inputs.some((input) => hasEffects(catalog, input)) ||
    expressions.some((expr) => isVolatile(catalog, expr) || someExpr(expr, inSubquery));
  knownEffects.set(plan, found);
  return found;
}

/** How often each name is read, apart from by the query that has it. */
function countReaders(body: object, nodes: readonly CommonTableExpr[]): Map<string | undefined, number> {
  const counts = new Map<string | undefined, number>();
  for (const reader of [body, ...nodes] as CommonTableExpr[]) {
    for (const { range } of freeReferences(reader))
      if (range.relname !== reader.ctename) counts.set(range.relname, (counts.get(range.relname) ?? 0) + 1);
  }
  return counts;
}

class WithQuery {
  /** Set once something reads it by a scan, and always if it writes. */
  kept: PlanOf<'with'>['queries'][number] | undefined;
  readonly name: string;
  readonly #writes: boolean;
  #bound: BoundQuery | undefined;
  #isBinding = false;
  #isTaken = false;

  constructor(
    private readonly node: CommonTableExpr,
    /** The level that it belongs to, seeing the WITH queries that it may read. */
    private readonly scope: () => Scope,
    private readonly mayRecurse: boolean,
    private readonly readers: number | undefined,
  ) {
    this.name = must(node.ctename);
    this.#writes = !as(node.ctequery, 'SelectStmt');
  }

  bind(): BoundQuery {
    if (this.#isBinding) throw unsupported('mutual recursion between WITH items', this.node.location);
    this.#bound ??= this.#bindAfresh();
    if (this.#writes) this.#keep(this.#bound);
    return this.#bound;
  }

  readonly read: NamedRows = (location) => {
    const query = this.bind();
    if (this.#writes && query.columns.length === 0)
      throw new SqlError(SqlState.featureNotSupported, `WITH query "${this.name}" does not have a RETURNING clause`, {
        location,
      });
    if (!this.#inlines(query.plan))
      return scanOfKept(
        this.scope(),
        this.#keep(query),
        this.name,
        query,
        outerReferencesOf(query.plan),
        query.plan.kind === 'recursive',
      );
    // Each use needs columns of its own.
    const own = this.#isTaken ? this.#bindAfresh() : query;
    this.#isTaken = true;
    return own;
  };

  #inlines(plan: Plan): boolean {
    const { catalog } = this.scope().binder;
    const { ctematerialized: asked } = this.node;
    if (this.#writes || asked === 'CTEMaterializeAlways' || hasEffects(catalog, plan)) return false;
    return asked === 'CTEMaterializeNever' || this.readers === 1;
  }

  #keep({ plan, columns }: BoundQuery): number {
    this.kept ??= {
      id: this.scope().binder.newId(),
      name: this.name,
      plan,
      columns: columns.map(({ column }) => column),
      writes: this.#writes,
    };
    return this.kept.id;
  }

  #bindAfresh(): BoundQuery {
    const { node } = this;
    this.#isBinding = true;
    const recurses = this.mayRecurse && referencesTo(this.name, node.ctequery).length > 0;
    if (!recurses && (node.search_clause || node.cycle_clause))
      throw new SqlError(SqlState.syntaxError, 'WITH query is not recursive', { location: node.location });
    const query = recurses
      ? bindRecursive(this.scope(), node)
      : withColumnNames(node, bindQuery(this.scope().nested(), must(node.ctequery)));
    this.#isBinding = false;
    return query;
  }
}

/** Binds a statement or query, with the names that its WITH clause gives. */
export function bindWith<Q extends BoundQuery>(
  outer: Scope,
  statement: { withClause?: WithClause },
  bindBody: (scope: Scope) => Q,
): Q {
  if (!statement.withClause) return bindBody(outer);
  const { ctes, recursive = false } = statement.withClause;
  const nodes = allAs(ctes, 'CommonTableExpr');
  const positions = new Map<string, number>();
  const readers = countReaders({ ...statement, withClause: undefined }, nodes);
  const seeing = (count: number) =>
    outer.naming((name) => {
      const position = positions.get(name) ?? count;
      return position < count ? queries[position]?.read : undefined;
    });
  const queries: WithQuery[] = nodes.map((node, i) => {
    const { ctename: name = '', location } = node;
    if (positions.has(name))
      throw new SqlError(SqlState.duplicateAlias, `WITH query name "${name}" specified more than once`, { location });
    if (as(node.ctequery, 'MergeStmt')) throw unsupported('MERGE in a WITH query', location);
    if (!as(node.ctequery, 'SelectStmt') && !outer.level.isTop)
      throw new SqlError(
        SqlState.featureNotSupported,
        'WITH clause containing a data-modifying statement must be at the top level',
        { location },
      );
    positions.set(name, i);
    return new WithQuery(node, () => seeing(recursive ? nodes.length : i), recursive, readers.get(name));
  });
  for (const query of queries) query.bind();
  const body = bindBody(seeing(nodes.length));
  const kept = queries.flatMap((query) => query.kept ?? []);
  return kept.length > 0 ? { ...body, plan: { kind: 'with', input: body.plan, queries: kept } } : body;
}
