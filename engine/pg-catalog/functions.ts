// The functions that read the catalog: definitions, visibility and comments.
import { ENCODING_NAMES, encodingNamed } from '../../catalog/encodings.ts';
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { defineFunction, fn } from '../../catalog/functions/function.ts';
import { definerOf, describePart, whole } from '../../catalog/schema/dependencies.ts';
import { KEYWORDS, NEED_AS } from '../../catalog/schema/keywords.ts';
import { effectiveSearchPath, findInSchemas, searchPath } from '../../catalog/schema/names.ts';
import { type CatalogObject, findColumn, type Oid, type Relation, type Table } from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import { arrayOf, arrayType, type SqlArray } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, oid } from '../../catalog/types/integer.ts';
import { anyarray, anyelement } from '../../catalog/types/pseudo.ts';
import { record } from '../../catalog/types/record.ts';
import { regclass, regprocedure, regtype } from '../../catalog/types/reg.ts';
import { char, nodeTree } from '../../catalog/types/system.ts';
import { name, text } from '../../catalog/types/text.ts';
import { builtinTypes, type SqlType } from '../../catalog/types/type.ts';
import { wrappers } from '../sources/wrapper.ts';
import {
  constraintDefinition,
  indexDefinition,
  indexKeyText,
  partitionKeyText,
  triggerDefinition,
} from './definitions.ts';
import { descriptionOf } from './dependencies.ts';
import {
  constraintsOf,
  findClass,
  findIndex,
  holderOf,
  indexesOf,
  nameOf,
  relkindOf,
  triggersOf,
} from './inventory.ts';
import { argumentsText, resultText, routineDefinition, sqlBodyText } from './routine-definitions.ts';
import { isRoutineVisible } from './routine-names.ts';
import { type Described, findRoutine, LANGUAGES } from './routines.ts';
import { columnNames, expressionText, qualified } from './sql-text.ts';
import { PG_CATALOG } from './types.ts';
import { viewText } from './views.ts';

/** The client's node has the transaction's own changes to the catalog. */
export const reads = { volatility: 'stable', needsSession: true } as const;
const orPlain = { ...reads, defaults: ['false'] };
const columnsOf = (columns: Record<string, SqlType>) =>
  Object.entries(columns).map(([name, type]) => ({ name, type: type.oid }));

/** Defines a function that gives a set of rows. */
export function rowsFn(
  name: string,
  args: readonly SqlType[],
  columns: Record<string, SqlType>,
  body: (...args: never[]) => Iterable<readonly unknown[]>,
  schema?: string,
): void {
  const signature = { name, args: args.map((type) => type.oid), returns: record.oid, columns: columnsOf(columns) };
  defineFunction({
    kind: 'function',
    ...signature,
    ...(schema && { schema }),
    returnsSet: true,
    ...reads,
    implement: () => body,
  });
}

fn(
  'pg_get_expr',
  [nodeTree, oid, bool],
  text,
  (stored, relation, pretty, env) => expressionText(env, stored, env.catalog.find(relation), pretty),
  orPlain,
);

function indexText(id: Oid, position: number, pretty: boolean, env: Env): string | null {
  const found = findIndex(env.catalog, id);
  if (!found) return null;
  const { table, index } = found;
  if (position === 0) return indexDefinition(env, table, index, pretty);
  const [key, included] = [index.keys[position - 1], index.include?.[position - 1 - index.keys.length]];
  return key ? indexKeyText(env, table, key, pretty) : included ? columnNames(table, [included]) : '';
}

fn('pg_get_indexdef', [oid], text, (id, env) => indexText(id, 0, false, env), reads);
fn('pg_get_indexdef', [oid, int4, bool], text, indexText, reads);

fn(
  'pg_get_constraintdef',
  [oid, bool],
  text,
  (id, pretty, env) => {
    const holder = holderOf(env.catalog, id);
    const constraint = holder && constraintsOf(holder).find((candidate) => candidate.oid === id);
    return constraint ? constraintDefinition(env, constraint, pretty) : null;
  },
  orPlain,
);

fn(
  'pg_get_triggerdef',
  [oid, bool],
  text,
  (id, pretty, env) => {
    const table = holderOf(env.catalog, id) as Relation | undefined;
    const trigger = table && triggersOf(table).find((candidate) => candidate.oid === id);
    return trigger ? triggerDefinition(env, table, trigger, pretty) : null;
  },
  orPlain,
);

function viewDefinitionOf(id: Oid, pretty: boolean, env: Env): string | null {
  const found = findClass(env.catalog, id);
  return found ? viewText(env, found.object, pretty) : null;
}

