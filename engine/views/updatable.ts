// What an INSERT, UPDATE or DELETE writes. Through a simple view, that is the relation below it (manual, "Updatable Views").

import type { SelectStmt } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { defineFunction } from '../../catalog/functions/function.ts';
import type { Privilege } from '../../catalog/schema/access.ts';
import type { TriggerEvent, View } from '../../catalog/schema/definitions.ts';
import { type Column, findColumn, liveColumns, type Relation, type Table } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { text } from '../../catalog/types/text.ts';
import { behindBarrier } from '../access/barrier.ts';
import { guardedTarget } from '../access/queries.ts';
import { RowSecurity } from '../access/row-security.ts';
import { and, caseOf, constant, type Expr, TRUE } from '../algebra/expression.ts';
import { writableSource } from '../sources/writable.ts';
import { as } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { orText } from '../sql/coerce.ts';
import { bindWhere } from '../sql/conditions.ts';
import { COMPUTES_ANYTHING } from '../sql/order.ts';
import { partitionOf } from '../sql/partitions.ts';
import { rangeOver, renamed } from '../sql/ranges.ts';
import { type NamedColumn, type Range, Scope } from '../sql/scope.ts';
import { bindTargets } from '../sql/targets.ts';
import { asPinned, isBarrier, type RowRange, readerOf, relationNamed } from './expand.ts';
import { currentTree, type PinnedRange } from './stored-query.ts';

/** A column as a statement names it, with the number that it has in the relation that is written. */
export type TargetColumn = Column & { readonly isComputed?: boolean } & Pick<NamedColumn, 'origin'>;

export interface Opened {
  /** Its `row` is the written relation's, and its columns are as the statement names them. */
  readonly range: RowRange;
  /** True of the rows that the statement can see. */
  readonly conditions: readonly Expr[];
  /** Each raises an error unless a new row obeys a CHECK OPTION. */
  readonly checks: readonly Expr[];
}

export interface WriteTarget {
  readonly name: string;
  /** A table, or a view whose INSTEAD OF triggers do the writing. */
  readonly relation: Table | View;
  readonly columns: readonly TargetColumn[];
  /** For the columns that an INSERT leaves out: the written relation's, with any defaults of the views above. */
  readonly stored: readonly Column[];
  /** `checked` is set under a view with a cascaded CHECK OPTION. */
  open(alias?: string, checked?: boolean): Opened;
  /** Throws unless this may be done to the written relation, or to those of its columns. */
  authorize?(privilege: Privilege, numbers?: readonly number[]): void;
  /** Some view on the way is a security barrier. */
  readonly isBarrier?: boolean;
  /** The written table's policies, if they bind the writer. */
  readonly security?: RowSecurity;
}

const FAIL_CHECK = defineFunction({
  kind: 'function',
  schema: 'skerry',
  name: 'fail_check_option',
  args: [text.oid],
  returns: bool.oid,
  volatility: 'volatile',
  needsSession: true,
  implement: () => (view: string) => {
    throw new SqlError(SqlState.withCheckOptionViolation, `new row violates check option for view "${view}"`);
  },
}).id;

const selectOf = (env: Env, view: View): SelectStmt => must(as(currentTree(env, view.query), 'SelectStmt'));

/** The view's select list and WHERE, over a range of the relation that it reads. */
function bindOver(binder: Binder, view: View, select: SelectStmt, below: RowRange) {
  const from = must(as(select.fromClause?.[0], 'RangeVar'));
  return binder.apart(view.query, readerOf(view), () => {
    const scope = new Scope(binder).seeing([renamed(asPinned(below, from), from.alias)]);
    for (const { id } of below.row) scope.level.columns.add(id);
    const targets = bindTargets(scope.in({ name: 'the select list', ...COMPUTES_ANYTHING }), select.targetList);
    return { targets, level: scope.level, conditions: bindWhere(scope, select.whereClause) };
  });
}

/** Undefined if it is automatically updatable. */
export function whyNotUpdatable(env: Env, view: View, needsColumn = true): string | undefined {
  const select = selectOf(env, view);
  const contains = (what: string) => `Views containing ${what} are not automatically updatable.`;
  if (select.distinctClause || select.groupClause || select.havingClause)
    return contains('DISTINCT, GROUP BY or HAVING');
  if (select.op !== 'SETOP_NONE' || select.withClause) return contains('WITH, UNION, INTERSECT or EXCEPT');
  if (select.limitCount || select.limitOffset) return contains('LIMIT or OFFSET');
  const binder = new Binder(env);
  const from = select.fromClause?.length === 1 ? as(select.fromClause[0], 'RangeVar') : undefined;
  const relation = from && relationNamed(binder, from);
  if (!relation || (relation.kind !== 'view' && (relation.kind !== 'table' || relation.materialized)))
    return 'Views that do not select from a single table or view are not automatically updatable.';
  if (select.windowClause) return contains('window functions');
  const { targets, level } = bindOver(binder, view, select, { ...rangeOver(binder, relation), relation });
  if (level.aggregates.length + level.setCalls.length + level.windowCalls.length > 0)
    return contains('aggregate, window or set-returning functions');
  if (needsColumn && !targets.some(({ origin }) => origin))
    return 'Views that have no updatable columns are not automatically updatable.';
  return undefined;
}

