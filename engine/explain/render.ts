// EXPLAIN's text and JSON, in PostgreSQL's shapes.
import { outputOf } from '../algebra/walk.ts';
import type { Measure, Measures } from '../executor/measure.ts';
import type { Estimates } from '../optimizer/estimates.ts';
import type { Operator } from './describe.ts';

export interface Explanation {
  readonly root: Operator;
  readonly shows: Readonly<Record<'costs' | 'verbose' | 'timing' | 'summary', boolean>>;
  readonly estimates: Estimates;
  /** The rewrite rules that fired. */
  readonly rewrites: readonly string[];
  readonly planningMs: number;
  /** With ANALYZE. */
  readonly run?: Readonly<{ measures: Measures; ms: number }>;
}

const rounded = (value: number, digits: number): number => Number(value.toFixed(digits));
const kilobytes = (bytes: number): string => `${Math.ceil(bytes / 1024)}kB`;

function estimateOf({ plan }: Operator, { shows, estimates }: Explanation) {
  if (!shows.costs) return undefined;
  const { startup = 0, cost = 0, rows = 1 } = plan.estimate ?? {};
  return { startup, cost, rows: Math.round(rows), width: Math.round(estimates.bytesOf(outputOf(plan))) };
}

/** As in PostgreSQL, times and rows are averages over the runs. Each site counts as a run. */
function actualOf(
  { measure }: Operator,
  { run }: Explanation,
): (Measure & { first: number; last: number }) | undefined {
  const found = measure === undefined ? undefined : run?.measures.get(measure);
  return found && { ...found, first: found.firstMs / found.loops, last: found.ms / found.loops };
}

function linesOf(operator: Operator, explanation: Explanation, depth: number): string[] {
  const { shows, run } = explanation;
  const [title, ...details] = (operator.title ?? operator.type).split('\n');
  const estimate = estimateOf(operator, explanation);
  const actual = actualOf(operator, explanation);
  let line = `${operator.relationship === 'SubPlan' ? 'SubPlan: ' : ''}${title}  [${operator.nodes.join(', ')}]`;
  if (estimate)
    line += `  (cost=${estimate.startup.toFixed(2)}..${estimate.cost.toFixed(2)} rows=${estimate.rows} width=${estimate.width})`;
  if (actual) {
    const time = shows.timing ? `time=${actual.first.toFixed(3)}..${actual.last.toFixed(3)} ` : '';
    line += ` (actual ${time}rows=${Math.round(actual.rows / actual.loops)} loops=${actual.loops})`;
  } else if (run && operator.measure !== undefined) line += ' (never executed)';
  if (shows.verbose && operator.output.length > 0) details.push(`Output: ${operator.output.join(', ')}`);
  if (shows.verbose && operator.properties?.Layout) details.push(`Layout: ${operator.properties.Layout}`);
  const byNode = Object.entries(actual?.rowsByNode ?? {}).sort();
  if (shows.verbose && byNode.length > 1)
    details.push(`Rows by Node: ${byNode.map((entry) => entry.join('=')).join(' ')}`);
  if (actual?.shippedBytes) details.push(`Shipped: ${kilobytes(actual.shippedBytes)}`);
  if (actual?.spilledBytes) details.push(`Spilled: ${kilobytes(actual.spilledBytes)}`);
  return [
    (depth > 0 ? `${' '.repeat(6 * depth - 4)}->  ` : '') + line,
    ...details.map((detail) => ' '.repeat(6 * depth + 2) + detail.trim()),
    ...operator.children.flatMap((child) => linesOf(child, explanation, depth + 1)),
  ];
}

export function asText(explanation: Explanation): string[] {
  const { root, shows, rewrites, planningMs, run } = explanation;
  const lines = linesOf(root, explanation, 0);
  if (shows.verbose && rewrites.length > 0) lines.push(`Rewrites: ${rewrites.join(', ')}`);
  if (shows.summary) lines.push(`Planning Time: ${planningMs.toFixed(3)} ms`);
  if (shows.summary && run) lines.push(`Execution Time: ${run.ms.toFixed(3)} ms`);
  return lines;
}

function objectOf(operator: Operator, explanation: Explanation): object {
  const { shows, run } = explanation;
  const { type, title, relationship, properties, nodes, output, children } = operator;
  const estimate = estimateOf(operator, explanation);
  const actual = actualOf(operator, explanation);
  return {
    'Node Type': type,
    'Parent Relationship': relationship,
    'Parallel Aware': false,
    ...(properties ?? { Description: title }),
    Nodes: nodes,
    ...(estimate && {
      'Startup Cost': rounded(estimate.startup, 2),
      'Total Cost': rounded(estimate.cost, 2),
      'Plan Rows': estimate.rows,
      'Plan Width': estimate.width,
    }),
    ...(run &&
      shows.timing && {
        'Actual Startup Time': rounded(actual?.first ?? 0, 3),
        'Actual Total Time': rounded(actual?.last ?? 0, 3),
      }),
    ...(run && {
      'Actual Rows': actual ? Math.round(actual.rows / actual.loops) : 0,
      'Actual Loops': actual?.loops ?? 0,
      'Rows by Node': actual?.rowsByNode ?? {},
      'Shipped Bytes': actual?.shippedBytes ?? 0,
      'Spilled Bytes': actual?.spilledBytes ?? 0,
    }),
    Output: shows.verbose ? output : undefined,
    Plans: children.length > 0 ? children.map((child) => objectOf(child, explanation)) : undefined,
  };
}

export function asJson(explanation: Explanation): string {
  const { root, shows, rewrites, planningMs, run } = explanation;
  const summary = shows.summary && {
    'Planning Time': rounded(planningMs, 3),
    'Execution Time': run && rounded(run.ms, 3),
  };
  return JSON.stringify(
    [{ Plan: objectOf(root, explanation), Rewrites: shows.verbose ? rewrites : undefined, ...summary }],
    null,
    2,
  );
}
