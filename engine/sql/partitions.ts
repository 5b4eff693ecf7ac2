// A partitioned table is bound as one scan, so that it locks and is updated like any table, and is then expanded.

import { must } from '../../catalog/errors.ts';
import { FORM_SCHEMA } from '../../catalog/functions/forms.ts';
import { defineFunction } from '../../catalog/functions/function.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { leavesOf } from '../../catalog/schema/partitions.ts';
import { oid } from '../../catalog/types/integer.ts';
import { any } from '../../catalog/types/pseudo.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { type ColumnRef, constant, type Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { mapInputsAndSubqueries, outputOf } from '../algebra/walk.ts';
import type { Statement } from '../session/statement.ts';
import { columnsIn, leavesFor } from '../tables/partition-routing.ts';
import type { Binder } from './binder.ts';
import { rangeOver, scanOf } from './ranges.ts';

/** The number under which a scan of a partitioned table gives `tableoid`. */
export const PARTITION_OID = -1;

const PARTITION_OF = defineFunction({
  kind: 'function',
  schema: FORM_SCHEMA,
  name: '<tableoid>',
  args: [oid.oid, any.oid],
  variadic: true,
  returns: oid.oid,
  strict: false,
  volatility: 'stable',
  needsSession: true,
  waits: true,
  implement: () => leafOid,
}).id;

function* leafOid(table: Oid, row: Row, statement: Statement): Task<Oid | null> {
  const [leaf] = yield* leavesFor(statement, statement.catalog.get(table, 'table'), [row]);
  return leaf?.oid ?? null;
}

/** The `tableoid` of a row that is being written, which its values decide. */
export function partitionOf({ oid: table }: Table, row: readonly ColumnRef[]): Expr {
  return { kind: 'call', fn: PARTITION_OF, type: oid.oid, args: [constant(oid.oid, table), ...row] };
}

/** What the scan of a partitioned table became. */
export interface Expansion {
  readonly table: Table;
  readonly scan: PlanOf<'scan'>;
  /** By the OID of each leaf. */
  readonly inputs: ReadonlyMap<Oid, PlanOf<'setOperation'>['inputs'][number]>;
}

/** Not a part of the union, since it no longer holds of one that has been rewritten. */
const expansions = new WeakMap<Plan, Expansion>();

export const expansionOf = (plan: Plan): Expansion | undefined => expansions.get(plan);

export function unionOf({ scan, inputs }: Expansion, leaves: readonly Oid[]): Plan {
  const columns = outputOf(scan);
  return leaves.length > 0
    ? { kind: 'setOperation', op: 'union', all: true, columns, inputs: leaves.map((leaf) => must(inputs.get(leaf))) }
    : { kind: 'values', columns, rows: [] };
}

function unionOfPartitions(binder: Binder, table: Table, scan: PlanOf<'scan'>): Plan {
  const inputs = leavesOf(binder.catalog, table).map((leaf) => {
    const [stored, numbers] = [rangeOver(binder, leaf).row, columnsIn(table, leaf)];
    const assignments = scan.columns.map(({ column, number }) => {
      const value =
        number === PARTITION_OID
          ? constant(oid.oid, leaf.oid)
          : (stored[numbers[number] ?? -1] ?? constant(column.type, null));
      return { column: value.kind === 'column' ? value : binder.newColumn(column), value };
    });
    const plan: Plan = { kind: 'project', input: scanOf(leaf, leaf.name, stored), columns: assignments };
    return [leaf.oid, { plan, columns: outputOf(plan) }] as const;
  });
  const expansion = { table, scan, inputs: new Map(inputs) };
  const union = unionOf(expansion, [...expansion.inputs.keys()]);
  expansions.set(union, expansion);
  return union;
}

export function expandPartitions(binder: Binder, plan: Plan): Plan {
  if (!binder.readsPartitions) return plan;
  const table = plan.kind === 'scan' ? binder.catalog.find(plan.relation) : undefined;
  if (plan.kind === 'scan' && table?.kind === 'table' && table.partitioning)
    return unionOfPartitions(binder, table, plan);
  const expand = (part: Plan) => expandPartitions(binder, part);
  return mapInputsAndSubqueries(plan, expand, (subquery) => expand(subquery.plan));
}
