// The actions of ALTER TABLE that add, drop and change columns.
import type { AlterTableCmd, AlterTableType } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { findCast } from '../../catalog/functions/cast.ts';
import type { CompositeType, View } from '../../catalog/schema/definitions.ts';
import { dependentsOf, describePart, whole } from '../../catalog/schema/dependencies.ts';
import {
  type Column,
  columnAt,
  findColumn,
  keyColumns,
  liveColumns,
  primaryKeyOf,
  type Table,
} from '../../catalog/schema/objects.ts';
import { text, varchar } from '../../catalog/types/text.ts';
import type { Task } from '../../storage/stream.ts';
import type { Expr } from '../algebra/expression.ts';
import { isVolatile } from '../algebra/walk.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, as, itemsOf, literalText, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { tryCoerce } from '../sql/coerce.ts';
import { bindCondition } from '../sql/conditions.ts';
import { defaultOf } from '../sql/defaults.ts';
import { bindExpression } from '../sql/expression.ts';
import { parseStored } from '../sql/parse.ts';
import { Scope } from '../sql/scope.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { type Alteration, defineAlterAction } from './alter-actions.ts';
import { replaceObject } from './catalog-changes.ts';
import {
  bareColumn,
  checkColumns,
  checkOwnColumns,
  constraintsOn,
  containsType,
  defaultFor,
  followersOf,
  identityFor,
  isGenerated,
  withColumnClauses,
} from './columns.ts';
import { checkComparable, checkIndexable, withConstraint } from './constraints.ts';
import { copiedColumn } from './copies.ts';
import { dropParts } from './drop.ts';
import { requireImmutable, storedForm } from './expressions.ts';
import { columnOfRelation } from './object-kinds.ts';
import { extendToPartitions } from './partitions.ts';
import { withColumn } from './parts.ts';
import { type Conversion, reshapeTable } from './reshape.ts';
import { alterSequence } from './sequences.ts';

type Columned = Table | View | CompositeType;

const cascades = ({ behavior }: AlterTableCmd): boolean => behavior === 'DROP_CASCADE';
const notReady = (object: Columned, { name }: Column, state: string) =>
  new SqlError(SqlState.objectNotInPrerequisiteState, `column "${name}" of relation "${object.name}" ${state}`);

/** Values of its row type that other tables hold would not follow the change. */
function checkRowTypeUnused(env: Env, object: Columned, onlyAsKey = false): void {
  for (const table of env.catalog.all('table')) {
    const keys = table.indexes.flatMap((index) =>
      index.keys.map(({ column, expression }) => expression ?? columnAt(table, column)),
    );
    const column = [...keys, ...(onlyAsKey ? [] : liveColumns(table))].find(({ type }) =>
      containsType(env, type, object.oid),
    );
    if (!column) continue;
    const message = `cannot alter "${object.name}" because ${onlyAsKey ? 'an index on' : 'column'} "${table.name}.${column.name}" uses its row type`;
    throw new SqlError(SqlState.featureNotSupported, message);
  }
}

/** Rows that are already there take the default as it is now, without a rewrite unless each needs its own. */
function* fillColumn(statement: Statement, old: Table, table: Table, number: number): Task<void> {
  const column = columnAt(table, number);
  const value = defaultOf(new Binder(statement), column);
  if (column.default || column.generated || column.identity) checkRowTypeUnused(statement, old);
  if (column.generated || isVolatile(statement.catalog, value) || statement.catalog.type(column.type).base)
    yield* reshapeTable(statement, old, table, (binder, row) => [...row, defaultOf(binder, column)]);
  else {
    const [[missing] = []] = yield* compileExpressions(statement.catalog, [], [value])(Frame.of(statement, []), [[]]);
    yield* reshapeTable(statement, old, withColumn(table, number, { missing: missing ?? undefined }));
  }
  for (const follower of followersOf(statement, table, true)) {
    const added = { ...follower, columns: [...follower.columns, { ...column, number: follower.columns.length + 1 }] };
    const copy = copiedColumn(table, added, column);
    yield* fillColumn(statement, follower, withColumn(added, copy.number, copy), copy.number);
  }
}

