// How DROP, COMMENT, RENAME and SET SCHEMA find each kind of object from the name that a statement gives.

import type { ObjectType, RangeVar } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { columnsOf, kindName, membersOf, type Part, type PartList, whole } from '../../catalog/schema/dependencies.ts';
import {
  checkDatabase,
  displayName,
  findInSchemas,
  type QualifiedName,
  requireSchema,
} from '../../catalog/schema/names.ts';
import {
  type CatalogObject,
  type Column,
  findColumn,
  type NameSpace,
  type Table,
} from '../../catalog/schema/objects.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, as, describeKind, itemsOf, nameOfRange, qualifiedName, stringsOf, syntaxError } from '../sql/ast.ts';

/** Throws if there is none. */
type Finder = (statement: Statement, name: Ast) => Part;

const finders = new Map<ObjectType, Finder>();

export function defineObjectKind(type: ObjectType, find: Finder): void {
  finders.set(type, find);
}

export function typeWords(type: ObjectType): string {
  return type === 'OBJECT_MATVIEW' ? 'MATERIALIZED VIEW' : describeKind(type).replace('FOREIGN SERVER', 'SERVER');
}

const MISSING: readonly string[] = [
  SqlState.undefinedTable,
  SqlState.undefinedObject,
  SqlState.undefinedFunction,
  SqlState.invalidSchemaName,
];

/** With `missingOk`, something that does not exist gives a notice and undefined. */
export function unlessMissing<T>(statement: Statement, missingOk: boolean | undefined, find: () => T): T | undefined {
  try {
    return find();
  } catch (error) {
    if (!missingOk || !(error instanceof SqlError) || !MISSING.includes(error.code)) throw error;
    statement.notice(`${error.message}, skipping`);
    return undefined;
  }
}

