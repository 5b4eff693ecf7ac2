// The statements that are running on a node, as the rows of the dictionary's resource control tables.
import type { Row } from '../../catalog/types/type.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { describePlan, type Operator } from '../explain/describe.ts';
import { Shapes } from '../measurement/shapes.ts';
import { redacted } from '../session/activity.ts';
import type { QueryPlan } from '../session/query-plan.ts';
import { Sessions } from '../session/sessions.ts';
import type { Statement } from '../session/statement.ts';
import { Load } from '../statistics/load.ts';
import { Admission } from './admission.ts';
import { operatorBytes, planBytes } from './memory.ts';

/** A client's latest query. */
export type Running = Readonly<{ statement: Statement; plan: QueryPlan; params: Row }>;

function rowsOf(node: Node, { statement, plan, params }: Running) {
  const { session, catalog } = statement;
  const place = node.service(Admission).queue.findIndex((ticket) => ticket.statement === statement);
  const query = { query_id: session.id, queue_position: place < 0 ? null : place + 1 };
  const operators: (Operator & { parent?: number; above?: Operator })[] = [];
  const list = (operator: Operator, parent?: number) => {
    const id = operators.push({ ...operator, parent, above: parent === undefined ? undefined : operators[parent - 1] });
    for (const child of operator.children) list(child, id);
  };
  list(describePlan(statement, plan.physical, params));
  const each = <T>(make: (operator: (typeof operators)[number]) => T[]) =>
    operators.flatMap((operator, i) =>
      make(operator).map((row) => ({ query_id: session.id, operation_id: i + 1, ...row })),
    );
  const textOf = (value: unknown) => (typeof value === 'string' ? value : undefined);
  return {
    queries: [
      {
        ...query,
        node: node.name,
        user_name: catalog.find(statement.user)?.name,
        database_name: catalog.find(statement.database)?.name,
        state: place < 0 ? 'running' : 'queued',
        is_heavy: plan.isHeavy,
        estimated_cost: plan.physical.estimate.cost,
        estimated_bytes: planBytes(plan.planner, plan.physical),
        started: statement.statementTime,
        query: redacted(session.query),
      },
    ],
    operations: each(({ type, title = type, parent, children, plan }) => [
      {
        parent_id: parent,
        operation: type,
        arity: children.length,
        description: title,
        estimated_rows: Math.round(plan.estimate?.rows ?? 1),
      },
    ]),
    resource_usage: each(({ type, nodes, plan: part }) =>
      nodes.map((name) => ({
        ...query,
        node: name,
        operation: type,
        estimated_bytes: Math.round(operatorBytes(plan.planner, part) / nodes.length),
      })),
    ),
    volume_access: each(({ nodes, properties = {}, above, plan: part }) =>
      (part.kind === 'fragmentScan' ? nodes : []).map((name) => ({
        node: name,
        table_name: textOf(properties['Relation Name']),
        index_name: textOf(properties['Index Name']),
        layout: textOf(properties.Layout)?.toLowerCase(),
        predicate: textOf(above?.properties?.Filter) ?? '*',
      })),
    ),
    derived_columns: each(({ output, types }) =>
      output.map((expression, i) => ({ position: i + 1, expression, type: catalog.type(types[i] ?? 0).displayName })),
    ),
    join_conditions: each(({ properties = {} }) =>
      Object.entries(properties).flatMap(([name, condition]) =>
        condition && / Cond$|^Join Filter$/.test(name)
          ? {
              join_type: textOf(properties['Join Type'])?.toLowerCase(),
              is_key: name !== 'Join Filter',
              condition: textOf(condition),
            }
          : [],
      ),
    ),
    select_predicates: each(({ properties }) => (properties?.Filter ? [{ predicate: textOf(properties.Filter) }] : [])),
  };
}

export type RunningRows = ReturnType<typeof rowsOf>;

export const listRunning = defineProcedure('resources.running', (node, table: keyof RunningRows) =>
  [...node.service(Sessions).values()].flatMap(({ control: { running }, client, statementTime }) =>
    running && client?.isBusy !== false && running.statement.statementTime === statementTime
      ? [...rowsOf(node, running)[table]]
      : [],
  ),
);

export const describeMachine = defineProcedure('resources.machine', (node, _: null) => {
  const { active, queue } = node.service(Admission);
  const load = node.service(Load);
  const { calls, errors, ms } = node.service(Shapes).total;
  const { rowsSent, bytesSent, rowsReceived, bytesReceived } = load.totals;
  return {
    node: node.name,
    stores: node.stores.size,
    load: load.of(node.name),
    active_statements: active.size,
    queued_statements: queue.length,
    promised_bytes: [...active].reduce((sum, { bytes }) => sum + bytes, 0),
    rows_sent: rowsSent,
    bytes_sent: bytesSent,
    rows_received: rowsReceived,
    bytes_received: bytesReceived,
    calls,
    errors,
    total_ms: ms,
  };
});
