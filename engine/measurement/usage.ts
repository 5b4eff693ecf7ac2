// What a recorded statement does with each table: its conditions, joins, sorts and writes.
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { Settings } from '../../catalog/settings.ts';
import { decode } from '../../storage/codec.ts';
import { type ColumnId, type ColumnRef, constant, type Expr } from '../algebra/expression.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { replaceInPlan, somePlan } from '../algebra/walk.ts';
import { rewrite } from '../optimizer/rewrite.ts';
import { equalColumns } from '../optimizer/transitive-predicates.ts';
import type { Sample } from './shapes.ts';

export interface TableColumn {
  readonly table: Table;
  readonly scan: PlanOf<'scan'>;
  readonly number: number;
}

export interface Usage {
  readonly reads: readonly { table: Table; scan: PlanOf<'scan'>; conjuncts: readonly Expr[] }[];
  /** Each equality between columns of two scans, both ways round. */
  readonly joins: readonly (readonly [TableColumn, TableColumn])[];
  readonly sorts: readonly {
    kind: 'order' | 'group';
    keys: readonly { column: ColumnRef; source?: TableColumn; descending?: boolean }[];
  }[];
  readonly writes: readonly { table: Table; plan: PlanOf<'modify'> }[];
}

/** Recorded statements are planned under the default settings, whoever asks. */
export function neutralEnv({ catalog, database, user, transactionTime, statementTime }: Env): Env {
  return { catalog, database, user, transactionTime, statementTime, settings: new Settings() };
}

/** With its parameters filled in. Undefined if a table or function that it uses has since changed or gone. */
export function openSample(env: Env, bytes: Buffer): (Sample & { readonly usage: Usage }) | undefined {
  const sample = decode<Sample>(bytes);
  const isStale = (part: Plan) => {
    if (part.kind === 'modify' || part.kind === 'lock') return !env.catalog.find(part.table);
    if (part.kind !== 'scan') return false;
    const relation = env.catalog.find(part.relation);
    if (!relation || !('columns' in relation)) return true;
    return part.columns.some(({ column, number }) => {
      const now = relation.columns[number - 1];
      return number > 0 && (!now || now.dropped || (relation.kind === 'table' && now.type !== column.type));
    });
  };
  if (somePlan(sample.plan, isStale)) return undefined;
  const plan = replaceInPlan(sample.plan, (expr) =>
    expr.kind === 'param' ? constant(expr.type, sample.params[expr.index] ?? null) : undefined,
  );
  try {
    return { ...sample, plan, usage: usageOf(env, rewrite(plan, env)) };
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}

function usageOf({ catalog }: Env, root: Plan): Usage {
  const parts: Plan[] = [];
  somePlan(root, (part) => parts.push(part) < 0);
  const sources = new Map<ColumnId, TableColumn>();
  const reads = new Map<Plan, Usage['reads'][number]>();
  const [joins, sorts, writes] = [[], [], []] as [
    Usage['joins'][number][],
    Usage['sorts'][number][],
    Usage['writes'][number][],
  ];
  const conditions: Expr[] = [];
  // Each operator comes after those below it.
  for (const part of parts.reverse()) {
    if (part.kind === 'scan') {
      const table = catalog.find(part.relation);
      if (table?.kind !== 'table') continue;
      reads.set(part, { table, scan: part, conjuncts: [] });
      for (const { column, number } of part.columns)
        if (number > 0) sources.set(column.id, { table, scan: part, number });
    }
    const assigned = part.kind === 'project' ? part.columns : part.kind === 'aggregate' ? part.groups : [];
    for (const { column, value } of assigned) {
      const source = value.kind === 'column' && sources.get(value.id);
      if (source) sources.set(column.id, source);
    }
    if (part.kind === 'filter' || part.kind === 'join') conditions.push(...part.conjuncts);
    const read = part.kind === 'filter' && reads.get(part.input);
    if (read) reads.set(read.scan, { ...read, conjuncts: part.conjuncts });
    const keys = part.kind === 'sort' ? part.keys : part.kind === 'aggregate' ? part.groups : [];
    if (keys.length > 0) {
      const traced = keys.map((key) => ({ ...key, source: sources.get(key.column.id) }));
      sorts.push({ kind: part.kind === 'sort' ? 'order' : 'group', keys: traced });
    }
    const written = part.kind === 'modify' && catalog.find(part.table);
    if (written && written.kind === 'table') writes.push({ table: written, plan: part });
  }
  for (const condition of conditions) {
    const [a, b] = equalColumns(condition)?.map(({ id }) => sources.get(id)) ?? [];
    if (a && b && a.scan !== b.scan) joins.push([a, b], [b, a]);
  }
  return { reads: [...reads.values()], joins, sorts, writes };
}
