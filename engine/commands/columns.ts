// From a column as it is written to a column of the catalog, for CREATE TABLE and ADD COLUMN alike.

import type { ColumnDef, Constraint, TypeName } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { invalidParameter, must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { columnsOf, definerOf } from '../../catalog/schema/dependencies.ts';
import {
  type CatalogObject,
  type Column,
  columnAt,
  liveColumns,
  type Oid,
  type Table,
} from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import { quoteLiteral, sqlNameOf } from '../../catalog/schema/quote.ts';
import { int2, int4, int8 } from '../../catalog/types/integer.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import type { SqlType, TypeId } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, as, itemsOf, qualifiedName, someNode, stringsOf, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceToColumn } from '../sql/coerce.ts';
import { collationNamed } from '../sql/collation.ts';
import { bindExpression } from '../sql/expression.ts';
import { Scope } from '../sql/scope.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { chooseName } from './constraints.ts';
import { requireImmutable, storedForm } from './expressions.ts';
import { withColumn } from './parts.ts';
import { createSequence } from './sequences.ts';

const MAX_COLUMNS = 1600;
const SYSTEM_COLUMNS = ['ctid', 'xmin', 'cmin', 'xmax', 'cmax', 'tableoid'];
const SERIALS = new Map<string, SqlType>(
  Object.entries({ smallserial: int2, serial2: int2, serial: int4, serial4: int4, bigserial: int8, serial8: int8 }),
);

export function checkColumnName(name: string): void {
  if (SYSTEM_COLUMNS.includes(name))
    throw new SqlError(SqlState.duplicateColumn, `column name "${name}" conflicts with a system column name`);
}

/** Whether a value of `type` can hold one of `inner`. */
export function containsType(env: Env, type: TypeId, inner: Oid): boolean {
  const definer = env.catalog.objects.get(definerOf(type));
  if (!definer) return false;
  if (definer.oid !== inner && (definer.kind === 'range' || definer.kind === 'multirange'))
    return containsType(env, definer.kind === 'range' ? definer.subtype : definer.range, inner);
  const parts = definer.kind === 'domain' ? [definer] : liveColumns({ columns: columnsOf(definer) });
  return definer.oid === inner || parts.some((part) => containsType(env, part.type, inner));
}

/** The rules for all the columns of a relation or a composite type together. */
export function checkColumns(env: Env, object: Pick<Table, 'oid' | 'name' | 'columns'>): void {
  if (object.columns.length > MAX_COLUMNS)
    throw new SqlError(SqlState.tooManyColumns, `tables can have at most ${MAX_COLUMNS} columns`);
  const seen = new Set<string>();
  for (const { name, type: oid } of liveColumns(object)) {
    if (seen.has(name)) throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`);
    seen.add(name);
    const type = env.catalog.type(oid);
    if ('PX'.includes((type.element ?? type).category))
      throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" has pseudo-type ${type.displayName}`);
    if (containsType(env, oid, object.oid))
      throw new SqlError(
        SqlState.invalidTableDefinition,
        `composite type ${object.name} cannot be made a member of itself`,
      );
  }
}

/** Refuses a change to columns that a table takes from its type or its partitioned table. */
export function checkOwnColumns(object: CatalogObject, action: string): void {
  if (object.kind !== 'table') return;
  if (object.ofType) throw new SqlError(SqlState.wrongObjectType, `cannot ${action} typed table`);
  const code = action.startsWith('add') ? SqlState.wrongObjectType : SqlState.invalidTableDefinition;
  if (object.partitionOf) throw new SqlError(code, `cannot ${action} a partition`);
}

/** The tables whose columns follow those of `object`: its partitions, or with `cascade` the tables of its type. */
export function followersOf({ catalog }: Env, object: CatalogObject, cascade: boolean): readonly Table[] {
  if (object.kind !== 'composite') return partitionsOf(catalog, object.oid);
  const typed = catalog.all('table').filter(({ ofType }) => ofType === object.oid);
  if (typed.length === 0 || cascade) return typed;
  throw new SqlError(
    SqlState.dependentObjectsStillExist,
    `cannot alter type "${object.name}" because it is the type of a typed table`,
    { hint: 'Use ALTER ... CASCADE to alter the typed tables too.' },
  );
}

