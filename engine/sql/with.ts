// WITH. A query that is read once and has no effects is put in place of its name, so that filters reach into it.
import type { CommonTableExpr, WithClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { isVolatile, outerReferencesOf, partsOf, somePlan } from '../algebra/walk.ts';
import { allAs, as, stringsOf } from './ast.ts';
import { referencesTo } from './recursion-rules.ts';
import { bindRecursive } from './recursive.ts';
import type { NamedColumn, Scope } from './scope.ts';
import { bindQuery } from './statement.ts';
import type { BoundQuery } from './targets.ts';

/** What a name in FROM stands for. Only their names reach the `hidden` columns, and `*` does not. */
export type NamedRows = (location?: number) => BoundQuery & { readonly hidden?: readonly NamedColumn[] };

/** The WITH queries of one level, by name. */
export type WithQueries = ReadonlyMap<string, NamedRows>;

export function withColumnNames(node: CommonTableExpr, query: BoundQuery): BoundQuery {
  const names = stringsOf(node.aliascolnames);
  if (names.length > query.columns.length) {
    const message = `WITH query "${node.ctename}" has ${query.columns.length} columns available but ${names.length} columns specified`;
    throw new SqlError(SqlState.invalidColumnReference, message, { location: node.location });
  }
  return { ...query, columns: query.columns.map((column, i) => ({ ...column, name: names[i] ?? column.name })) };
}

/** A scan of the rows that are kept under `id`. */
export function scanOfKept(
  { binder }: Scope,
  id: number,
  name: string,
  { columns }: Pick<BoundQuery, 'columns'>,
  outer: readonly ColumnRef[] = [],
): BoundQuery {
  const own = columns.map((output) => ({ ...output, column: binder.newColumn(output.column, output.name, name) }));
  return { plan: { kind: 'cteScan', id, name, columns: own.map(({ column }) => column), outer }, columns: own };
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
    private readonly countReaders: () => number,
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
      return scanOfKept(this.scope(), this.#keep(query), this.name, query, outerReferencesOf(query.plan));
    // Each use needs columns of its own.
    const own = this.#isTaken ? this.#bindAfresh() : query;
    this.#isTaken = true;
    return own;
  };

  #inlines(plan: Plan): boolean {
    const { catalog } = this.scope().binder;
    const { ctematerialized: asked } = this.node;
    const hasEffects = (part: Plan) =>
      part.kind === 'lock' || partsOf(part).expressions.some((expr) => isVolatile(catalog, expr));
    if (this.#writes || asked === 'CTEMaterializeAlways' || somePlan(plan, hasEffects)) return false;
    return asked === 'CTEMaterializeNever' || this.countReaders() === 1;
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
  const seeing = (visible: readonly WithQuery[]) =>
    outer.naming(new Map(visible.map(({ name, read }) => [name, read])));
  const queries: WithQuery[] = nodes.map((node, i) => {
    const { ctename: name = '', location } = node;
    if (nodes.findIndex(({ ctename }) => ctename === name) < i)
      throw new SqlError(SqlState.duplicateAlias, `WITH query name "${name}" specified more than once`, { location });
    if (as(node.ctequery, 'MergeStmt')) throw unsupported('MERGE in a WITH query', location);
    if (!as(node.ctequery, 'SelectStmt') && !outer.level.isTop)
      throw new SqlError(
        SqlState.featureNotSupported,
        'WITH clause containing a data-modifying statement must be at the top level',
        { location },
      );
    const readers = [{ ...statement, withClause: undefined }, nodes.filter((other) => other !== node)];
    return new WithQuery(
      node,
      () => seeing(recursive ? queries : queries.slice(0, i)),
      recursive,
      () => referencesTo(name, readers).length,
    );
  });
  for (const query of queries) query.bind();
  const body = bindBody(seeing(queries));
  const kept = queries.flatMap((query) => query.kept ?? []);
  return kept.length > 0 ? { ...body, plan: { kind: 'with', input: body.plan, queries: kept } } : body;
}