defineAlterAction<Table | CompositeType>('AT_AddColumn', {
  pass: 'add column',
  on: ['table', 'type'],
  *run(statement, { object, command }) {
    const node = must(as(command.def, 'ColumnDef'));
    checkOwnColumns(object, 'add column to');
    if (findColumn(object, must(node.colname))) {
      const message = `column "${node.colname}" of relation "${object.name}" already exists`;
      if (!command.missing_ok) throw new SqlError(SqlState.duplicateColumn, message);
      return statement.notice(`${message}, skipping`, { code: SqlState.duplicateColumn });
    }
    const adding = <T extends Columned>(to: T): T => {
      const column = {
        ...bareColumn(statement, node, to.columns.length + 1),
        generated: isGenerated(node) ? 'NULL' : undefined,
      };
      return { ...to, columns: [...to.columns, column] };
    };
    checkColumns(statement, adding(object));
    checkRowTypeUnused(statement, object, true);
    if (object.kind === 'composite') {
      for (const table of followersOf(statement, object, cascades(command)))
        yield* fillColumn(statement, table, adding(table), table.columns.length + 1);
      return yield* replaceObject(statement, adding(object));
    }
    const [bare, number] = [adding(object), object.columns.length + 1];
    yield* fillColumn(
      statement,
      object,
      yield* withColumnClauses(statement, bare, columnAt(bare, number), node),
      number,
    );
    for (const constraint of constraintsOn(node)) {
      const table = statement.catalog.get(object.oid, 'table');
      yield* reshapeTable(statement, table, yield* withConstraint(statement, table, constraint, node.colname));
    }
    yield* extendToPartitions(statement, object.oid);
  },
});

function checkNotPartitionKey(object: Columned, { name, number }: Column, action: string): void {
  if (object.kind !== 'table' || !object.partitioning?.columns.includes(number)) return;
  const message = `cannot ${action} column "${name}" because it is part of the partition key of relation "${object.name}"`;
  throw new SqlError(SqlState.invalidTableDefinition, message);
}

/** An object and, at every depth, the tables whose columns follow it. */
const familyOf = (env: Env, object: Columned, cascade: boolean): Columned[] => [
  object,
  ...followersOf(env, object, cascade).flatMap((follower) => familyOf(env, follower, cascade)),
];

defineAlterAction<Columned>('AT_DropColumn', {
  pass: 'drop',
  on: ['table', 'type'],
  *run(statement, { object, command }) {
    const { name = '' } = command;
    checkOwnColumns(object, 'drop column from');
    if (command.missing_ok && !findColumn(object, name))
      return statement.notice(`column "${name}" of relation "${object.name}" does not exist, skipping`);
    checkRowTypeUnused(statement, object, true);
    const parts = familyOf(statement, object, cascades(command)).map((member) => {
      const column = columnOfRelation(member, name);
      checkNotPartitionKey(member, column, 'drop');
      return { object: member, kind: 'column', id: column.number } as const;
    });
    yield* dropParts(statement, parts, cascades(command));
  },
});

/** For an action that changes fields of one column, in a table and its partitions. */
function defineColumnChange<T extends Table | View = Table>(
  type: AlterTableType,
  options: { pass?: 'drop' | 'column'; on?: string[] },
  change: (statement: Statement, object: T, column: Column, command: AlterTableCmd) => Partial<Column>,
): void {
  defineAlterAction<T>(type, {
    ...options,
    *run(statement, { object, command }) {
      for (const member of (command.recurse ? familyOf(statement, object, true) : [object]) as T[]) {
        const column = columnOfRelation(member, must(command.name));
        const changed = withColumn(member, column.number, change(statement, member, column, command));
        if (changed.kind === 'table') yield* reshapeTable(statement, member as Table, changed);
        else yield* replaceObject(statement, changed);
      }
    },
  });
}

defineColumnChange<Table | View>(
  'AT_ColumnDefault',
  { on: ['table', 'view'] },
  (statement, object, column, { def }) => {
    if (column.identity || column.generated)
      throw syntaxError(
        `column "${column.name}" of relation "${object.name}" is ${column.identity ? 'an identity' : 'a generated'} column`,
      );
    return defaultFor(statement, column, def);
  },
);

defineColumnChange('AT_SetNotNull', { pass: 'column' }, (statement, table, { name }, { recurse }) => {
  if (!recurse && followersOf(statement, table, true).some((partition) => !findColumn(partition, name)?.notNull))
    throw new SqlError(SqlState.invalidTableDefinition, 'constraint must be added to child tables too');
  return { notNull: true };
});

defineColumnChange('AT_DropNotNull', { pass: 'drop' }, ({ catalog }, table, { name, number, identity }) => {
  if (identity) throw syntaxError(`column "${name}" of relation "${table.name}" is an identity column`);
  const key = primaryKeyOf(table);
  if (key && keyColumns(key).includes(number))
    throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" is in a primary key`);
  const identifying = table.indexes.find(({ oid }) => oid === table.replicaIdentity?.index);
  if (identifying && keyColumns(identifying).includes(number))
    throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" is in index used as replica identity`);
  if (table.partitionOf && findColumn(catalog.get(table.partitionOf.table, 'table'), name)?.notNull)
    throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" is marked NOT NULL in parent table`);
  return { notNull: false };
});