const hasInsteadOf = (view: View, event: TriggerEvent): boolean =>
  view.triggers?.some(({ timing, events }) => timing === 'instead of' && events.includes(event)) === true;

function throughView(binder: Binder, view: View, event: TriggerEvent): WriteTarget {
  const detail = whyNotUpdatable(binder.env, view, event !== 'delete');
  if (detail) {
    const verb = { insert: 'insert into', delete: 'delete from' }[event as string] ?? event;
    const hint = `To enable it, provide an INSTEAD OF ${event.toUpperCase()} trigger.`;
    throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot ${verb} view "${view.name}"`, { detail, hint });
  }
  const select = selectOf(binder.env, view);
  const from = must(as(select.fromClause?.[0], 'RangeVar'));
  const below = binder.apart(view.query, readerOf(view), () =>
    writeTargetOf(binder, relationNamed(binder, from), event),
  );
  const option = view.options.check_option?.toLowerCase();
  const open = (alias = view.name, checked = false): Opened => {
    const inner = below.open(from.alias?.aliasname ?? from.relname, checked || option === 'cascaded');
    const { targets, conditions } = bindOver(binder, view, select, inner.range);
    const columns = view.columns.map(({ name, number }) => ({
      name,
      value: orText(binder, must(targets[number - 1]).value),
      origin: { table: view.oid, column: number },
    }));
    const fail: Expr = { kind: 'call', fn: FAIL_CHECK, type: bool.oid, args: [constant(text.oid, view.name)] };
    const checks = (checked || option) && conditions.length > 0 ? [caseOf(and(conditions), TRUE, fail)] : [];
    const range: Range = { alias, columns, rowType: view.oid };
    return {
      range: { ...range, relation: view, row: inner.range.row },
      conditions: [
        ...inner.conditions,
        ...(below.isBarrier ? behindBarrier(inner.conditions, conditions) : conditions),
      ],
      checks: [...inner.checks, ...checks],
    };
  };
  const sample = below.open(from.alias?.aliasname ?? from.relname).range;
  const columns = bindOver(binder, view, select, sample).targets.map(({ origin }, i): TargetColumn => {
    const own = must(view.columns[i]);
    const source =
      origin && below.columns[sample.columns.findIndex((column) => column.origin?.column === origin.column)];
    if (!source) return { ...own, number: -1, isComputed: true };
    return { ...source, name: own.name, default: own.default ?? source.default };
  });
  const stored = below.stored.map((column) => ({
    ...column,
    default: columns.find((own) => own.number === column.number && own.default)?.default ?? column.default,
  }));
  return {
    name: view.name,
    relation: below.relation,
    columns,
    stored,
    open,
    authorize: below.authorize,
    security: below.security,
    isBarrier: below.isBarrier || isBarrier(view),
  };
}

export const writeTargetOf = (binder: Binder, named: Relation, event: TriggerEvent): WriteTarget =>
  guardedTarget(binder, named, targetOf(binder, named, event));

function targetOf(binder: Binder, named: Relation, event: TriggerEvent): WriteTarget {
  const relation = named.kind === 'foreignTable' ? writableSource(binder.catalog, named) : named;
  if (relation.kind === 'view' && !hasInsteadOf(relation, event)) return throughView(binder, relation, event);
  if (relation.kind === 'sequence' || (relation.kind === 'table' && relation.materialized)) {
    const kind = relation.kind === 'table' ? 'materialized view' : 'sequence';
    throw new SqlError(SqlState.wrongObjectType, `cannot change ${kind} "${relation.name}"`);
  }
  if (relation.kind === 'systemTable')
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: "${relation.name}" is read-only`);
  return {
    name: relation.name,
    relation,
    columns: relation.columns.filter(({ dropped }) => !dropped),
    stored: relation.columns,
    security: RowSecurity.of(binder, relation),
    open(alias) {
      const range = { ...rangeOver(binder, relation, alias), relation };
      const isPartitioned = relation.kind === 'table' && relation.partitioning;
      const hidden = isPartitioned
        ? range.hidden?.with(1, { name: 'tableoid', value: partitionOf(relation, range.row) })
        : range.hidden;
      return { range: { ...range, hidden }, conditions: [], checks: [] };
    },
  };
}

export function writeTargetNamed(binder: Binder, node: PinnedRange, event: TriggerEvent): WriteTarget {
  const relation = relationNamed(binder, node);
  binder.observer?.relation(node, relation, []);
  const target = writeTargetOf(binder, relation, event);
  const { pin } = node;
  if (!pin) return target;
  // In a routine's stored body, it has the name and the columns that it had then.
  return {
    ...target,
    columns: liveColumns(relation).flatMap(({ name, number }) => {
      const then = pin.columns[number - 1];
      return then
        ? { ...must(findColumn(target, name)), name: then, origin: { table: relation.oid, column: number } }
        : [];
    }),
    open(alias = node.relname, checked = false) {
      const opened = target.open(alias, checked);
      if (target.relation === relation) binder.observer?.relation(node, relation, opened.range.row);
      return { ...opened, range: { ...asPinned(opened.range, node), alias } };
    },
  };
}
