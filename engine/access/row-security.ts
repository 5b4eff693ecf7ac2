// Puts a table's policies into the statements that read and write it (manual, "Policies Applied by Command Type").
import type { SelectStmt } from 'libpg-query';
import { must } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { PUBLIC } from '../../catalog/schema/access.ts';
import type { StoredQuery } from '../../catalog/schema/definitions.ts';
import type { Oid, Relation, Table } from '../../catalog/schema/objects.ts';
import { isUnderPolicies, type Policy, type PolicyCommand, policiesOf } from '../../catalog/schema/policies.ts';
import { actingAs, denied, hasRightsOf } from '../../catalog/schema/privileges.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { text } from '../../catalog/types/text.ts';
import { and, type ColumnRef, caseOf, constant, type Expr, FALSE, or, sameExpr, TRUE } from '../algebra/expression.ts';
import { filter, type Plan, type PlanOf } from '../algebra/plan.ts';
import { idsOf, mapPlan, readsAny, replaceIn } from '../algebra/walk.ts';
import type { Statement } from '../session/statement.ts';
import { as } from '../sql/ast.ts';
import type { Binder } from '../sql/binder.ts';
import { bindWhere } from '../sql/conditions.ts';
import { rangeOver } from '../sql/ranges.ts';
import { Scope } from '../sql/scope.ts';
import { asPinned } from '../views/expand.ts';
import { currentTree } from '../views/stored-query.ts';
import { barrier } from './barrier.ts';

defineSetting({
  name: 'row_security',
  initial: 'on',
  kind: 'bool',
  description: 'When off, a statement that a policy would apply to is an error.',
});

fn(
  'row_security_active',
  [regclass],
  bool,
  (oid, env) => {
    const table = env.catalog.find(oid);
    return table !== undefined && isUnderPolicies(env, table);
  },
  { volatility: 'stable', needsSession: true },
);

const refusal = fn(
  'refused_row',
  [text],
  bool,
  (message) => {
    throw denied(message);
  },
  { schema: 'skerry', volatility: 'volatile', needsSession: true },
);

/** A constraint has to see every row. */
export const ignoresPolicies = (env: object): boolean => (env as Partial<Statement>).origin === 'latest';

type Clause = 'using' | 'check';
type Row = readonly ColumnRef[];

/** The policies of one table that bind one role. */
export class RowSecurity {
  readonly #policies: readonly Policy[];

  private constructor(
    private readonly binder: Binder,
    private readonly table: Table,
    private readonly viewOwner: Oid | undefined,
  ) {
    const actor = actingAs(binder.env, viewOwner ?? binder.env.user);
    this.#policies = policiesOf(table).filter(({ roles }) =>
      roles.some((role) => role === PUBLIC || hasRightsOf(actor, role)),
    );
  }

  /** For the present reader, who inside a view is its owner. Undefined if no policy binds them. */
  static of(binder: Binder, table: Relation): RowSecurity | undefined {
    const { env, viewOwner } = binder;
    if (table.kind !== 'table' || !table.rowSecurity || ignoresPolicies(env)) return undefined;
    if (!isUnderPolicies(actingAs(env, viewOwner ?? env.user), table)) return undefined;
    if (!env.settings.isOn('row_security'))
      throw denied(`query would be affected by row-level security policy for table "${table.name}"`);
    return new RowSecurity(binder, table, viewOwner);
  }

  /** True of the rows that each of these commands may use. */
  visible(commands: readonly PolicyCommand[], row: Row): Expr[] {
    const all = commands
      .flatMap((command) => this.#conditions(command, 'using', row))
      .map(({ condition }) => condition);
    return all.filter((condition, i) => all.findIndex((other) => sameExpr(other, condition)) === i);
  }

  /** True, or else an error. */
  required(clauses: readonly (readonly [PolicyCommand, Clause])[], row: Row, what = ''): Expr {
    return clauses
      .flatMap(([command, clause]) => this.#conditions(command, clause, row))
      .reduceRight<Expr>((rest, { condition, name }) => {
        const policy = `${name === undefined ? '' : ` "${name}"`}${what}`;
        const message = `new row violates row-level security policy${policy} for table "${this.table.name}"`;
        return caseOf(condition, rest, {
          kind: 'call',
          fn: refusal.id,
          type: bool.oid,
          args: [constant(text.oid, message)],
        });
      }, TRUE);
  }

  /** For a row that a statement has come upon and is about to change. */
  requiredOfTarget(commands: readonly PolicyCommand[], row: Row): Expr {
    return this.required(
      commands.map((command) => [command, 'using']),
      row,
      ' (USING expression)',
    );
  }

  /** What new rows must obey. One that the statement reads must be visible to it too. */
  admission(isRead: { readonly insert?: boolean; readonly update?: boolean }): PlanOf<'modify'>['admits'] {
    const { row } = rangeOver(this.binder, this.table);
    const of = (command: 'insert' | 'update') =>
      isRead[command] === undefined
        ? FALSE
        : this.required([[command, 'check'], ...(isRead[command] ? [['select', 'using'] as const] : [])], row);
    return { row, insert: of('insert'), update: of('update') };
  }

  /** Some permissive policy must allow a row, and each restrictive one. */
  #conditions(command: PolicyCommand, clause: Clause, row: Row): { condition: Expr; name?: string }[] {
    const bound = this.#policies.flatMap((policy) => {
      const query = (policy.command === command || policy.command === 'all') && (policy[clause] ?? policy.using);
      return query ? { ...policy, condition: this.#bind(query, row) } : [];
    });
    const allowed = or(bound.filter(({ permissive }) => permissive).map(({ condition }) => condition));
    return [{ condition: allowed }, ...bound.filter(({ permissive }) => !permissive)];
  }

  /** It may read any column of its table, but other tables only with the reader's rights. */
  #bind(query: StoredQuery, row: Row): Expr {
    const { binder, table } = this;
    const select: SelectStmt = must(as(currentTree(binder.env, query), 'SelectStmt'));
    const own = { ...rangeOver(binder, table), relation: table };
    // Which partition a row is in is not known here.
    const range = { ...own, hidden: own.hidden?.slice(0, table.partitioning ? 1 : undefined) };
    const condition = binder.apart(query, this.viewOwner, () => {
      const scope = new Scope(binder).seeing([asPinned(range, must(as(select.fromClause?.[0], 'RangeVar')))]);
      for (const { id } of own.row) scope.level.columns.add(id);
      return and(bindWhere(scope, select.whereClause));
    });
    const given = new Map(own.row.map(({ id }, number) => [id, must(row[number]).id]));
    return replaceIn(condition, (part) =>
      part.kind === 'column' && given.has(part.id) ? { ...part, id: must(given.get(part.id)) } : undefined,
    );
  }
}

