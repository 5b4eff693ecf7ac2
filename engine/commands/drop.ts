// DROP, of any kind of object or part, with all that depends on it.

import type { DropStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import {
  columnsOf,
  dependentsOf,
  describePart,
  type Edge,
  type Part,
  partKey,
  whole,
} from '../../catalog/schema/dependencies.ts';
import { type CatalogObject, FIRST_USER_OID, type Oid } from '../../catalog/schema/objects.ts';
import { builtinTypes } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { removeObject, replaceObject } from './catalog-changes.ts';
import { defineDdl, refuseInBlock } from './command.ts';
import { findPart, typeWords, unlessMissing } from './object-kinds.ts';
import { withColumn, withoutMember } from './parts.ts';
import { reshapeTable } from './reshape.ts';
import { renamedInOptions } from './storage-options.ts';

const refusal = (message: string, fields = {}) => new SqlError(SqlState.dependentObjectsStillExist, message, fields);

/** Everything that must go, each after what it depends on, and the edges that only CASCADE may follow. */
function closureOf(catalog: Catalog, named: readonly Part[]) {
  const doomed = new Map(named.map((part) => [partKey(part), part]));
  const cascades = new Map<string, [Edge, Part]>();
  for (const part of doomed.values()) {
    for (const edge of dependentsOf(catalog, part)) {
      const key = partKey(edge.part);
      if (edge.automatic) cascades.delete(key);
      else if (!doomed.has(key)) cascades.set(key, [edge, part]);
      if (!doomed.has(key)) doomed.set(key, edge.part);
    }
  }
  const goesAnyway = ({ object, kind, id }: Part) =>
    kind !== 'object' &&
    (doomed.has(partKey(whole(object))) || (kind === 'default' && doomed.has(partKey({ object, kind: 'column', id }))));
  return {
    doomed: [...doomed.values()].filter((part) => !goesAnyway(part)),
    cascades: [...cascades.values()].filter(([{ part }]) => !goesAnyway(part)),
  };
}

function withoutPart(catalog: Catalog, object: CatalogObject, { kind, id }: Part): CatalogObject {
  if (kind === 'default') return withColumn(object, id, { default: undefined, dependsOn: undefined });
  if (kind !== 'column') return kind === 'object' ? object : withoutMember(object, kind, id);
  // Old rows keep their values, so the column keeps its form of storage, under a type that cannot be dropped.
  const old = must(columnsOf(object)[id - 1]);
  const { storage } = catalog.type(old.type);
  const type =
    old.type < FIRST_USER_OID ? old.type : must([...builtinTypes().values()].find((t) => t.storage === storage)).oid;
  const dropped = {
    number: id,
    name: `........pg.dropped.${id}........`,
    type,
    typmod: -1,
    notNull: false,
    dropped: true,
  };
  const columns = columnsOf(object).with(id - 1, dropped);
  if (object.kind === 'table') return { ...object, columns, options: renamedInOptions(object.options, old.name) };
  return { ...object, columns } as CatalogObject;
}

export function* dropParts(statement: Statement, named: readonly Part[], cascade: boolean, quiet = false): Task<void> {
  const { catalog } = statement;
  const { doomed, cascades } = closureOf(catalog, named);
  const describe = (part: Part) => describePart(catalog, part);
  if (cascades.length > 0 && !cascade) {
    const what = named.length === 1 ? describe(must(named[0])) : 'desired object(s)';
    throw refusal(`cannot drop ${what} because other objects depend on ${named.length === 1 ? 'it' : 'them'}`, {
      detail: cascades.map(([{ part }, on]) => `${describe(part)} depends on ${describe(on)}`).join('\n'),
      hint: 'Use DROP ... CASCADE to drop the dependent objects too.',
    });
  }
  const lines = quiet ? [] : cascades.map(([{ part }]) => `drop cascades to ${describe(part)}`);
  if (lines.length > 1)
    statement.notice(`drop cascades to ${lines.length} other objects`, { detail: lines.join('\n') });
  else if (lines[0]) statement.notice(lines[0]);

  // What stays is changed first, while the types and functions that its rows need are still there.
  const changed = new Map<Oid, CatalogObject>();
  for (const part of doomed) {
    const { oid } = part.object;
    if (part.kind !== 'object')
      changed.set(oid, withoutPart(catalog, changed.get(oid) ?? must(catalog.find(oid)), part));
  }
  for (const object of changed.values()) {
    if (object.kind === 'table') yield* reshapeTable(statement, catalog.get(object.oid, 'table'), object);
    else yield* replaceObject(statement, object);
  }
  const wholes = doomed.filter(({ kind }) => kind === 'object').reverse();
  const isContainer = ({ object }: Part) => Number(object.kind === 'schema') + 2 * Number(object.kind === 'database');
  for (const { id } of wholes.sort((a, b) => isContainer(a) - isContainer(b))) yield* removeObject(statement, id);
}

export const dropObjects = (statement: Statement, objects: readonly CatalogObject[], cascade: boolean): Task<void> =>
  dropParts(statement, objects.map(whole), cascade, objects[0]?.kind === 'database');

/** Refuses a part that exists only for the sake of another. */
function checkIndependent({ catalog }: Statement, { object, kind, id }: Part): void {
  const requiredBy = (what: string, owner: string) => refusal(`cannot drop ${what} because ${owner} requires it`);
  if (object.kind === 'sequence' && object.ownedBy?.identity) {
    const { table, column } = object.ownedBy;
    const owner = describePart(catalog, { object: must(catalog.find(table)), kind: 'column', id: column });
    throw requiredBy(`sequence ${object.name}`, owner);
  }
  if (object.kind !== 'table' || (kind !== 'indexes' && kind !== 'triggers')) return;
  const member = object[kind]?.find(({ oid }) => oid === id);
  if (member?.inheritedFrom) throw requiredBy(describePart(catalog, { object, kind, id }), 'its partitioned table');
  if (kind === 'indexes' && member?.constraint)
    throw requiredBy(`index ${member.name}`, `constraint ${member.name} on table ${object.name}`);
}

const tagOf = ({ removeType = 'OBJECT_TABLE' }: DropStmt) => `DROP ${typeWords(removeType)}`;

defineDdl('DropStmt', tagOf, function* (statement, { removeType, objects = [], missing_ok, behavior, concurrent }) {
  if (concurrent) refuseInBlock(statement, 'DROP INDEX CONCURRENTLY');
  if (concurrent && (objects.length > 1 || behavior === 'DROP_CASCADE'))
    throw unsupported('DROP INDEX CONCURRENTLY with CASCADE or several indexes');
  const parts = objects.flatMap(
    (name) => unlessMissing(statement, missing_ok, () => findPart(statement, must(removeType), name)) ?? [],
  );
  for (const part of parts) checkIndependent(statement, part);
  yield* dropParts(statement, parts, behavior === 'DROP_CASCADE');
});