export function refuseBuiltin({ catalog }: Env, object: CatalogObject): void {
  if (!catalog.objects.has(object.oid))
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: "${object.name}" is a system catalog`);
}

export function findPart(statement: Statement, type: ObjectType, name: Ast): Part {
  const find = finders.get(type);
  if (!find) throw unsupported(`the object type ${typeWords(type)}`);
  const part = find(statement, name);
  refuseBuiltin(statement, part.object);
  return part;
}

/** The dotted parts of a name, however the grammar wraps them. */
export function namesIn(name: Ast): string[] {
  const range = as(name, 'RangeVar');
  if (range) return [range.catalogname ?? [], range.schemaname ?? [], must(range.relname)].flat();
  return stringsOf(as(name, 'TypeName')?.names ?? ('List' in name ? itemsOf(name) : [name]));
}

export const wrongKind = (name: string, kind: string): SqlError =>
  new SqlError(SqlState.wrongObjectType, `"${name}" is not ${/^[aeiou]/.test(kind) ? 'an' : 'a'} ${kind}`);

/** Anything that has a row in `pg_class`. `kind` is only for the message. */
export function findRelation(env: Env, name: QualifiedName, kind = 'relation'): Part {
  checkDatabase(env, name);
  if (name.schema !== undefined && name.schema !== 'pg_temp') requireSchema(env, name.schema);
  const object = findInSchemas(env, 'relation', name);
  if (!object) {
    const code = kind === 'index' ? SqlState.undefinedObject : SqlState.undefinedTable;
    throw new SqlError(code, `${kind} "${kind === 'relation' ? displayName(name) : name.name}" does not exist`);
  }
  const index = membersOf(object, 'indexes').find((candidate) => candidate.name === name.name);
  return index ? { object, kind: 'indexes', id: index.oid } : whole(object);
}

export const relationKind = ({ object, kind }: Part): string => (kind === 'indexes' ? 'index' : kindName(object));

/** One of Skerry's own tables, or with `materialized` a materialized view too. */
export function requireTable(env: Env, range: RangeVar, materialized = false): Table {
  const { object, kind } = findRelation(env, nameOfRange(range));
  refuseBuiltin(env, object);
  if (kind !== 'object' || object.kind !== 'table' || (object.materialized && !materialized))
    throw wrongKind(must(range.relname), 'table');
  return object;
}

export function requireColumn(
  relation: { name: string; columns: readonly Column[] },
  name: string,
  context = '',
): Column {
  const column = findColumn(relation, name);
  if (!column) throw new SqlError(SqlState.undefinedColumn, `column "${name}"${context} does not exist`);
  return column;
}

export const columnOfRelation = (object: CatalogObject, name: string): Column =>
  requireColumn({ name: object.name, columns: columnsOf(object) }, name, ` of relation "${object.name}"`);

export function findConstraint(object: CatalogObject, name: string): Part {
  for (const kind of ['indexes', 'checks', 'foreignKeys'] satisfies PartList[]) {
    const found = membersOf(object, kind).find((member) => member.name === name);
    if (found && (kind !== 'indexes' || ('constraint' in found && found.constraint)))
      return { object, kind, id: found.oid };
  }
  const owner = `${object.kind === 'domain' ? 'domain' : 'relation'} "${object.name}"`;
  throw new SqlError(SqlState.undefinedObject, `constraint "${name}" of ${owner} does not exist`);
}

const RELATIONS = ['OBJECT_TABLE', 'OBJECT_VIEW', 'OBJECT_MATVIEW', 'OBJECT_SEQUENCE', 'OBJECT_INDEX'] as const;

for (const type of [...RELATIONS, 'OBJECT_FOREIGN_TABLE'] as const) {
  defineObjectKind(type, (statement, written) => {
    const [name, kind] = [qualifiedName(namesIn(written)), typeWords(type).toLowerCase()];
    const part = findRelation(statement, name, kind);
    // The tables of an attached file report as ordinary ones.
    const found = relationKind(part);
    if (found !== kind && !(kind === 'table' && found === 'foreign table')) throw wrongKind(name.name, kind);
    return part;
  });
}

/** For a kind whose last name lies in a relation. */
function inRelation(find: (object: CatalogObject, name: string) => Part): Finder {
  return (statement, written) => {
    const names = namesIn(written);
    if (names.length < 2) throw syntaxError('column name must be qualified');
    return find(findRelation(statement, qualifiedName(names.slice(0, -1))).object, must(names.at(-1)));
  };
}

defineObjectKind(
  'OBJECT_COLUMN',
  inRelation((object, name) => ({ object, kind: 'column', id: columnOfRelation(object, name).number })),
);
defineObjectKind('OBJECT_TABCONSTRAINT', inRelation(findConstraint));

const memberFinder =
  (kind: PartList, noun: string) =>
  (object: CatalogObject, name: string): Part => {
    const member = membersOf(object, kind).find((each) => each.name === name);
    if (member) return { object, kind, id: member.oid };
    throw new SqlError(SqlState.undefinedObject, `${noun} "${name}" for table "${object.name}" does not exist`);
  };
export const findTrigger = memberFinder('triggers', 'trigger');
export const findPolicy = memberFinder('policies', 'policy');
defineObjectKind('OBJECT_POLICY', inRelation(findPolicy));
defineObjectKind('OBJECT_TRIGGER', inRelation(findTrigger));
defineObjectKind('OBJECT_SCHEMA', (statement, name) => whole(requireSchema(statement, must(namesIn(name)[0]))));

/** For a kind with a plain name, which lies in the database or, with `shared`, in the cluster. */
function byPlainName(space: NameSpace, shared = false, code: string = SqlState.undefinedObject): Finder {
  return ({ catalog, database }, written) => {
    const name = must(namesIn(written)[0]);
    const object = catalog.named(space, shared ? 0 : database, name);
    if (!object) throw new SqlError(code, `${space} "${name}" does not exist`);
    return whole(object);
  };
}
defineObjectKind('OBJECT_DATABASE', byPlainName('database', true, SqlState.invalidCatalogName));
defineObjectKind('OBJECT_ROLE', byPlainName('role', true));
defineObjectKind('OBJECT_FOREIGN_SERVER', byPlainName('server'));
defineObjectKind('OBJECT_EXTENSION', byPlainName('extension'));

// Users cannot create these, so none that a statement may change exists.
for (const kind of [
  'COLLATION',
  'CONVERSION',
  'LANGUAGE',
  'RULE',
  'OPCLASS',
  'OPFAMILY',
  'TSPARSER',
  'TSDICTIONARY',
  'TSTEMPLATE',
  'TSCONFIGURATION',
  'FDW',
  'ACCESS_METHOD',
  'EVENT_TRIGGER',
  'PUBLICATION',
  'STATISTIC_EXT',
] as const) {
  defineObjectKind(`OBJECT_${kind}`, (_, name) => {
    const words = namesIn(name).join('.');
    throw new SqlError(
      SqlState.undefinedObject,
      `${describeKind(`OBJECT_${kind}`).toLowerCase()} "${words}" does not exist`,
    );
  });
}