defineColumnChange('AT_DropExpression', { pass: 'drop' }, (_, table, column, { missing_ok }) => {
  if (column.generated) return { generated: undefined, dependsOn: undefined };
  if (missing_ok) return {};
  throw notReady(table, column, 'is not a stored generated column');
});

defineAlterAction('AT_AddIdentity', {
  *run(statement, { object: table, command }) {
    const column = columnOfRelation(table, must(command.name));
    const { generated_when, options } = must(as(command.def, 'Constraint'));
    const identity = yield* identityFor(statement, table, column, generated_when === 'a', options);
    if (!column.notNull) throw notReady(table, column, 'must be declared NOT NULL before identity can be added');
    if (column.identity) throw notReady(table, column, 'is already an identity column');
    if (column.default || column.generated) throw notReady(table, column, 'already has a default value');
    yield* replaceObject(statement, withColumn(table, column.number, { identity }));
  },
});

defineAlterAction('AT_SetIdentity', {
  *run(statement, { object: table, command }) {
    const column = columnOfRelation(table, must(command.name));
    if (!column.identity) throw notReady(table, column, 'is not an identity column');
    const isMode = (option: Parameters<typeof literalText>[0]) => as(option, 'DefElem')?.defname === 'generated';
    const options = itemsOf(command.def);
    const sequence = statement.catalog.get(column.identity.sequence, 'sequence');
    yield* alterSequence(
      statement,
      sequence,
      options.filter((option) => !isMode(option)),
    );
    const [mode] = allAs(options.filter(isMode), 'DefElem');
    if (!mode) return;
    const always = String.fromCharCode(Number(literalText(mode.arg))) === 'a';
    yield* replaceObject(statement, withColumn(table, column.number, { identity: { ...column.identity, always } }));
  },
});

defineAlterAction('AT_DropIdentity', {
  pass: 'drop',
  *run(statement, { object: table, command }) {
    const column = columnOfRelation(table, must(command.name));
    if (!column.identity) {
      if (command.missing_ok) return;
      throw notReady(table, column, 'is not an identity column');
    }
    yield* replaceObject(statement, withColumn(table, column.number, { identity: undefined }));
    yield* dropParts(statement, [whole(must(statement.catalog.find(column.identity.sequence)))], false);
  },
});

function checkRetypable(env: Env, object: Columned, column: Column): void {
  checkNotPartitionKey(object, column, 'alter');
  for (const { part } of dependentsOf(env.catalog, { object, kind: 'column', id: column.number })) {
    if (
      ['column', 'triggers', 'policies'].includes(part.kind) ||
      (part.object.oid !== object.oid && ['checks', 'indexes'].includes(part.kind)) ||
      (part.kind === 'object' && part.object.kind !== 'sequence')
    ) {
      throw new SqlError(SqlState.featureNotSupported, `cannot alter type of a column that another object uses`, {
        detail: `${describePart(env.catalog, part)} depends on column "${column.name}"`,
      });
    }
  }
}

/** Whether every stored value is already a value of the new type, in the same form and order. */
function keepsValues({ catalog }: Env, old: Column, now: Column): boolean {
  const [from, to] = [catalog.type(old.type), catalog.type(now.type)];
  const isString = ({ type }: Column) => type === text.oid || type === varchar.oid;
  if (isString(old) && isString(now)) return now.typmod < 0 || (old.typmod >= 0 && old.typmod <= now.typmod);
  const cast = from === to ? {} : findCast(from, to);
  const isSame = cast && !('convert' in cast && cast.convert) && from.storage === to.storage && !to.base;
  return isSame === true && (now.typmod < 0 || (from === to && now.typmod === old.typmod));
}

const cannotCast = (what: string, type: string, hint?: string) =>
  new SqlError(SqlState.datatypeMismatch, `${what} cannot be cast automatically to type ${type}`, { hint });

/** Binds the table's expressions again for its new types, which may give them other operators or show them to be wrong. */
function rebound(env: Env, table: Table): Table {
  const binder = new Binder(env);
  const { scope, row } = scopeOverRow(binder, table, 'a stored expression');
  const checks = table.checks.map((check) => {
    const { text: expression, dependsOn } = storedForm(
      env,
      bindCondition(scope, parseStored(check.expression), 'CHECK'),
      table.oid,
      row,
    );
    return { ...check, expression, dependsOn };
  });
  const indexed = (value: Expr) => {
    requireImmutable(env.catalog, value, 'functions in index expression must be marked IMMUTABLE');
    return { text: storedForm(env, value, table.oid, row).text, type: value.type };
  };
  const indexes = table.indexes.map((index) => ({
    ...index,
    predicate: index.predicate && indexed(bindCondition(scope, parseStored(index.predicate), 'WHERE')).text,
    keys: index.keys.map(({ expression, ...key }) => ({
      ...key,
      expression: expression && { ...expression, ...indexed(bindExpression(scope, parseStored(expression.text))) },
    })),
  }));
  for (const index of indexes) checkIndexable(env, table, index);
  return { ...table, checks, indexes };
}

