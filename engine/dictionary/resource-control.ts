// What is running on every node, operator by operator. A query's id is its session's process id.
import { defineSystemTable, type SystemRow } from '../../catalog/schema/builtins.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import { askAll } from '../cluster/ask-all.ts';
import { describeMachine, listRunning, type RunningRows } from '../resources/running.ts';
import type { Statement } from '../session/statement.ts';

const operation = { query_id: int4, operation_id: int4 };

const COLUMNS: { [Name in keyof RunningRows]: Record<keyof RunningRows[Name][number], SqlType> } = {
  queries: {
    query_id: int4,
    node: text,
    user_name: text,
    database_name: text,
    state: text,
    queue_position: int4,
    is_heavy: bool,
    estimated_cost: float8,
    estimated_bytes: int8,
    started: timestamptz,
    query: text,
  },
  operations: {
    ...operation,
    parent_id: int4,
    operation: text,
    arity: int4,
    description: text,
    estimated_rows: float8,
  },
  resource_usage: { ...operation, node: text, operation: text, queue_position: int4, estimated_bytes: int8 },
  volume_access: { ...operation, node: text, table_name: text, index_name: text, layout: text, predicate: text },
  derived_columns: { ...operation, position: int4, expression: text, type: text },
  join_conditions: { ...operation, join_type: text, is_key: bool, condition: text },
  select_predicates: { ...operation, predicate: text },
};

for (const [name, columns] of Object.entries<Record<string, SqlType>>(COLUMNS)) {
  defineSystemTable({
    schema: 'skerry',
    name,
    columns,
    rows: async (env) =>
      (await askAll((env as Statement).node, listRunning, name as keyof RunningRows)).flat() as SystemRow[],
  });
}

defineSystemTable({
  schema: 'skerry',
  name: 'machine_description',
  columns: {
    node: text,
    stores: int4,
    load: int4,
    active_statements: int4,
    queued_statements: int4,
    promised_bytes: int8,
    rows_sent: int8,
    bytes_sent: int8,
    rows_received: int8,
    bytes_received: int8,
    calls: int8,
    errors: int8,
    total_ms: float8,
  },
  rows: (env) => askAll((env as Statement).node, describeMachine, null),
});
