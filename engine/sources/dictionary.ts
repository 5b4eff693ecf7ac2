// The dictionary's view of attached sources.
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { liveColumns } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { describeType } from '../../catalog/types/type.ts';
import { inThisDatabase, namesOf } from '../dictionary/dsdl.ts';
import { isWritable, serversIn } from './servers.ts';
import { wrapperOf } from './wrapper.ts';

defineSystemTable({
  schema: 'skerry',
  name: 'sources',
  columns: { name: text, kind: text, target: text, nodes: text, files: int8, writable: bool },
  rows: (env) =>
    serversIn(env).map((server) => ({
      name: server.name,
      kind: server.wrapper,
      target: wrapperOf(server).address(server),
      nodes: server.options.node,
      files: !wrapperOf(server).files ? null : server.files ? Object.values(server.files).flat().length : 1,
      writable: isWritable(server),
    })),
});

defineSystemTable({
  schema: 'skerry',
  name: 'source_columns',
  columns: {
    schema_name: text,
    table_name: text,
    column_name: text,
    type: text,
    declared: text,
    stored_as: text,
    collation: text,
    overridden: bool,
    note: text,
  },
  rows: (env) =>
    inThisDatabase(env, env.catalog.all('foreignTable')).flatMap((table) =>
      liveColumns(table).map((column) => ({
        ...namesOf(env, table),
        column_name: column.name,
        type: describeType(env.catalog.type(column.type), column.typmod),
        declared: column.declared,
        stored_as: column.spelling?.form,
        collation: column.remoteCollation,
        overridden: !!column.overridden,
        note: column.note,
      })),
    ),
});
