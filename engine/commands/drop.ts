import type { DropStmt } from 'libpg-query';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { findInSchemas, findSchema, type QualifiedName } from '../../catalog/schema/names.ts';
import type { CatalogObject, ForeignKey, Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { describeKind, itemsOf, qualifiedName, stringsOf } from '../sql/ast.ts';
import { removeObject, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';

function stillNeeded(
  what: string,
  detail: string,
  hint = 'Use DROP ... CASCADE to drop the dependent objects too.',
): SqlError {
  return new SqlError(SqlState.dependentObjectsStillExist, `cannot drop ${what} because other objects depend on it`, {
    detail,
    hint,
  });
}

/** Removes, or with `cascade` false refuses to remove, the foreign keys into a table that `doomed` picks. */
function* dropReferences(
  statement: Statement,
  table: Table,
  what: string,
  cascade: boolean,
  doomed: (from: Table, key: ForeignKey) => boolean,
) {
  for (const { from, key } of statement.catalog.referencesTo(table.oid)) {
    if (!doomed(from, key)) continue;
    const constraint = `constraint ${key.name} on table ${from.name}`;
    if (!cascade) throw stillNeeded(what, `${constraint} depends on ${what}`);
    statement.notice(`drop cascades to ${constraint}`);
    const current = statement.catalog.get(from.oid, 'table');
    yield* replaceObject(statement, {
      ...current,
      foreignKeys: current.foreignKeys.filter(({ oid }) => oid !== key.oid),
    });
  }
}

export function* dropObjects(statement: Statement, objects: readonly CatalogObject[], cascade: boolean): Task<void> {
  const { catalog } = statement;
  const doomed = new Map(objects.map((object) => [object.oid, object]));
  for (const { oid, kind, name } of doomed.values()) {
    for (const child of catalog.childrenOf(oid)) {
      if (!cascade) throw stillNeeded(`${kind} ${name}`, `${child.kind} ${child.name} depends on ${kind} ${name}`);
      doomed.set(child.oid, child);
    }
    for (const sequence of catalog.all('sequence'))
      if (sequence.ownedBy?.table === oid) doomed.set(sequence.oid, sequence);
  }
  for (const object of [...doomed.values()].reverse()) {
    if (object.kind === 'table')
      yield* dropReferences(statement, object, `table ${object.name}`, cascade, (from) => !doomed.has(from.oid));
    yield* removeObject(statement, object.oid);
  }
}

function* dropIndex(statement: Statement, table: Table, name: string, cascade: boolean): Task<void> {
  const index = table.indexes.find((candidate) => candidate.name === name);
  if (index?.constraint) {
    const message = `cannot drop index ${name} because constraint ${name} on table ${table.name} requires it`;
    throw new SqlError(SqlState.dependentObjectsStillExist, message);
  }
  yield* dropReferences(statement, table, `index ${name}`, cascade, (_, key) => key.referenced.index === index?.oid);
  const current = statement.catalog.get(table.oid, 'table');
  const { [index?.oid ?? 0]: _, ...indexes } = current.placement.indexes;
  const remaining = current.indexes.filter(({ oid }) => oid !== index?.oid);
  yield* replaceObject(statement, { ...current, indexes: remaining, placement: { ...current.placement, indexes } });
}

const MISSING: Readonly<Record<string, string>> = {
  table: SqlState.undefinedTable,
  sequence: SqlState.undefinedTable,
  index: SqlState.undefinedObject,
  schema: SqlState.invalidSchemaName,
};

function findTarget(statement: Statement, kind: string, name: QualifiedName): CatalogObject | undefined {
  const found = kind === 'schema' ? findSchema(statement, name.name) : findInSchemas(statement, 'relation', name);
  if (found && !statement.catalog.objects.has(found.oid))
    throw new SqlError(SqlState.insufficientPrivilege, `"${name.name}" is built in`);
  if (found && kind !== 'schema' && (kind === 'index') === (found.name === name.name)) {
    throw new SqlError(SqlState.wrongObjectType, `"${name.name}" is not ${kind === 'index' ? 'an' : 'a'} ${kind}`);
  }
  return found;
}

const tagOf = ({ removeType = 'OBJECT_TABLE' }: DropStmt) => `DROP ${describeKind(removeType)}`;

defineDdl('DropStmt', tagOf, function* (statement, node) {
  const kind = tagOf(node).slice('DROP '.length).toLowerCase();
  const missing = MISSING[kind];
  if (!missing) throw unsupported(tagOf(node));
  const cascade = node.behavior === 'DROP_CASCADE';
  const objects: CatalogObject[] = [];
  for (const item of node.objects ?? []) {
    const name = qualifiedName(stringsOf(kind === 'schema' ? [item] : itemsOf(item)));
    const found = findTarget(statement, kind, name);
    if (found?.kind === 'table' && kind === 'index') yield* dropIndex(statement, found, name.name, cascade);
    else if (found) objects.push(found);
    else if (node.missing_ok) statement.notice(`${kind} "${name.name}" does not exist, skipping`);
    else throw new SqlError(missing, `${kind} "${name.name}" does not exist`);
  }
  yield* dropObjects(statement, objects, cascade);
});
