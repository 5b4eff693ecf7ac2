// CREATE TABLE, with LIKE, OF and PARTITION OF.

import type { ColumnDef, Constraint, CreateStmt, RangeVar, TableLikeClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import { type CatalogObject, type Column, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, as, nameOfRange, stringsOf } from '../sql/ast.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject, lockForChange, newOid, replaceObject } from './catalog-changes.ts';
import { bareColumn, checkColumns, constraintsOn, identityFor, isGenerated, withColumnClauses } from './columns.ts';
import { defineDdl } from './command.ts';
import { withConstraint } from './constraints.ts';
import { copiedCheck, copiedColumn, withCopiedIndex } from './copies.ts';
import { findRelation, requireColumn, requireTable, wrongKind } from './object-kinds.ts';
import { attachPartition, partitioningOf } from './partitions.ts';
import { byName, withColumn } from './parts.ts';
import { sequenceOptions } from './sequence-options.ts';
import { placementOf } from './storage-options.ts';
import { schemaForRelation } from './temporary.ts';
import { checkedOptions, checkTableMethod, checkTablespace } from './tuning-options.ts';

const ON_COMMIT: Readonly<Record<string, Table['onCommit']>> = {
  ONCOMMIT_DELETE_ROWS: 'delete rows',
  ONCOMMIT_DROP: 'drop',
};

/** A table with no columns and no placement yet, or undefined if IF NOT EXISTS finds the name taken. */
export function* newTable(
  statement: Statement,
  range: RangeVar,
  { if_not_exists, oncommit = 'ONCOMMIT_NOOP', options, tablespacename, accessMethod }: CreateStmt,
): Task<Table | undefined> {
  const schema = yield* schemaForRelation(statement, range);
  const name = must(range.relname);
  if (statement.catalog.named('relation', schema.oid, name)) {
    if (!if_not_exists) throw new SqlError(SqlState.duplicateTable, `relation "${name}" already exists`);
    statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
    return undefined;
  }
  if (oncommit !== 'ONCOMMIT_NOOP' && !schema.temporary)
    throw new SqlError(SqlState.invalidTableDefinition, 'ON COMMIT can only be used on temporary tables');
  checkTablespace(tablespacename);
  checkTableMethod(accessMethod);
  const { oids = 'false', ...storage } = checkedOptions('table', options);
  if (!/^(false|off|0)$/.test(oids)) throw unsupported('a table declared WITH OIDS');
  const shape: Omit<Table, 'placement'> = {
    kind: 'table',
    oid: yield* newOid(statement),
    name,
    parent: schema.oid,
    owner: statement.user,
    columns: [],
    indexes: [],
    checks: [],
    foreignKeys: [],
    options: storage,
    onCommit: ON_COMMIT[oncommit],
    unlogged: range.relpersistence === 'u' || undefined,
  };
  return shape as Table;
}

export function* storeNewTable(statement: Statement, shape: Table): Task<Table> {
  const table = { ...shape, placement: yield* placementOf(statement, shape) };
  yield* createObject(statement, table);
  return table;
}

/** The bits of `TableLikeClause.options`. */
const LIKE = {
  comments: 1,
  constraints: 4,
  defaults: 8,
  generated: 16,
  identity: 32,
  indexes: 64,
  compression: 2,
  storage: 256,
};

function likeSource(statement: Statement, { relation }: TableLikeClause): CatalogObject {
  const { object, kind } = findRelation(statement, nameOfRange(must(relation)));
  if (kind !== 'object' || object.kind === 'sequence') throw wrongKind(must(relation?.relname), 'table, view or type');
  return object;
}

function* withLikeClause(statement: Statement, start: Table, clause: TableLikeClause): Task<Table> {
  const source = likeSource(statement, clause);
  const wants = (what: keyof typeof LIKE) => ((clause.options ?? 0) & LIKE[what]) !== 0;
  let table = start;
  for (const original of liveColumns({ columns: columnsOf(source) })) {
    const column = copiedColumn(source, table, original);
    const fields: Partial<Column> = wants(original.generated ? 'generated' : 'defaults') ? column : {};
    table = withColumn(table, column.number, { ...fields, comment: wants('comments') ? original.comment : undefined });
    const { storage, compression } = original.tuning ?? {};
    const tuning = {
      storage: wants('storage') ? storage : undefined,
      compression: wants('compression') ? compression : undefined,
    };
    table = withColumn(table, column.number, { tuning });
    if (!original.identity || !wants('identity')) continue;
    const options = sequenceOptions(statement.catalog.get(original.identity.sequence, 'sequence'));
    const identity = yield* identityFor(statement, table, column, original.identity.always, options);
    table = withColumn(table, column.number, { identity });
  }
  if (source.kind !== 'table') return table;
  const comments = wants('comments') ? {} : { comment: undefined, constraintComment: undefined };
  for (const check of wants('constraints') ? source.checks : []) {
    const copy = { ...(yield* copiedCheck(statement, source, table, check)), ...comments, notValid: undefined };
    table = { ...table, checks: byName([...table.checks, copy]) };
  }
  for (const index of wants('indexes') ? source.indexes : [])
    table = yield* withCopiedIndex(statement, source, table, { ...index, ...comments, clustered: undefined });
  return table;
}

const plainCopy = ({ name, type, typmod, notNull, collation }: Column, number: number): Column => ({
  number,
  name,
  type,
  typmod,
  notNull,
  collation,
});

/** Names and types, in order. */
function declaredColumns(statement: Statement, node: CreateStmt, model: CatalogObject | undefined): Column[] {
  const columns: Column[] = [];
  const copyAll = (source: CatalogObject) => {
    for (const column of liveColumns({ columns: columnsOf(source) }))
      columns.push(plainCopy(column, columns.length + 1));
  };
  if (model) copyAll(model);
  for (const element of model ? [] : (node.tableElts ?? [])) {
    if ('ColumnDef' in element) columns.push(bareColumn(statement, element.ColumnDef, columns.length + 1));
    else if ('TableLikeClause' in element) copyAll(likeSource(statement, element.TableLikeClause));
  }
  return columns;
}

export function compositeNamed(statement: Statement, typeName: NonNullable<CreateStmt['ofTypename']>): CatalogObject {
  const { type } = resolveTypeName(statement, typeName);
  const object = statement.catalog.find(type);
  if (object?.kind === 'composite') return object;
  throw new SqlError(
    SqlState.wrongObjectType,
    `type ${statement.catalog.type(type).displayName} is not a composite type`,
  );
}

type Written = [constraint: Constraint, column?: string];

/** As PostgreSQL does, it makes the primary key first, and one index for keys that say the same. */
function inOrder(written: readonly Written[]): Written[] {
  const rank = ([{ contype }]: Written) =>
    ['CONSTR_CHECK', 'CONSTR_PRIMARY', 'CONSTR_UNIQUE'].indexOf(contype ?? '') >>> 0;
  const signature = ([node, column]: Written) =>
    JSON.stringify([
      column ? [column] : stringsOf(node.keys),
      stringsOf(node.including),
      node.deferrable,
      node.initdeferred,
      node.nulls_not_distinct,
    ]);
  const kept: Written[] = [];
  for (const item of written.toSorted((a, b) => rank(a) - rank(b))) {
    const isSame = (other: Written) => other[0].contype !== 'CONSTR_CHECK' && signature(other) === signature(item);
    const twin = item[0].contype === 'CONSTR_UNIQUE' ? kept.find(isSame) : undefined;
    if (twin) twin[0] = { ...twin[0], conname: twin[0].conname ?? item[0].conname };
    else kept.push(item);
  }
  return kept;
}

defineDdl('CreateStmt', 'CREATE TABLE', function* (statement, node) {
  if (node.inhRelations && !node.partbound) throw unsupported('table inheritance');
  const empty = yield* newTable(statement, must(node.relation), node);
  if (!empty) return;
  const parent = node.partbound && requireTable(statement, must(as(node.inhRelations?.[0], 'RangeVar')));
  const type = node.ofTypename && compositeNamed(statement, node.ofTypename);
  let table: Table = { ...empty, columns: declaredColumns(statement, node, parent ?? type), ofType: type?.oid };
  checkColumns(statement, table);
  if (parent) {
    const columns = liveColumns(parent).map((column) => copiedColumn(parent, table, column));
    table = { ...table, columns, options: { ...parent.options, ...table.options } };
  }

  const definitions = allAs(node.tableElts, 'ColumnDef');
  const columnFor = ({ colname }: ColumnDef) => requireColumn(table, must(colname));
  checkColumns(statement, { ...table, columns: definitions.map(columnFor) });
  // Marked first, so that one generated column cannot read another that is declared after it.
  for (const definition of definitions.filter(isGenerated))
    table = withColumn(table, columnFor(definition).number, { generated: 'NULL' });
  for (const definition of definitions)
    table = yield* withColumnClauses(statement, table, columnFor(definition), definition);
  if (node.partspec) table = { ...table, ...partitioningOf(statement, table, node.partspec) };

  const constraints = inOrder(
    (node.tableElts ?? []).flatMap((element): Written[] =>
      'ColumnDef' in element
        ? constraintsOn(element.ColumnDef).map((constraint) => [constraint, element.ColumnDef.colname])
        : allAs([element], 'Constraint').map((constraint) => [{ ...constraint, skip_validation: false }]),
    ),
  );
  const isForeign = ([{ contype }]: Written) => contype === 'CONSTR_FOREIGN';
  for (const written of constraints)
    if (!isForeign(written)) table = yield* withConstraint(statement, table, ...written);
  for (const clause of allAs(node.tableElts, 'TableLikeClause'))
    table = yield* withLikeClause(statement, table, clause);
  table = yield* storeNewTable(statement, table);

  // Foreign keys come last, since one may refer to the table itself.
  for (const written of constraints.filter(isForeign)) table = yield* withConstraint(statement, table, ...written);
  for (const key of table.foreignKeys) yield* lockForChange(statement, key.referenced.table);
  if (table.foreignKeys.length > 0) yield* replaceObject(statement, table);
  if (parent) yield* attachPartition(statement, parent, table, must(node.partbound));
});
