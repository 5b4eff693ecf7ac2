// Finds the relation that a FROM item or a statement's target names, and reads it if it is a view.

import type { RangeVar } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { View } from '../../catalog/schema/definitions.ts';
import type { Relation, Table } from '../../catalog/schema/objects.ts';
import { leavesOf } from '../../catalog/schema/partitions.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { int8, oid } from '../../catalog/types/integer.ts';
import { checkRead, readable, requireUsage } from '../access/queries.ts';
import { type ColumnRef, constant } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { nameOfRange } from '../sql/ast.ts';
import type { Binder } from '../sql/binder.ts';
import { rangeOver, requireRelation, scanOf } from '../sql/from.ts';
import type { Range } from '../sql/scope.ts';
import { columnsIn } from '../tables/partition-routing.ts';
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
  return { ...range, alias: alias?.aliasname ?? relname, columns };
}

/** The role whose rights a view reads its relations with, unless it is the caller. */
export const readerOf = (view: View) => (parseBoolean(view.options.security_invoker ?? '') ? undefined : view.owner);

export const isBarrier = (view: View): boolean => parseBoolean(view.options.security_barrier ?? '') === true;

function partitionsPlan(binder: Binder, table: Table, { row, hidden }: RowRange): Plan {
  const tableoid = hidden?.[1]?.value;
  const columns = tableoid?.kind === 'column' ? [...row, tableoid] : row;
  const inputs = leavesOf(binder.catalog, table).map((leaf) => {
    const stored = rangeOver(binder, leaf).row;
    const values = [...columnsIn(table, leaf).map((number) => stored[number ?? -1]), constant(oid.oid, leaf.oid)];
    const assignments = columns.map((like, i) => {
      const value = values[i] ?? constant(like.type, null);
      return { column: value.kind === 'column' ? value : binder.newColumn(like), value };
    });
    const plan: Plan = { kind: 'project', input: scanOf(leaf, leaf.name, stored), columns: assignments };
    return { plan, columns: assignments.map(({ column }) => column) };
  });
  return inputs.length > 0
    ? { kind: 'setOperation', op: 'union', all: true, columns, inputs }
    : { kind: 'values', columns, rows: [] };
}

/** A plan that gives a relation's rows in `row`. */
export function planOf(binder: Binder, range: RowRange, only = false): Plan {
  const { relation, alias, row } = range;
  if (relation.kind === 'table' && relation.partitioning && !only) return partitionsPlan(binder, relation, range);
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
  const { plan, columns } = bindStoredQuery(binder, relation.query, readerOf(relation));
  const values = [constant(int8.oid, 0), ...columns.map(({ column }) => column)];
  // No condition moves below a limit.
  const input: Plan = isBarrier(relation) ? { kind: 'limit', input: plan, offset: constant(int8.oid, 0) } : plan;
  return { kind: 'project', input, columns: row.map((column, i) => ({ column, value: must(values[i]) })) };
}
