// Materialized views, for costly aggregates that are asked for again and again while their tables hardly change.
import { SqlError } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { hashKey } from '../../catalog/schema/placement.ts';
import { quoteIdentifier, sqlNameOf } from '../../catalog/schema/quote.ts';
import { truncateName } from '../../catalog/types/text.ts';
import type { Task } from '../../storage/stream.ts';
import { type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { partsOf, somePlan } from '../algebra/walk.ts';
import { COST } from '../optimizer/cost.ts';
import { writesOrLocks } from '../optimizer/facts.ts';
import { Binder } from '../sql/binder.ts';
import { parse } from '../sql/parse.ts';
import { bindStatement, isQuery } from '../sql/statement.ts';
import { type Advice, counted, LEAST, WRITE_COST } from './advice.ts';
import type { Design, WhatIf } from './what-if.ts';
import { callsBeside, type Job, type Workload } from './workload.ts';

const LEAST_COST = 5000;
const LEAST_SHARE = 0.75;

function relationsIn(plan: Plan): string {
  const found = new Set<number>();
  somePlan(plan, (part) => part.kind === 'scan' && !found.add(part.relation));
  return [...found].sort().join();
}

/**
 * The view's column names, if the text as it stands reads the same tables and always gives the same rows from them.
 * It calls no user's routine, since whoever follows the advice would run that with their own rights.
 */
function columnsOfView({ env }: Workload, { sample }: Job): string[] | undefined {
  const { catalog } = env;
  const isUnfit = (expr: Expr) =>
    ownVolatility(catalog, expr) !== 'immutable' || (expr.kind === 'call' && !!catalog.function(expr.fn).routine);
  const hasUnfit = (part: Plan) =>
    (part.kind === 'scan' && catalog.find(part.relation)?.kind !== 'table') ||
    partsOf(part).expressions.some((expr) => someExpr(expr, isUnfit));
  try {
    const [ast] = parse(sample.text);
    if (!ast || !isQuery(ast) || !('SelectStmt' in ast)) return undefined;
    const binder = new Binder(env);
    const { plan, columns } = bindStatement(binder, ast);
    const isFit = binder.reusable && !writesOrLocks(plan) && !somePlan(plan, hasUnfit);
    const isStorable = columns.every(({ column }) => catalog.type(column.type).category !== 'P');
    if (!isFit || !isStorable || relationsIn(plan) !== relationsIn(sample.plan)) return undefined;
    return columns.map(({ name }, i) =>
      columns.findIndex((other) => other.name === name) < i ? `column${i + 1}` : name,
    );
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}

export function* summaries(whatIf: WhatIf, design: Design): Task<Advice[]> {
  const { workload } = whatIf;
  const { env } = workload;
  const advice: Advice[] = [];
  for (const jobs of groupBy(workload.jobs, ({ key }) => key).values()) {
    const [job] = jobs as [Job];
    const { sample } = job;
    const calls = jobs.reduce((sum, { calls }) => sum + calls, 0);
    const isSame = jobs.every(({ samples }) =>
      samples.every(({ text, params }) => text === sample.text && !params.length),
    );
    const tables = workload.tables.filter(({ oid }) => job.tables.includes(oid)) as [Table, ...Table[]];
    if (Math.round(calls) < LEAST.calls || !isSame || tables.length < job.tables.length) continue;
    const cost = yield* whatIf.cost(job, design);
    if (cost < LEAST_COST || !somePlan(sample.plan, ({ kind }) => kind === 'aggregate')) continue;
    const writers = workload.jobs.filter(({ sample: { usage } }) =>
      usage.writes.some(({ table }) => job.tables.includes(table.oid)),
    );
    const writes = writers.reduce((sum, writer) => sum + callsBeside(writer, jobs), 0);
    const price = cost + job.rows * WRITE_COST;
    // To stay exact, it would be refreshed after each write, or before each read if those are fewer.
    const gain = calls * (cost - COST.openRange - job.rows * COST.scanRow) - Math.min(writes, calls) * price;
    const name = `${truncateName(tables[0].name, 44)}_summary_${hashKey(sample.text.trim()).toString(36)}`;
    const isMade = env.catalog.named('relation', tables[0].parent, name) !== undefined;
    const columns = gain >= LEAST_SHARE * calls * cost && !isMade ? columnsOfView(workload, job) : undefined;
    if (!columns) continue;
    const view = `${sqlNameOf(env, { ...tables[0], name })} (${columns.map(quoteIdentifier).join(', ')})`;
    advice.push({
      kind: 'materialized view',
      tables,
      reason: `${counted(calls, 'call')} computed the same ${counted(job.rows, 'row')}, against ${counted(writes, 'write')} to their tables. Read the view in their place, and refresh it after writes.`,
      steps: [`CREATE MATERIALIZED VIEW ${view} AS ${sample.text.replace(/(?<![\s;])[\s;]+$/, '').trim()}`],
      gain,
      before: calls * cost,
      price,
    });
  }
  return advice;
}