/** All of a statement's changes of type are made at once, since each USING reads the row as it was. */
function* retype(statement: Statement, old: Table | CompositeType, commands: readonly AlterTableCmd[]): Task<void> {
  let object = old;
  const conversions = new Map<number, (binder: Binder, scope: Scope, value: Expr) => Expr>();
  for (const { name = '', def } of commands) {
    const node = must(as(def, 'ColumnDef'));
    const column = columnOfRelation(old, name);
    const { type, typmod, collation } = bareColumn(statement, { ...node, colname: name }, column.number);
    if (columnAt(object, column.number) !== column)
      throw new SqlError(SqlState.featureNotSupported, `cannot alter type of column "${name}" twice`);
    if (column.generated && node.raw_default)
      throw new SqlError(
        SqlState.invalidColumnDefinition,
        'cannot specify USING when altering type of generated column',
      );
    object = withColumn(object, column.number, { type, typmod, collation });
    checkColumns(statement, object);
    const typeName = statement.catalog.type(type).displayName;
    const convert = (binder: Binder, scope: Scope, value: Expr) => {
      const converted = tryCoerce(
        binder,
        node.raw_default ? bindExpression(scope, node.raw_default) : value,
        type,
        'assignment',
        typmod,
      );
      if (converted) return converted;
      throw node.raw_default
        ? cannotCast(`result of USING clause for column "${name}"`, typeName, 'You might need to add an explicit cast.')
        : cannotCast(`column "${name}"`, typeName, `You might need to specify "USING ${name}::${typeName}".`);
    };
    const binder = new Binder(statement);
    if (old.kind === 'table') {
      const { scope, row } = scopeOverRow(binder, old, 'transform expression');
      convert(binder, scope, must(row[column.number]));
    }
    checkRetypable(statement, old, column);
    const value = column.default && bindExpression(new Scope(binder), parseStored(column.default));
    if (value && !tryCoerce(binder, value, type, 'assignment'))
      throw cannotCast(`default for column "${name}"`, typeName);
    if (node.raw_default || !keepsValues(statement, column, columnAt(object, column.number)))
      conversions.set(column.number, convert);
    if (column.identity)
      yield* alterSequence(statement, statement.catalog.get(column.identity.sequence, 'sequence'), [], type);
  }
  checkRowTypeUnused(statement, old);
  // A constraint's text may build a value of the row type, from fields of the old types.
  const user = dependentsOf(statement.catalog, whole(old)).find(
    ({ part, on }) => part.kind === 'checks' && on.oid === old.oid && !on.column,
  );
  if (user)
    throw new SqlError(
      SqlState.featureNotSupported,
      `cannot alter "${old.name}" because ${describePart(statement.catalog, user.part)} uses its row type`,
    );
  if (old.kind !== 'table' || object.kind !== 'table') return yield* replaceObject(statement, object);

  const conversion: Conversion = (binder, row, scope) =>
    row.map(
      (value, number) => conversions.get(number)?.(binder, scope.in({ name: 'transform expression' }), value) ?? value,
    );
  const table = rebound(statement, object);
  const touches = (columns: readonly number[]) =>
    columns.some((number) => columnAt(table, number) !== columnAt(old, number));
  const references = [
    ...table.foreignKeys.filter((key) => touches(key.columns)).map((key) => ({ from: table, key })),
    ...statement.catalog.referencesTo(table.oid).filter(({ key }) => touches(key.referenced.columns)),
  ];
  yield* reshapeTable(statement, old, table, conversions.size > 0 ? conversion : undefined);
  for (const { from, key } of references) {
    const child = statement.catalog.get(from.oid, 'table');
    checkComparable(statement, child, statement.catalog.get(key.referenced.table, 'table'), key);
    // Taken for a new key, it is checked against the converted values.
    const unchecked = { ...child, foreignKeys: child.foreignKeys.filter(({ oid }) => oid !== key.oid) };
    if (conversions.size > 0) yield* reshapeTable(statement, unchecked, child);
  }
}

defineAlterAction<Table | CompositeType>('AT_AlterColumnType', {
  pass: 'retype',
  on: ['table', 'type'],
  *run(statement, { object, command, commands }: Alteration<Table | CompositeType>) {
    const all = commands.filter(({ subtype }) => subtype === 'AT_AlterColumnType');
    if (all[0]?.def !== command.def) return;
    checkOwnColumns(object, 'alter column type of');
    for (const { oid } of familyOf(statement, object, cascades(command)))
      yield* retype(statement, statement.catalog.find(oid) as Table | CompositeType, all);
  },
});