fn('pg_get_viewdef', [oid, bool], text, viewDefinitionOf, orPlain);
fn('pg_get_viewdef', [oid, int4], text, (id, _, env) => viewDefinitionOf(id, true, env), reads);
fn(
  'pg_get_viewdef',
  [text, bool],
  text,
  (view, pretty, env) => viewDefinitionOf(regclass.parse(view, env), pretty, env),
  orPlain,
);
fn(
  'pg_get_ruledef',
  [oid, bool],
  text,
  (id, pretty, env) => {
    const query = viewDefinitionOf(id, pretty, env);
    return query && `CREATE RULE "_RETURN" AS\n    ON SELECT TO ${regclass.format(id, env)} DO INSTEAD ${query}`;
  },
  orPlain,
);

function tableAt({ catalog }: Env, id: Oid): Table | undefined {
  const table = catalog.find(id);
  return table?.kind === 'table' ? table : undefined;
}

fn(
  'pg_get_partkeydef',
  [oid],
  text,
  (id, env) => {
    const table = tableAt(env, id);
    return table?.partitioning ? partitionKeyText(env, table, table.partitioning) : null;
  },
  reads,
);

const ROUTINE_TEXTS: Record<string, (env: Env, routine: Described) => string | null> = {
  functiondef: routineDefinition,
  function_arguments: (env, routine) => argumentsText(env, routine, true),
  function_identity_arguments: (env, routine) => argumentsText(env, routine, false),
  function_result: resultText,
  function_sqlbody: sqlBodyText,
};
for (const [part, describe] of Object.entries(ROUTINE_TEXTS)) {
  fn(
    `pg_get_${part}`,
    [oid],
    text,
    (id, env) => {
      const routine = findRoutine(env, id);
      return routine ? describe(env, routine) : null;
    },
    reads,
  );
}

// No extended statistics exist, and PostgreSQL gives NULL for an OID that names none.
for (const part of ['statisticsobjdef', 'statisticsobjdef_columns'])
  fn(`pg_get_${part}`, [oid], text, () => null, reads);

fn('pg_get_userbyid', [oid], name, (id, env) => nameOf(env, id) ?? `unknown (OID=${id})`, reads);

fn(
  'pg_get_serial_sequence',
  [text, text],
  text,
  (written, columnName, env) => {
    const table = findClass(env.catalog, regclass.parse(written, env))?.object;
    const column = table && findColumn(table, columnName);
    if (!column)
      throw new SqlError(
        SqlState.undefinedColumn,
        `column "${columnName}" of relation "${table?.name}" does not exist`,
      );
    const sequence = env.catalog
      .all('sequence')
      .find(({ ownedBy }) => ownedBy?.table === table.oid && ownedBy.column === column.number);
    return sequence ? qualified(env, sequence) : null;
  },
  reads,
);

fn(
  'pg_table_is_visible',
  [oid],
  bool,
  (id, env) => {
    const found = findClass(env.catalog, id);
    return found ? findInSchemas(env, 'relation', { name: found.name })?.oid === found.object.oid : null;
  },
  reads,
);

fn(
  'pg_type_is_visible',
  [oid],
  bool,
  (id, env) => {
    const object = env.catalog.objects.get(definerOf(id));
    if (!object) return builtinTypes().has(id) || null;
    return findInSchemas(env, 'type', { name: object.name })?.oid === object.oid;
  },
  reads,
);

for (const kind of ['function', 'operator'])
  fn(`pg_${kind}_is_visible`, [oid], bool, (id, env) => isRoutineVisible(env, id), reads);

// All of these are built in.
for (const kind of [
  'collation',
  'conversion',
  'opclass',
  'opfamily',
  'statistics_obj',
  'ts_config',
  'ts_dict',
  'ts_parser',
  'ts_template',
])
  fn(`pg_${kind}_is_visible`, [oid], bool, () => true, reads);

const catalogNamed = ({ catalog }: Env, table: string) => catalog.named('relation', PG_CATALOG, table)?.oid ?? -1;

for (const alias of ['obj_description', 'shobj_description'])
  fn(alias, [oid, name], text, (id, table, env) => descriptionOf(env, catalogNamed(env, table), id), reads);
fn('obj_description', [oid], text, (id, env) => descriptionOf(env, 0, id), reads);
fn(
  'col_description',
  [oid, int4],
  text,
  (id, column, env) => descriptionOf(env, catalogNamed(env, 'pg_class'), id, column),
  reads,
);

fn(
  'current_schemas',
  [bool],
  arrayType(name),
  (implied, env) =>
    arrayOf(
      implied
        ? effectiveSearchPath(env).flatMap((id) => nameOf(env, id) ?? [])
        : searchPath(env).map((schema) => schema.name),
    ),
  reads,
);
fn('pg_my_temp_schema', [], oid, (env) => env.temporarySchema ?? 0, reads);
fn(
  'pg_is_other_temp_schema',
  [oid],
  bool,
  (id, env) => id !== env.temporarySchema && /^pg_temp_/.test(nameOf(env, id) ?? ''),
  reads,
);