function serialType(typeName: TypeName | undefined): SqlType | undefined {
  const [name = '', more] = stringsOf(typeName?.names);
  const type = more === undefined ? SERIALS.get(name) : undefined;
  if (type && typeName?.arrayBounds) throw unsupported('an array of serial', typeName.location);
  return type;
}

export function collationOf(env: Env, type: TypeId, clause: ColumnDef['collClause']): string | undefined {
  const name = clause && collationNamed(env, type, clause);
  return name === 'default' ? undefined : name;
}

export function compressionFor({ byteLength, displayName }: SqlType, method = 'default'): string | undefined {
  if (method === 'default') return undefined;
  if (byteLength !== -1)
    throw new SqlError(SqlState.featureNotSupported, `column data type ${displayName} does not support compression`);
  if (method !== 'pglz' && method !== 'lz4') throw invalidParameter(`invalid compression method "${method}"`);
  return method[0];
}

/** Only its name and type. `withColumnClauses` adds the rest, once all the table's columns are known. */
export function bareColumn(
  env: Env,
  { colname: name = '', typeName, collClause, compression }: ColumnDef,
  number: number,
): Column {
  checkColumnName(name);
  if (typeName?.setof) throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" cannot be declared SETOF`);
  const serial = serialType(typeName);
  const { type, typmod } = serial ? { type: serial.oid, typmod: -1 } : resolveTypeName(env, must(typeName));
  const tuning =
    compression === undefined ? undefined : { compression: compressionFor(env.catalog.type(type), compression) };
  return { number, name, type, typmod, notNull: false, collation: collationOf(env, type, collClause), tuning };
}

export function defaultFor(env: Env, column: Column, node: Ast | undefined): Pick<Column, 'default' | 'dependsOn'> {
  if (!node) return { default: undefined, dependsOn: undefined };
  if (someNode(node, 'ColumnRef') && !someNode(node, 'SubLink'))
    throw new SqlError(SqlState.featureNotSupported, 'cannot use column reference in DEFAULT expression');
  const binder = new Binder(env);
  const value = bindExpression(new Scope(binder).in({ name: 'DEFAULT expression', forbidsSubqueries: true }), node);
  const { base, baseTypmod = column.typmod } = env.catalog.type(column.type);
  const coerced = coerceToColumn(
    binder,
    value,
    { ...column, type: base?.oid ?? column.type, typmod: baseTypmod },
    undefined,
    'default expression',
  );
  // Casts that the assignment needs are left out, so that the default can follow a change of the column's type.
  const isUntyped = value.type === unknown.oid || value.type === RECORD_OID;
  const typed = !isUntyped ? value : coerced.kind === 'cast' ? coerced.args[0] : coerced;
  if (typed.kind === 'const' && typed.value === null && !base) return defaultFor(env, column, undefined);
  const { text, dependsOn } = storedForm(env, typed);
  return { default: text, dependsOn };
}

function generationFor(env: Env, table: Table, column: Column, node: Ast): Pick<Column, 'generated' | 'dependsOn'> {
  const binder = new Binder(env);
  const { scope, row } = scopeOverRow(binder, table, 'column generation expression');
  const value = bindExpression(scope, node);
  const coerced = coerceToColumn(binder, value, column, undefined, 'default expression');
  const { text, dependsOn } = storedForm(env, value.type === unknown.oid ? coerced : value, table.oid, row);
  const nested = dependsOn.find((on) => on.oid === table.oid && (!on.column || columnAt(table, on.column).generated));
  if (nested) {
    const what = nested.column ? `generated column "${columnAt(table, nested.column).name}"` : 'whole-row variable';
    throw new SqlError(SqlState.invalidObjectDefinition, `cannot use ${what} in column generation expression`);
  }
  requireImmutable(env.catalog, value, 'generation expression is not immutable');
  return { generated: text, dependsOn };
}

