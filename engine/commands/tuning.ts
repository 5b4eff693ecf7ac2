// What tunes PostgreSQL's own storage, planner and replication. It changes nothing here, but is checked and kept, so
// that the catalog shows it and a dump has it.
import type { AlterTableCmd, AlterTableType } from 'libpg-query';
import { invalidParameter, must, SqlError, SqlState } from '../../catalog/errors.ts';
import {
  type Column,
  columnAt,
  type Index,
  isOrdered,
  isPlainIndex,
  type Table,
} from '../../catalog/schema/objects.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { as, itemsOf, literalText } from '../sql/ast.ts';
import { defineAlterAction } from './alter-actions.ts';
import { replaceObject } from './catalog-changes.ts';
import { compressionFor } from './columns.ts';
import { defineDdl, refuseInBlock } from './command.ts';
import { columnOfRelation, requireTable } from './object-kinds.ts';
import { withColumn } from './parts.ts';
import { changedOptions, checkTableMethod, checkTablespace } from './tuning-options.ts';

const STORED = ['table', 'materialized view'];
const MAX_STATISTICS = 10_000;
const STORAGE_MODES = ['plain', 'external', 'extended', 'main'];

const refusal = (message: string) => new SqlError(SqlState.featureNotSupported, message);

/** Only an expression has statistics of its own in an index, and it is named by its position. */
function checkIndexColumn({ name, keys }: Index, { subtype, num = 0, name: column }: AlterTableCmd): void {
  if (subtype !== 'AT_SetStatistics') throw new SqlError(SqlState.wrongObjectType, `"${name}" is not a table`);
  const key = column === undefined ? keys[num - 1] : keys.find(({ expression }) => expression?.name === column);
  if (!key && column === undefined)
    throw new SqlError(SqlState.undefinedColumn, `column number ${num} of relation "${name}" does not exist`);
  if (!key?.expression) throw refusal(`cannot alter statistics on a non-expression column of index "${name}"`);
}

function defineColumnTuning(
  types: AlterTableType | AlterTableType[],
  tune: (command: AlterTableCmd, type: SqlType, old: Column['tuning']) => Column['tuning'],
): void {
  defineAlterAction(types, {
    on: [...STORED, 'index'],
    run(statement, { object: table, command, index }) {
      const named = table.indexes.find(({ oid }) => oid === index);
      if (named) return void checkIndexColumn(named, command);
      if (command.name === undefined) throw refusal('cannot refer to non-index column by number');
      const { number, type, tuning: old } = columnOfRelation(table, command.name);
      const tuning = { ...old, ...tune(command, statement.catalog.type(type), old) };
      return replaceObject(statement, withColumn(table, number, { tuning }));
    },
  });
}

defineColumnTuning('AT_SetStatistics', ({ def }) => {
  const target = Number(literalText(def) ?? -1);
  if (target < -1) throw invalidParameter(`statistics target ${target} is too low`);
  return { statistics: Math.min(target, MAX_STATISTICS) };
});

defineColumnTuning('AT_SetStorage', ({ def }, type) => {
  const mode = must(literalText(def)).toLowerCase();
  if (!STORAGE_MODES.includes(mode)) throw invalidParameter(`invalid storage type "${mode}"`);
  if (mode !== 'plain' && type.byteLength !== -1)
    throw refusal(`column data type ${type.displayName} can only have storage PLAIN`);
  return { storage: mode === 'extended' ? 'x' : mode[0] };
});

defineColumnTuning('AT_SetCompression', ({ def }, type) => ({ compression: compressionFor(type, literalText(def)) }));

defineColumnTuning(['AT_SetOptions', 'AT_ResetOptions'], ({ subtype, def }, _, old) => ({
  options: changedOptions('column', old?.options, itemsOf(def), subtype === 'AT_ResetOptions'),
}));

function indexNamed(table: Table, name: string): Index {
  const index = table.indexes.find((candidate) => candidate.name === name);
  if (!index) throw new SqlError(SqlState.undefinedObject, `index "${name}" for table "${table.name}" does not exist`);
  return index;
}

function markClustered(statement: Statement, table: Table, name: string | undefined): Task<void> {
  const chosen = name === undefined ? undefined : indexNamed(table, name);
  if (chosen?.predicate) throw refusal(`cannot cluster on partial index "${name}"`);
  if (chosen?.method && chosen.method !== 'gist')
    throw refusal(`cannot cluster on index "${name}" because access method does not support clustering`);
  const indexes = table.indexes.map((index) => ({ ...index, clustered: index === chosen || undefined }));
  return replaceObject(statement, { ...table, indexes });
}

defineAlterAction(['AT_ClusterOn', 'AT_DropCluster'], {
  on: STORED,
  run: (statement, { object, command }) => markClustered(statement, object, command.name),
});

// Rows are kept in the order of the primary key or of `cluster_by`, and no command changes that.
defineDdl('ClusterStmt', 'CLUSTER', function* (statement, { relation, indexname }) {
  if (!relation) return refuseInBlock(statement, 'CLUSTER');
  const table = requireTable(statement, relation, true);
  if (indexname) yield* markClustered(statement, table, indexname);
  else if (!table.indexes.some(({ clustered }) => clustered))
    throw new SqlError(SqlState.undefinedObject, `there is no previously clustered index for table "${table.name}"`);
});

function checkIdentifies(table: Table, index: Index): void {
  const cannot = (why: string) => `index "${index.name}" cannot be used as replica identity because ${why}`;
  if (!index.unique || !isOrdered(index)) throw new SqlError(SqlState.wrongObjectType, cannot('it is not unique'));
  if (!isPlainIndex(index) || index.constraint?.deferrable)
    throw refusal(cannot('it is partial, deferrable or on an expression'));
  const nullable = index.keys.map(({ column }) => columnAt(table, column)).find(({ notNull }) => !notNull);
  if (nullable) throw new SqlError(SqlState.wrongObjectType, cannot(`column "${nullable.name}" is nullable`));
}

defineAlterAction('AT_ReplicaIdentity', {
  on: STORED,
  run(statement, { object: table, command }) {
    const { identity_type: kind = 'd', name } = must(as(command.def, 'ReplicaIdentityStmt'));
    const index = name === undefined ? undefined : indexNamed(table, name);
    if (index) checkIdentifies(table, index);
    return replaceObject(statement, { ...table, replicaIdentity: { kind, index: index?.oid } });
  },
});

defineAlterAction('AT_SetTableSpace', {
  on: [...STORED, 'index'],
  run: (_, { command }) => void checkTablespace(command.name),
});
defineAlterAction('AT_SetAccessMethod', { on: STORED, run: (_, { command }) => void checkTableMethod(command.name) });
// Every table is already as this would leave it.
defineAlterAction('AT_DropOids', { run: () => undefined });
