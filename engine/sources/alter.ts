// ALTER FOREIGN TABLE. It changes how Skerry reads a table, and never the source.
import { must, unsupported } from '../../catalog/errors.ts';
import { columnAt, type ForeignTable } from '../../catalog/schema/objects.ts';
import { defineAlterAction } from '../commands/alter-actions.ts';
import { replaceObject } from '../commands/catalog-changes.ts';
import { columnOfRelation } from '../commands/object-kinds.ts';
import { withColumn } from '../commands/parts.ts';
import { allAs, as, itemsOf } from '../sql/ast.ts';
import { changed, declaredType } from './commands.ts';
import { checkOptions, OPTIONS_OF } from './servers.ts';
import { wrapperOf } from './wrapper.ts';

defineAlterAction<ForeignTable>('AT_AlterColumnType', {
  on: ['foreign table'],
  *run(statement, { object: table, command }) {
    const old = columnAt(table, columnOfRelation(table, must(command.name)).number);
    const definition = must(as(command.def, 'ColumnDef'));
    if (definition.raw_default || old.remoteName === undefined)
      throw unsupported('this change to a column of a foreign table');
    const column = {
      ...old,
      ...declaredType(statement, definition),
      notNull: false,
      overridden: true,
      note: undefined,
    };
    const retyped = yield* wrapperOf(statement.catalog.get(table.server, 'server')).retyped(statement, table, column);
    yield* replaceObject(statement, withColumn(table, old.number, retyped));
  },
});

defineAlterAction<ForeignTable>(['AT_GenericOptions', 'AT_SetRelOptions', 'AT_ResetRelOptions'], {
  on: ['foreign table'],
  run(statement, { object: table, command: { subtype, def } }) {
    const named = allAs(itemsOf(def), 'DefElem').map(({ defname }) => defname);
    const others = Object.fromEntries(Object.entries(table.options).filter(([name]) => !named.includes(name)));
    const options =
      subtype === 'AT_ResetRelOptions'
        ? others
        : changed(subtype === 'AT_GenericOptions' ? table.options : others, itemsOf(def));
    checkOptions(OPTIONS_OF.table, options);
    const { table_name: remoteName = table.remoteName, schema_name: remoteSchema = table.remoteSchema } = options;
    return replaceObject(statement, { ...table, options, remoteName, remoteSchema });
  },
});
