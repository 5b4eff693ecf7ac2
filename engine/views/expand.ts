// Finds the relation that a FROM item or a statement's target names, and reads it if it is a view.

import type { RangeVar } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { View } from '../../catalog/schema/definitions.ts';
import type { Relation } from '../../catalog/schema/objects.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { int8, oid } from '../../catalog/types/integer.ts';
import { barrier } from '../access/barrier.ts';
import { checkRead, readable, requireUsage } from '../access/queries.ts';
import { type ColumnRef, constant } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { nameOfRange } from '../sql/ast.ts';
import type { Binder } from '../sql/binder.ts';
import { PARTITION_OID } from '../sql/partitions.ts';
import { rangeOver, requireRelation, scanOf } from '../sql/ranges.ts';
import type { Range } from '../sql/scope.ts';
import { bindUnexpanded } from '../sql/statement.ts';
import { bindStoredQuery, type PinnedRange } from './stored-query.ts';

export type RowRange = Range & { readonly row: readonly ColumnRef[]; readonly relation: Relation };

export function relationNamed(binder: Binder, node: PinnedRange): Relation {
  const relation = node.pin
    ? (binder.catalog.find(node.pin.oid) as Relation)
    : requireRelation(binder.env, nameOfRange(node), node.location);
  if ((relation.kind as string) === 'composite')
    throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is a composite type`, { location: node.location });
  if (!node.pin) requireUsage(binder.env, relation.parent);
  return relation;
}

export function rangeNamed(binder: Binder, node: RangeVar): RowRange {
  const relation = relationNamed(binder, node);
  const range = asPinned({ ...rangeOver(binder, relation, node.alias?.aliasname ?? node.relname), relation }, node);
  binder.observer?.relation(node, relation, range.row);
  checkRead(binder, relation);
  if (relation.kind !== 'table' || !relation.partitioning) return readable(binder, relation, range);
  const tableoid = { name: 'tableoid', value: binder.newColumn({ type: oid.oid }, 'tableoid') };
  return readable(binder, relation, { ...range, hidden: range.hidden?.with(1, tableoid) });
}

/** In a stored query a relation has the name and the columns that it had then. */
export function asPinned(range: RowRange, { pin, alias, relname }: PinnedRange): RowRange {
  if (!pin) return range;
  const columns = pin.columns.flatMap((name, i) => {
    const column = range.columns.find(({ origin }) => origin?.column === i + 1);
    // One that has been dropped was not in use, but still holds its place among column aliases.
    return name === null ? [] : { ...(column ?? { value: constant(int8.oid, null) }), name };
  });
  return { ...range, alias: alias?.aliasname ?? relname, columns, whole: range.columns };
}

/** The role whose rights a view reads its relations with, unless it is the caller. */
export const readerOf = (view: View) => (parseBoolean(view.options.security_invoker ?? '') ? undefined : view.owner);

export const isBarrier = (view: View): boolean => parseBoolean(view.options.security_barrier ?? '') === true;

/** A plan that gives a relation's rows in `row`. */
export function planOf(binder: Binder, range: RowRange, only = false): Plan {
  const { relation, alias, row } = range;
  if (relation.kind === 'table' && relation.partitioning) {
    const tableoid = range.hidden?.[1]?.value;
    const columns = row.map((column, number) => ({ column, number }));
    if (tableoid?.kind === 'column') columns.push({ column: tableoid, number: PARTITION_OID });
    if (only) return { kind: 'values', columns: columns.map(({ column }) => column), rows: [] };
    binder.readsPartitions = true;
    return { kind: 'scan', relation: relation.oid, alias: must(alias), columns };
  }
  if (relation.kind === 'table' && relation.materialized?.populated === false) {
    const hint = 'Use the REFRESH MATERIALIZED VIEW command.';
    if (!binder.observer)
      throw new SqlError(
        SqlState.objectNotInPrerequisiteState,
        `materialized view "${relation.name}" has not been populated`,
        { hint },
      );
  }
  if (relation.kind !== 'view') return scanOf(relation, must(alias), row);
  const { plan, columns } = bindStoredQuery(binder, relation.query, readerOf(relation), bindUnexpanded);
  const values = [constant(int8.oid, 0), ...columns.map(({ column }) => column)];
  const input = isBarrier(relation) ? barrier(plan) : plan;
  return { kind: 'project', input, columns: row.map((column, i) => ({ column, value: must(values[i]) })) };
}
