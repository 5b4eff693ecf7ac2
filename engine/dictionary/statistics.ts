// What the optimizer knows about each table's contents.
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import type { Statement } from '../session/statement.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { inThisDatabase, namesOf } from './dsdl.ts';

defineSystemTable({
  schema: 'skerry',
  name: 'table_statistics',
  columns: { schema_name: text, table_name: text, row_count: int8 },
  rows: (env) =>
    inThisDatabase(env, [...env.catalog.all('table'), ...env.catalog.all('foreignTable')]).map((table) => ({
      ...namesOf(env, table),
      row_count: table.kind === 'table' ? tableRows((env as Statement).node, table) : table.estimatedRows,
    })),
});
