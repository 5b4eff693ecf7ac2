import type { ExplainStmt } from 'libpg-query';
import { invalidParameter, must, unsupported } from '../../catalog/errors.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { json } from '../../catalog/types/json.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row, TypeId } from '../../catalog/types/type.ts';
import { inBatches, type Task } from '../../storage/stream.ts';
import { describePlan } from '../explain/describe.ts';
import { asJson, asText, type Explanation } from '../explain/render.ts';
import { type Executable, Prepared } from '../session/prepared.ts';
import { QueryPlan } from '../session/query-plan.ts';
import { runPlan } from '../session/run-plan.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, as, optionsOf, syntaxError } from '../sql/ast.ts';
import { type BoundStatement, isQuery, wrapsQuery } from '../sql/statement.ts';
import { commandFor, defineCommand } from './command.ts';
import { resolveExecute } from './prepare.ts';

/** The last three are accepted, and add nothing. */
const SWITCHES = ['analyze', 'verbose', 'costs', 'timing', 'summary', 'buffers', 'settings', 'wal'];

function settingsOf({ options }: ExplainStmt) {
  const { format = 'text', ...switches } = Object.fromEntries(optionsOf(options));
  const given: Record<string, boolean | undefined> = {};
  for (const [name, value] of Object.entries(switches)) {
    if (!SWITCHES.includes(name)) throw syntaxError(`unrecognized EXPLAIN option "${name}"`);
    given[name] = parseBoolean(value);
    if (given[name] === undefined) throw syntaxError(`${name} requires a Boolean value`);
  }
  if (format === 'xml' || format === 'yaml') throw unsupported(`EXPLAIN (FORMAT ${format.toUpperCase()})`);
  if (format !== 'text' && format !== 'json')
    throw invalidParameter(`unrecognized value for EXPLAIN option "format": "${format}"`);
  const { analyze = false, verbose = false, costs = true, timing = analyze, summary = analyze, wal } = given;
  if (!analyze && (timing || wal))
    throw invalidParameter(`EXPLAIN option ${timing ? 'TIMING' : 'WAL'} requires ANALYZE`);
  return { analyze, format, shows: { verbose, costs, timing, summary } };
}

const columnsOf = (node: ExplainStmt) => [
  { name: 'QUERY PLAN', type: settingsOf(node).format === 'json' ? json : text },
];

/** The statement that an EXPLAIN is of, if that may have parameters of its own. */
export function explainedQuery({ ast }: Executable, types?: readonly (TypeId | undefined)[]): Prepared | undefined {
  const query = as(ast, 'ExplainStmt')?.query;
  return query && (isQuery(query) || wrapsQuery(query)) ? new Prepared(query, types) : undefined;
}

function* bindExplained(
  statement: Statement,
  executable: Executable,
  query: Ast,
  given: Row,
): Task<[BoundStatement, Row]> {
  const executed = as(as(query, 'CreateTableAsStmt')?.query ?? query, 'ExecuteStmt');
  if (executed) {
    const [plan, params] = yield* resolveExecute(statement, executed);
    return [plan.bound, params];
  }
  const prepared = explainedQuery(executable, executable.declaredTypes);
  if (!prepared) throw unsupported('EXPLAIN of this statement');
  const inRoutine = executable.beside?.(query).resolve(statement, given)[0];
  return [(inRoutine ?? prepared.bind(statement).prunedFor(statement, given)).bound, given];
}

function* measure(statement: Statement, ast: Ast, plan: QueryPlan, params: Row): Task<Explanation['run']> {
  const { control } = statement.session;
  const { clock } = statement.node.host;
  control.measures = new Map();
  const start = clock.monotonicMs();
  const makesTable = 'CreateTableAsStmt' in ast || ('SelectStmt' in ast && !isQuery(ast));
  const { rows = [] } = yield* makesTable
    ? must(commandFor(ast).run)(statement, params, {
        ast,
        isQuery: false,
        isPlanned: true,
        resolve: () => [plan, params],
      })
    : runPlan(statement, plan, params);
  for (const item of rows) if (item instanceof Promise) yield item;
  const run = { measures: new Map(control.measures), ms: clock.monotonicMs() - start };
  statement.onClose(() => control.measures?.clear());
  return run;
}

defineCommand('ExplainStmt', {
  columns: columnsOf,
  *run(statement, node, given, executable) {
    const { analyze, format, shows } = settingsOf(node);
    const { clock } = statement.node.host;
    const start = clock.monotonicMs();
    const query = must(node.query);
    const [bound, params] = yield* bindExplained(statement, executable, query, given);
    const plan = new QueryPlan(statement, statement.node, bound, params, analyze);
    const planningMs = clock.monotonicMs() - start;
    const { estimates, fired } = plan.planner;
    const root = describePlan(statement, plan.physical, params);
    const run = analyze ? yield* measure(statement, query, plan, params) : undefined;
    const explanation = { root, shows, estimates, rewrites: [...fired], planningMs, run };
    const lines = format === 'json' ? [asJson(explanation)] : asText(explanation);
    return { columns: columnsOf(node), rows: inBatches(lines.map((line) => [line])), tag: 'EXPLAIN' };
  },
});
