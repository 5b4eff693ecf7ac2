import { must, unsupported } from '../../catalog/errors.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { text } from '../../catalog/types/text.ts';
import { inBatches } from '../../storage/stream.ts';
import { explainPlan } from '../optimizer/explain.ts';
import { QueryPlan } from '../session/query-plan.ts';
import { optionsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { bindStatement, isQuery } from '../sql/statement.ts';
import { defineCommand } from './command.ts';

const columns = [{ name: 'QUERY PLAN', type: text }];

defineCommand('ExplainStmt', {
  columns: () => columns,
  *run(statement, { query, options }) {
    const { costs = 'on', verbose: _, ...others } = Object.fromEntries(optionsOf(options));
    for (const option of Object.keys(others)) throw unsupported(`EXPLAIN (${option.toUpperCase()})`);
    if (!isQuery(must(query))) throw unsupported('EXPLAIN of this statement');
    const plan = new QueryPlan(statement, statement.node, bindStatement(new Binder(statement), must(query)));
    const lines = explainPlan(statement, plan.physical, parseBoolean(costs) !== false);
    return { columns, rows: inBatches(lines.map((line) => [line])), tag: 'EXPLAIN' };
  },
});