export function* identityFor(
  statement: Statement,
  table: Table,
  column: Column,
  always: boolean,
  options: readonly Ast[] = [],
): Task<Column['identity']> {
  const isName = (option: Ast) => as(option, 'DefElem')?.defname === 'sequence_name';
  if (options.some((option) => as(option, 'DefElem')?.defname === 'as'))
    throw syntaxError('conflicting or redundant options');
  const written = options.find(isName);
  const sequence = yield* createSequence(statement, {
    name: written
      ? qualifiedName(stringsOf(itemsOf(as(written, 'DefElem')?.arg))).name
      : chooseName(statement, table, [column.name], 'seq'),
    parent: table.parent,
    type: column.type,
    options: options.filter((option) => !isName(option)),
    ownedBy: { table: table.oid, column: column.number, identity: true },
  });
  return { always, sequence: sequence.oid };
}

const OF_COLUMN = ['CONSTR_NULL', 'CONSTR_NOTNULL', 'CONSTR_DEFAULT', 'CONSTR_IDENTITY', 'CONSTR_GENERATED'];

export const isGenerated = (node: ColumnDef): boolean =>
  allAs(node.constraints, 'Constraint').some(({ contype }) => contype === 'CONSTR_GENERATED');

/** Applies NOT NULL, DEFAULT, serial, and both kinds of GENERATED. */
export function* withColumnClauses(statement: Statement, table: Table, column: Column, node: ColumnDef): Task<Table> {
  const written = allAs(node.constraints, 'Constraint');
  const all = (...kinds: string[]) => written.filter(({ contype = '' }) => kinds.includes(contype));
  const where = `for column "${column.name}" of table "${table.name}"`;
  const serial = serialType(node.typeName);
  const [source, another] = all('CONSTR_DEFAULT', 'CONSTR_IDENTITY', 'CONSTR_GENERATED');
  if (another || (source && serial))
    throw syntaxError(
      `more than one default, identity or generation clause specified ${where}`,
      (another ?? source)?.location,
    );
  const notNull = serial !== undefined || all('CONSTR_NOTNULL', 'CONSTR_IDENTITY').length > 0;
  if (notNull && all('CONSTR_NULL').length > 0) throw syntaxError(`conflicting NULL/NOT NULL declarations ${where}`);
  const changed = (fields: Partial<Column>) =>
    withColumn(table, column.number, { notNull: notNull || column.notNull, ...fields });
  if (serial) {
    const sequence = yield* createSequence(statement, {
      name: chooseName(statement, table, [column.name], 'seq'),
      parent: table.parent,
      type: column.type,
      ownedBy: { table: table.oid, column: column.number },
    });
    const name = quoteLiteral(sqlNameOf(statement, sequence));
    return changed({ default: `nextval(${name}::regclass)`, dependsOn: [{ oid: sequence.oid }] });
  }
  if (!source) return changed({});
  if (source.contype === 'CONSTR_DEFAULT') return changed(defaultFor(statement, column, source.raw_expr));
  if (table.ofType || table.partitionOf)
    throw unsupported('a generated or identity column on a typed table or partition');
  if (source.contype === 'CONSTR_IDENTITY')
    return changed({
      identity: yield* identityFor(statement, table, column, source.generated_when === 'a', source.options),
    });
  if (source.generated_kind === 'v') throw syntaxError('a generated column must be STORED', source.location);
  return changed(generationFor(statement, table, column, must(source.raw_expr)));
}

/** The constraints written on a column, each with the DEFERRABLE clauses that follow it. */
export function constraintsOn(node: ColumnDef): Constraint[] {
  const found: Constraint[] = [];
  for (const constraint of allAs(node.constraints, 'Constraint')) {
    const [, attribute] = constraint.contype?.split('CONSTR_ATTR_') ?? [];
    const last = found.at(-1);
    if (!attribute) found.push({ ...constraint });
    else if (!last || !/PRIMARY|UNIQUE|FOREIGN|EXCLUSION/.test(last.contype ?? '') || attribute.endsWith('ENFORCED'))
      throw syntaxError(`misplaced ${attribute.replace('_', ' ')} clause`, constraint.location);
    else {
      if (attribute.endsWith('DEFERRABLE')) last.deferrable = attribute === 'DEFERRABLE';
      else last.initdeferred = attribute === 'DEFERRED';
      if (last.initdeferred && last.deferrable === false)
        throw syntaxError('constraint declared INITIALLY DEFERRED must be DEFERRABLE', constraint.location);
    }
  }
  return found
    .filter(({ contype = '' }) => !OF_COLUMN.includes(contype))
    .map((constraint) => (constraint.initdeferred ? { ...constraint, deferrable: true } : constraint));
}