function ancestorsOf(env: Env, id: Oid): Oid[] {
  const table = tableAt(env, id);
  if (table?.partitionOf) return [id, ...ancestorsOf(env, table.partitionOf.table)];
  return table?.partitioning ? [id] : [];
}

defineFunction({
  kind: 'function',
  name: 'pg_partition_ancestors',
  args: [regclass.oid],
  returns: regclass.oid,
  columns: columnsOf({ relid: regclass }),
  returnsSet: true,
  ...reads,
  implement: () => (id: Oid, env: Env) => ancestorsOf(env, id).map((each) => [each]),
});
fn('pg_partition_root', [regclass], regclass, (id, env) => ancestorsOf(env, id).at(-1) ?? null, reads);
rowsFn(
  'pg_partition_tree',
  [regclass],
  { relid: regclass, parentrelid: regclass, isleaf: bool, level: int4 },
  (id: Oid, env: Env) => {
    const tree = ancestorsOf(env, id)
      .slice(0, 1)
      .map((root) => ({ table: env.catalog.get(root, 'table'), level: 0 }));
    for (const { table, level } of tree)
      for (const child of partitionsOf(env.catalog, table.oid)) tree.push({ table: child, level: level + 1 });
    return tree.map(({ table, level }) => [table.oid, table.partitionOf?.table ?? null, !table.partitioning, level]);
  },
);

const isPublishable = (object: CatalogObject | undefined) =>
  object?.kind === 'table' && 'rp'.includes(relkindOf(object));
fn('pg_relation_is_publishable', [regclass], bool, (id, env) => isPublishable(env.catalog.find(id)), reads);

fn('pg_encoding_to_char', [int4], name, (number) => ENCODING_NAMES[number] ?? '');
fn('pg_char_to_encoding', [name], int4, (encoding) => ENCODING_NAMES.indexOf(encodingNamed(encoding) ?? ''));
fn('getdatabaseencoding', [], name, (env) => env.settings.text('server_encoding'), reads);
fn('pg_is_in_recovery', [], bool, (env) => env.settings.isOn('in_hot_standby'), reads);
fn('pg_tablespace_location', [oid], text, () => '', reads);

rowsFn(
  'pg_options_to_table',
  [arrayType(text)],
  { option_name: text, option_value: text },
  ({ items }: SqlArray<string>) =>
    items.map((item) => {
      const [option = null, value = null] = item?.split(/=(.*)/s) ?? [];
      return [option, value];
    }),
);

rowsFn(
  '_pg_expandarray',
  [anyarray],
  { x: anyelement, n: int4 },
  ({ items }: SqlArray) => items.map((item, i) => [item, i + 1]),
  'information_schema',
);

const CATEGORIES: Readonly<Record<string, string>> = {
  U: 'unreserved',
  C: 'unreserved (cannot be function or type name)',
  T: 'reserved (can be function or type name)',
  R: 'reserved',
};

rowsFn('pg_get_keywords', [], { word: text, catcode: char, barelabel: bool, catdesc: text, baredesc: text }, () =>
  Object.entries(KEYWORDS)
    .flatMap(([code, words]) =>
      words.map((word) => {
        const isBare = !NEED_AS.includes(word);
        return [word, code, isBare, CATEGORIES[code], isBare ? 'can be bare label' : 'requires AS'];
      }),
    )
    .sort(),
);

function describeObject(table: Oid, id: Oid, column: number, env: Env): string | null {
  const { catalog } = env;
  const kind = nameOf(env, table);
  if (kind === 'pg_proc') return findRoutine(env, id) ? `function ${regprocedure.format(id, env)}` : null;
  if (kind === 'pg_type') return `type ${regtype.format(id, env)}`;
  if (kind === 'pg_language')
    return Object.entries(LANGUAGES).flatMap(([name, known]) => (known === id ? `language ${name}` : []))[0] ?? null;
  if (kind === 'pg_foreign_data_wrapper')
    return (
      [...wrappers.values()].flatMap(({ name, oid }) => (oid === id ? `foreign-data wrapper ${name}` : []))[0] ?? null
    );
  const object = catalog.find(id) ?? holderOf(catalog, id);
  if (!object) return null;
  if (object.oid === id) return describePart(catalog, { object, kind: column > 0 ? 'column' : 'object', id: column });
  const member = [...constraintsOf(object), ...triggersOf(object), ...indexesOf(object)].find(
    (part) => part.oid === id,
  );
  return kind === 'pg_class'
    ? `index ${member?.name}`
    : `${kind?.slice('pg_'.length)} ${member?.name} on ${describePart(catalog, whole(object))}`;
}

fn('pg_describe_object', [oid, oid, int4], text, describeObject, reads);
