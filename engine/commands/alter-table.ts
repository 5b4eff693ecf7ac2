// ALTER TABLE, and the same statement for views, indexes, sequences and composite types.

import type { AlterTableCmd, AlterTableStmt, AlterTableType } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { membersOf } from '../../catalog/schema/dependencies.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import {
  type CatalogObject,
  type Deferrability,
  liveColumns,
  type Oid,
  type Table,
} from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import type { Task } from '../../storage/stream.ts';
import { setStorageOptions } from '../growth/moves.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, as, describeKind, itemsOf, nameOfRange } from '../sql/ast.ts';
import { alterAction, defineAlterAction, PASSES } from './alter-actions.ts';
import { lockForChange, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { deferrableOf, withConstraint } from './constraints.ts';
import { dropParts } from './drop.ts';
import {
  findConstraint,
  findRelation,
  findTrigger,
  refuseBuiltin,
  relationKind,
  typeWords,
  unlessMissing,
  wrongKind,
} from './object-kinds.ts';
import { extendToPartitions } from './partitions.ts';
import { withMember } from './parts.ts';
import { reshapeTable } from './reshape.ts';
import { compositeNamed } from './tables.ts';
import { changedOptions, type Options } from './tuning-options.ts';
import { checkViewOptions } from './views.ts';

const tagOf = ({ objtype = 'OBJECT_TABLE' }: AlterTableStmt) => `ALTER ${typeWords(objtype)}`;

/** Whether ONLY would leave a partitioned table at odds with its partitions. */
function mustRecurse({ subtype = 'AT_AddColumn', def }: AlterTableCmd): boolean {
  if (subtype === 'AT_AddConstraint') return as(def, 'Constraint')?.contype === 'CONSTR_CHECK';
  return ['AT_AddColumn', 'AT_DropColumn', 'AT_AlterColumnType', 'AT_DropNotNull'].includes(subtype);
}

defineDdl('AlterTableStmt', tagOf, function* (statement, { relation, cmds, objtype = 'OBJECT_TABLE', missing_ok }) {
  const part = unlessMissing(statement, missing_ok, () => findRelation(statement, nameOfRange(must(relation))));
  if (!part) return;
  const { oid, name } = part.object;
  refuseBuiltin(statement, part.object);
  const [kind, written] = [relationKind(part), typeWords(objtype).toLowerCase()];
  if (written === 'table' ? kind === 'type' : kind !== written) throw wrongKind(name, written);
  const commands = allAs(cmds, 'AlterTableCmd');
  const steps = commands.map((command) => {
    const action = alterAction(must(command.subtype), kind);
    const words = describeKind(must(command.subtype));
    if (!action) throw unsupported(`ALTER TABLE ${words}`);
    if (!(action.on ?? ['table']).includes(kind))
      throw new SqlError(SqlState.wrongObjectType, `ALTER action ${words} cannot be performed on relation "${name}"`);
    if (!relation?.inh && partitionsOf(statement.catalog, oid).length > 0 && mustRecurse(command))
      throw new SqlError(
        SqlState.invalidTableDefinition,
        `ALTER action ${words} must be applied to the partitions of "${name}" too`,
      );
    // DROP DEFAULT is a drop, though SET DEFAULT has the same form.
    let pass = command.subtype === 'AT_ColumnDefault' && !command.def ? 'drop' : (action.pass ?? 'other');
    // A USING may read a column that the same statement drops.
    const reads = ({ def }: AlterTableCmd) =>
      JSON.stringify(as(def, 'ColumnDef')?.raw_default)?.includes(JSON.stringify(command.name));
    if (command.subtype === 'AT_DropColumn' && commands.some(reads)) pass = 'late drop';
    return { command: { ...command, recurse: relation?.inh === true }, action, pass: PASSES.indexOf(pass) };
  });
  // A change of storage options runs online, and takes its locks only at the end.
  if (!commands.every(({ subtype }) => subtype === 'AT_SetRelOptions' || subtype === 'AT_ResetRelOptions'))
    yield* lockForChange(statement, oid);
  const index = part.kind === 'indexes' ? part.id : undefined;
  for (const { command, action } of steps.sort((a, b) => a.pass - b.pass))
    yield* action.run(statement, { object: statement.catalog.find(oid) as never, command, commands, index }) ?? [];
});

defineAlterAction('AT_AddConstraint', {
  pass: 'constraint',
  *run(statement, { object, command }) {
    yield* reshapeTable(
      statement,
      object,
      yield* withConstraint(statement, object, must(as(command.def, 'Constraint'))),
    );
    if (command.recurse) yield* extendToPartitions(statement, object.oid);
  },
});

defineAlterAction('AT_DropConstraint', {
  pass: 'drop',
  *run(statement, { object, command: { name = '', missing_ok, behavior } }) {
    const part = unlessMissing(statement, missing_ok, () => findConstraint(object, name));
    if (!part) return;
    if ([...object.indexes, ...object.checks, ...object.foreignKeys].some((c) => c.oid === part.id && c.inheritedFrom))
      throw new SqlError(
        SqlState.invalidTableDefinition,
        `cannot drop inherited constraint "${name}" of relation "${object.name}"`,
      );
    const key = object.foreignKeys.find(({ oid }) => oid === part.id);
    for (const { oid, name } of key ? [object, statement.catalog.get(key.referenced.table, 'table')] : [])
      statement.transaction.deferred.checkNoneFor(oid, name);
    yield* dropParts(statement, [part], behavior === 'DROP_CASCADE');
  },
});

function* validate(statement: Statement, table: Table, list: 'checks' | 'foreignKeys', id: Oid): Task<void> {
  yield* reshapeTable(statement, table, withMember(table, list, id, { notValid: undefined }));
  for (const other of statement.catalog.all('table'))
    for (const copy of other[list]) if (copy.inheritedFrom === id) yield* validate(statement, other, list, copy.oid);
}

defineAlterAction('AT_ValidateConstraint', {
  run(statement, { object, command: { name = '' } }) {
    const { kind, id } = findConstraint(object, name);
    if (kind === 'checks' || kind === 'foreignKeys') return validate(statement, object, kind, id);
    throw new SqlError(
      SqlState.wrongObjectType,
      `constraint "${name}" of relation "${object.name}" is not a foreign key or check constraint`,
    );
  },
});

function* setDeferrability(statement: Statement, table: Table, id: Oid, change: Deferrability): Task<void> {
  yield* replaceObject(statement, withMember(table, 'foreignKeys', id, change));
  for (const other of statement.catalog.all('table'))
    for (const copy of other.foreignKeys)
      if (copy.inheritedFrom === id) yield* setDeferrability(statement, other, copy.oid, change);
}

defineAlterAction('AT_AlterConstraint', {
  run(statement, { object, command }) {
    const node = must(as(command.def, 'ATAlterConstraint'));
    if (!node.alterDeferrability) throw unsupported('this form of ALTER CONSTRAINT');
    const { kind, id } = findConstraint(object, must(node.conname));
    if (kind === 'foreignKeys') return setDeferrability(statement, object, id, deferrableOf(node));
    const message = `constraint "${node.conname}" of relation "${object.name}" is not a foreign key constraint`;
    throw new SqlError(SqlState.wrongObjectType, message);
  },
});

defineAlterAction<CatalogObject>(['AT_SetRelOptions', 'AT_ResetRelOptions'], {
  on: ['table', 'materialized view', 'view', 'index'],
  *run(statement, { object, command, index }) {
    const changed = (kind: string, old?: Options) =>
      changedOptions(kind, old, itemsOf(command.def), command.subtype === 'AT_ResetRelOptions');
    if (object.kind === 'view') {
      const view = { ...object, options: changed('view', object.options) };
      return yield* replaceObject(statement, { ...view, options: checkViewOptions(statement, view) });
    }
    if (object.kind !== 'table') return;
    if (index !== undefined) {
      const old = must(object.indexes.find(({ oid }) => oid === index));
      const options = changed(old.method ?? 'btree', old.options);
      return yield* replaceObject(statement, withMember(object, 'indexes', index, { options }));
    }
    yield* setStorageOptions(statement, object, changed('table', object.options));
  },
});

defineAlterAction(['AT_SetLogged', 'AT_SetUnLogged'], {
  on: ['table', 'sequence'],
  run(statement, { object: table, command }) {
    const { catalog } = statement;
    const unlogged = command.subtype === 'AT_SetUnLogged';
    const refuse = (why: string) =>
      new SqlError(
        SqlState.invalidTableDefinition,
        `cannot change logged status of table "${table.name}" because ${why}`,
      );
    if (isTemporary(catalog, table)) throw refuse('it is temporary');
    if (table.kind !== 'table') return;
    const others = unlogged
      ? catalog.referencesTo(table.oid).map(({ from }) => from)
      : table.foreignKeys.map((key) => catalog.get(key.referenced.table, 'table'));
    const other = others.find((other) => other.oid !== table.oid && !other.unlogged === unlogged);
    if (other) throw refuse(`of its foreign key with table "${other.name}"`);
    return replaceObject(statement, { ...table, unlogged: unlogged || undefined });
  },
});

defineAlterAction(['AT_AddOf', 'AT_DropOf'], {
  run(statement, { object: table, command }) {
    const typeName = as(command.def, 'TypeName');
    if (!typeName && !table.ofType) throw wrongKind(table.name, 'typed table');
    const type = typeName && statement.catalog.get(compositeNamed(statement, typeName).oid, 'composite');
    const outline = (of: Pick<Table, 'columns'>) =>
      JSON.stringify(liveColumns(of).map((c) => [c.name, c.type, c.typmod]));
    if (type && outline(type) !== outline(table))
      throw new SqlError(
        SqlState.datatypeMismatch,
        `table "${table.name}" does not have the columns of type ${type.name}`,
      );
    return replaceObject(statement, { ...table, ofType: type?.oid });
  },
});

const TRIGGER_MODES = {
  AT_EnableTrig: 'O',
  AT_EnableTrigAll: 'O',
  AT_EnableTrigUser: 'O',
  AT_EnableAlwaysTrig: 'A',
  AT_EnableReplicaTrig: 'R',
  AT_DisableTrig: 'D',
  AT_DisableTrigAll: 'D',
  AT_DisableTrigUser: 'D',
} as const;

function* setTriggers(statement: Statement, table: Table, ids: readonly Oid[], enabled: string): Task<void> {
  if (ids.length === 0) return;
  yield* replaceObject(
    statement,
    ids.reduce((changed, id) => withMember(changed, 'triggers', id, { enabled }), table),
  );
  for (const other of statement.catalog.all('table')) {
    const copies = other.triggers?.filter(({ inheritedFrom = 0 }) => ids.includes(inheritedFrom)) ?? [];
    yield* setTriggers(
      statement,
      other,
      copies.map(({ oid }) => oid),
      enabled,
    );
  }
}

for (const [type, enabled] of Object.entries(TRIGGER_MODES)) {
  defineAlterAction(type as AlterTableType, {
    *run(statement, { object, command: { name } }) {
      const ids = name ? [findTrigger(object, name).id] : membersOf(object, 'triggers').map(({ oid }) => oid);
      // In PostgreSQL triggers enforce foreign keys, and loaders rely on ALL to turn those off too.
      const table = type.endsWith('All') ? { ...object, foreignKeysOff: enabled === 'D' || undefined } : object;
      if (table !== object) yield* replaceObject(statement, table);
      yield* setTriggers(statement, table, ids, enabled);
    },
  });
}
