// RENAME, SET SCHEMA and COMMENT, for every kind of object.

import type { AlterObjectSchemaStmt, ObjectType, RenameStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { columnsOf, membersOf, type Part, type PartList } from '../../catalog/schema/dependencies.ts';
import { isTemporary, requireSchema } from '../../catalog/schema/names.ts';
import { type CatalogObject, findColumn, type Oid } from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import { isSuperuser } from '../../catalog/schema/privileges.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { as, nameOfRange } from '../sql/ast.ts';
import { replaceObject } from './catalog-changes.ts';
import { checkColumnName, checkOwnColumns, followersOf } from './columns.ts';
import { defineDdl } from './command.ts';
import { checkConstraintName } from './constraints.ts';
import { keepingExpressions } from './expressions.ts';
import { PLPGSQL_COMMENT } from './extensions.ts';
import {
  columnOfRelation,
  findConstraint,
  findPart,
  findPolicy,
  findRelation,
  findTrigger,
  refuseBuiltin,
  typeWords,
  unlessMissing,
  wrongKind,
} from './object-kinds.ts';
import { withColumn, withMember } from './parts.ts';
import { checkSchemaName } from './schemas.ts';
import { renamedInOptions } from './storage-options.ts';

export type Options = Readonly<Record<string, string>>;

const change = (statement: Statement, object: CatalogObject): Task<void> =>
  keepingExpressions(statement, object.oid, () => replaceObject(statement, object));

function* renameColumn(
  statement: Statement,
  object: CatalogObject,
  old: string,
  name: string,
  cascade: boolean,
): Task<void> {
  const { number } = columnOfRelation(object, old);
  checkColumnName(name);
  if (findColumn({ columns: columnsOf(object) }, name))
    throw new SqlError(SqlState.duplicateColumn, `column "${name}" of relation "${object.name}" already exists`);
  const followers = followersOf(statement, object, cascade);
  const renamed = withColumn(object, number, { name });
  yield* change(
    statement,
    renamed.kind === 'table' ? { ...renamed, options: renamedInOptions(renamed.options, old, name) } : renamed,
  );
  for (const { oid } of followers)
    yield* renameColumn(statement, statement.catalog.get(oid, 'table'), old, name, cascade);
}

/** A partition's copy of a check or a trigger has the same name as the original. */
function* renameMember(statement: Statement, object: CatalogObject, list: PartList, id: Oid, name: string): Task<void> {
  yield* replaceObject(statement, withMember(object, list, id, { name }));
  for (const partition of list === 'checks' || list === 'triggers' ? partitionsOf(statement.catalog, object.oid) : [])
    for (const { oid, inheritedFrom } of membersOf(partition, list))
      if (inheritedFrom === id) yield* renameMember(statement, partition, list, oid, name);
}

/** What a statement names. ALTER TABLE and ALTER INDEX may name any kind of relation. */
function subjectOf(statement: Statement, type: ObjectType, node: RenameStmt | AlterObjectSchemaStmt): Part {
  const { relation, object } = node;
  if (!relation) return findPart(statement, type, object ?? { String: { sval: (node as RenameStmt).subname } });
  const part = findRelation(statement, nameOfRange(relation));
  refuseBuiltin(statement, part.object);
  if (type === 'OBJECT_TABLE' && part.object.kind === 'composite') throw wrongKind(part.object.name, 'table');
  return /VIEW|SEQUENCE|FOREIGN_TABLE/.test(type) ? findPart(statement, type, { RangeVar: relation }) : part;
}

const OWNERS: Partial<Record<ObjectType, ObjectType>> = {
  OBJECT_TABCONSTRAINT: 'OBJECT_TABLE',
  OBJECT_DOMCONSTRAINT: 'OBJECT_DOMAIN',
  OBJECT_ATTRIBUTE: 'OBJECT_TYPE',
};
const renameTag = ({ renameType = 'OBJECT_TABLE', relationType = 'OBJECT_TABLE' }: RenameStmt) =>
  `ALTER ${typeWords(renameType === 'OBJECT_COLUMN' ? relationType : (OWNERS[renameType] ?? renameType))}`;

defineDdl('RenameStmt', renameTag, function* (statement, node) {
  const { renameType = 'OBJECT_TABLE', subname = '', newname: name = '' } = node;
  const type = renameType === 'OBJECT_DOMCONSTRAINT' ? 'OBJECT_DOMAIN' : renameType;
  let part = unlessMissing(statement, node.missing_ok, () => subjectOf(statement, type, node));
  if (!part) return;
  const { object } = part;
  if (renameType === 'OBJECT_COLUMN' || renameType === 'OBJECT_ATTRIBUTE') {
    if (part.kind !== 'object' || object.kind === 'sequence') throw wrongKind(object.name, 'table or view');
    checkOwnColumns(object, 'rename column of');
    return yield* renameColumn(statement, object, subname, name, node.behavior === 'DROP_CASCADE');
  }
  if (renameType.endsWith('CONSTRAINT')) part = findConstraint(object, subname);
  else if (renameType === 'OBJECT_TRIGGER') part = findTrigger(object, subname);
  else if (renameType === 'OBJECT_POLICY') part = findPolicy(object, subname);
  const { kind, id } = part;
  if (kind === 'object') {
    if (object.kind === 'schema') checkSchemaName(statement, name);
    if (object.kind === 'database' && object.oid === statement.database)
      throw new SqlError(SqlState.featureNotSupported, 'current database cannot be renamed');
    return yield* change(statement, { ...object, name });
  }
  if (kind === 'column' || kind === 'default') return;
  if ((kind === 'triggers' || kind === 'policies') && membersOf(object, kind).some((member) => member.name === name))
    throw new SqlError(
      SqlState.duplicateObject,
      `${typeWords(renameType).toLowerCase()} "${name}" for relation "${object.name}" already exists`,
    );
  if (renameType.endsWith('CONSTRAINT')) checkConstraintName(object, name);
  if (
    kind !== 'indexes' &&
    kind !== 'foreignKeys' &&
    membersOf(object, kind).find(({ oid }) => oid === id)?.inheritedFrom
  )
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `cannot rename "${subname}", which comes from a partitioned table`,
    );
  yield* renameMember(statement, object, kind, id, name);
});