/** Replaces whatever gives a table's rows as `row`. */
function replacingScan(plan: Plan, row: Row, replace: (scan: Plan) => Plan): Plan {
  if (plan.kind === 'scan' && plan.columns[0]?.column.id === row[0]?.id) return replace(plan);
  return mapPlan(plan, (input) => replacingScan(input, row, replace));
}

const secured = new WeakMap<Plan, RowSecurity>();

/** For a relation in FROM. */
export function visibleRows(binder: Binder, relation: Relation, row: Row, rows: Plan): Plan {
  const security = RowSecurity.of(binder, relation);
  if (!security) return rows;
  secured.set(rows, security);
  return barrier(filter(rows, security.visible(['select'], row)));
}

/** A row may be locked only if it could be updated. Gives the plan with the others left out, and the conditions. */
export function lockableRows(plan: Plan, scan: PlanOf<'scan'>, row: Row): [Plan, Expr[]] {
  const conditions = secured.get(scan)?.visible(['update'], row);
  return conditions ? [replacingScan(plan, row, (found) => filter(found, conditions)), conditions] : [plan, []];
}

type Modify = PlanOf<'modify'>;

function seeingOnly(modify: Modify, conditions: readonly Expr[]): Modify {
  const input = replacingScan(modify.input, modify.row, (scan) => barrier(filter(scan, conditions)));
  return { ...modify, input, recheck: [...conditions, ...modify.recheck] };
}

/** `written` are the expressions of the statement itself. If they read the table's columns, it selects too. */
export function securedChange(security: RowSecurity, modify: Modify, written: readonly Expr[]): Modify {
  const { action, row, result, cases, conflict } = modify;
  const own = idsOf([...row, ...result]);
  const reads = written.some((expr) => readsAny(expr, own));
  if (action === 'update' || action === 'delete') {
    const conditions = security.visible(reads ? [action, 'select'] : [action], row);
    return {
      ...seeingOnly(modify, conditions),
      admits: security.admission(action === 'update' ? { update: reads } : {}),
    };
  }
  // A row that may not be changed is an error before any condition of the statement has seen it.
  const checked = (target: Row, also: readonly PolicyCommand[]) =>
    cases?.map((each) =>
      each.action === 'update' || each.action === 'delete'
        ? { ...each, when: guarded(each.when, security.requiredOfTarget([each.action, ...also], target), !conflict) }
        : each,
    );
  const does = (wanted: string) => cases?.some((each) => each.action === wanted) || undefined;
  if (action === 'insert')
    return {
      ...modify,
      cases: checked(result, ['select']),
      admits: security.admission({ insert: reads, update: does('update') }),
    };
  return {
    ...seeingOnly(modify, security.visible(['select'], row)),
    cases: checked(row, []),
    admits: security.admission({ insert: does('insert') && false, update: does('update') }),
  };
}

/** MERGE sees only visible rows, so there its own condition may go first. */
const guarded = (when: Expr, requirement: Expr, whenFirst: boolean): Expr =>
  whenFirst ? caseOf(when, requirement, FALSE) : caseOf(requirement, when, FALSE);
