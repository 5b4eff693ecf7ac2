import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import type { ArgTerm } from '../../storage/sources/query.ts';
import { deparse } from '../algebra/deparse.ts';
import { and } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { fileCount } from './costs.ts';
import type { ScanStep } from './step.ts';
import { wrapperOf } from './wrapper.ts';

function scanTitle(env: Env, { args }: PlanOf<'foreign'>, { tables, query, pruning, ...step }: ScanStep): string {
  const server = env.catalog.get(step.server, 'server');
  const show = ({ index }: ArgTerm) => (args[index] ? deparse(env, args[index]) : 'join keys');
  const values = args.map((arg) => (arg.kind === 'const' ? arg.value : null));
  const sql = wrapperOf(server).show(query, values, show);
  const names = tables.map(({ oid, alias }) => [...new Set([env.catalog.find(oid)?.name, alias])].join(' '));
  return [
    `Foreign Scan on ${names.join(', ')}`,
    server.files &&
      `Files: ${fileCount(server)}${pruning ? `, pruned by ${deparse(env, and(pruning.conjuncts))}` : ''}`,
    `Remote SQL: ${sql}`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** The lines after the first are details. */
export function foreignTitle(env: Env, plan: PlanOf<'foreign'>): string {
  const { step } = plan;
  switch (step.op) {
    case 'scan':
      return scanTitle(env, plan, step);
    case 'batches':
      return `Ship Join Keys: ${deparse(env, must(plan.args[0]))}, ${step.size} at a time`;
    case 'batch':
      return 'Batch Scan';
    case 'modify':
      return `Foreign ${step.action.replace(/^./, (letter) => letter.toUpperCase())} on ${env.catalog.find(step.table)?.name}`;
  }
}