const schemaTag = ({ objectType = 'OBJECT_TABLE' }: AlterObjectSchemaStmt) => `ALTER ${typeWords(objectType)}`;

defineDdl('AlterObjectSchemaStmt', schemaTag, function* (statement, node) {
  const part = unlessMissing(statement, node.missing_ok, () => subjectOf(statement, must(node.objectType), node));
  if (!part) return;
  const { object } = part;
  const { catalog } = statement;
  if (part.kind !== 'object') throw new SqlError(SqlState.wrongObjectType, 'cannot change schema of an index');
  const refuse = (message: string) => new SqlError(SqlState.featureNotSupported, message);
  if (object.kind === 'sequence' && object.ownedBy) throw refuse('cannot move an owned sequence into another schema');
  const schema = node.newschema === 'pg_temp' ? undefined : requireSchema(statement, must(node.newschema));
  if (!schema || schema.temporary || isTemporary(catalog, object))
    throw refuse('cannot move objects into or out of temporary schemas');
  // A built-in schema is shared by all databases, and what it holds would be too.
  if (isSuperuser(statement) && !catalog.objects.has(schema.oid))
    throw refuse(`cannot move objects into ${schema.name}`);
  refuseBuiltin(statement, schema);
  if (object.kind === 'extension') return yield* change(statement, { ...object, schema: schema.oid });
  const owned = catalog.all('sequence').filter(({ ownedBy }) => ownedBy?.table === object.oid);
  for (const { oid } of [object, ...owned])
    yield* change(statement, { ...must(statement.catalog.find(oid)), parent: schema.oid });
});

defineDdl('CommentStmt', 'COMMENT', function* (statement, node) {
  if (node.objtype === 'OBJECT_EXTENSION' && as(node.object, 'String')?.sval === 'plpgsql') {
    // Old dumps give it the comment that it has already.
    if (node.comment === PLPGSQL_COMMENT) return;
    throw unsupported('changing the comment on plpgsql');
  }
  const { object, kind, id } = findPart(statement, must(node.objtype), must(node.object));
  const comment = node.comment || undefined;
  if (kind === 'object') return yield* replaceObject(statement, { ...object, comment });
  if (kind === 'column' || kind === 'default')
    return yield* replaceObject(statement, withColumn(object, id, { comment }));
  const ofKey = kind === 'indexes' && node.objtype === 'OBJECT_TABCONSTRAINT';
  yield* replaceObject(statement, withMember(object, kind, id, ofKey ? { constraintComment: comment } : { comment }));
});
