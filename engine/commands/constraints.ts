// Adds constraints and indexes to a table's definition. `reshape.ts` then makes the stored rows agree with it.
import type { Constraint, RangeVar } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import {
  type Column,
  columnAt,
  findColumn,
  type Index,
  type IndexKey,
  keyColumns,
  primaryKeyOf,
  type ReferentialAction,
  type Table,
  type TableShape,
} from '../../catalog/schema/objects.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { truncateName } from '../../catalog/types/text.ts';
import type { Task } from '../../storage/stream.ts';
import { deparse } from '../algebra/deparse.ts';
import { columnsIn } from '../algebra/walk.ts';
import type { Statement } from '../session/statement.ts';
import { describeKind, nameOfRange, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { canCoerce } from '../sql/coerce.ts';
import { bindCondition } from '../sql/expression.ts';
import { requireRelation } from '../sql/from.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { newOid } from './catalog-changes.ts';

export function requireTable(statement: Statement, range: RangeVar): Table {
  const relation = requireRelation(statement, nameOfRange(range), range.location);
  if (relation.kind !== 'table')
    throw new SqlError(SqlState.wrongObjectType, `"${relation.name}" is not one of Skerry's own tables`);
  return relation;
}

export function requireColumn(table: TableShape, name: string, context = ''): Column {
  const column = findColumn(table, name);
  if (!column) throw new SqlError(SqlState.undefinedColumn, `column "${name}"${context} does not exist`);
  return column;
}

const constraintNames = ({ indexes, checks, foreignKeys }: TableShape): string[] =>
  [...indexes.filter((index) => index.constraint), ...checks, ...foreignKeys].map(({ name }) => name);

/** PostgreSQL's `table_columns_label`, shortened to fit and numbered until it is free. */
function chooseName(statement: Statement, table: TableShape, columns: readonly string[], label: string): string {
  const taken = [...constraintNames(table), ...table.indexes.map(({ name }) => name)];
  for (let attempt = 0; ; attempt++) {
    const suffix = `${label}${attempt || ''}`;
    const parts = [table.name, columns.join('_')];
    const join = () => [...parts.filter((part) => part !== ''), suffix].join('_');
    while (Buffer.byteLength(join()) > 63) {
      const [first = 0, second = 0] = parts.map((part) => Buffer.byteLength(part));
      parts[first > second ? 0 : 1] = truncateName(must(parts[first > second ? 0 : 1]), Math.max(first, second) - 1);
    }
    if (!taken.includes(join()) && !statement.catalog.named('relation', table.parent, join())) return join();
  }
}

export function* withIndex<T extends TableShape>(
  statement: Statement,
  table: T,
  {
    name,
    keys,
    unique,
    kind,
  }: { name?: string; keys: readonly IndexKey[]; unique: boolean; kind?: 'primary' | 'unique' },
): Task<T> {
  const columns = keys.map(({ column }) => columnAt(table, column));
  for (const type of columns.map((column) => statement.catalog.type(column.type))) {
    if (!type.order)
      throw new SqlError(
        SqlState.undefinedObject,
        `data type ${type.displayName} has no default operator class for access method "btree"`,
      );
  }
  const label = kind === 'primary' ? 'pkey' : kind ? 'key' : 'idx';
  const index: Index = {
    oid: yield* newOid(statement),
    name: name ?? chooseName(statement, table, kind === 'primary' ? [] : columns.map((column) => column.name), label),
    keys,
    unique,
    constraint: kind && { oid: yield* newOid(statement), kind },
  };
  return { ...table, indexes: [...table.indexes, index] };
}

function* withKey<T extends TableShape>(
  statement: Statement,
  table: T,
  node: Constraint,
  names: readonly string[],
): Task<T> {
  const kind = node.contype === 'CONSTR_PRIMARY' ? 'primary' : 'unique';
  if (node.indexname || node.nulls_not_distinct || node.including)
    throw unsupported('this form of a key constraint', node.location);
  if (kind === 'primary' && primaryKeyOf(table)) {
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `multiple primary keys for table "${table.name}" are not allowed`,
      { location: node.location },
    );
  }
  const twice = names.find((name, i) => names.indexOf(name) < i);
  if (twice)
    throw new SqlError(
      SqlState.duplicateColumn,
      `column "${twice}" appears twice in ${kind === 'primary' ? 'primary key' : 'unique'} constraint`,
    );
  const keys = names.map((name) => ({
    column: requireColumn(table, name, ' named in key').number,
    descending: false,
    nullsFirst: false,
  }));
  const columns = table.columns.map((column) =>
    kind === 'primary' && names.includes(column.name) ? { ...column, notNull: true } : column,
  );
  return yield* withIndex(statement, { ...table, columns }, { name: node.conname, keys, unique: true, kind });
}

function* withCheck<T extends TableShape>(statement: Statement, table: T, node: Constraint): Task<T> {
  const { scope, row } = scopeOverRow(new Binder(statement), table as TableShape as Table, 'check constraint');
  const condition = bindCondition(scope, must(node.raw_expr), 'CHECK');
  const read = row.filter(({ id }) => columnsIn(condition).has(id)).map(({ name }) => must(name));
  const name = node.conname ?? chooseName(statement, table, read.length === 1 ? read : [], 'check');
  const check = { oid: yield* newOid(statement), name, expression: deparse(statement, condition) };
  // PostgreSQL tests them in order of name.
  return { ...table, checks: [...table.checks, check].sort((a, b) => (a.name < b.name ? -1 : 1)) };
}

const ACTIONS: Readonly<Record<string, ReferentialAction>> = {
  a: 'no action',
  r: 'restrict',
  c: 'cascade',
  n: 'set null',
  d: 'set default',
};

function* withForeignKey<T extends TableShape>(
  statement: Statement,
  table: T,
  node: Constraint,
  names: readonly string[],
): Task<T> {
  if (node.fk_del_set_cols) throw unsupported('SET NULL or SET DEFAULT with a column list');
  const found = requireTable(statement, must(node.pktable));
  const parent = found.oid === table.oid ? table : found;
  const numbersIn = (owner: TableShape, list: readonly string[]) =>
    list.map((name) => requireColumn(owner, name, ' referenced in foreign key constraint').number);
  const columns = numbersIn(table, names);
  const named = numbersIn(parent, stringsOf(node.pk_attrs));
  const index = node.pk_attrs
    ? parent.indexes.find((i) => i.unique && String(keyColumns(i).sort()) === String(named.toSorted()))
    : primaryKeyOf(parent);
  if (!index) {
    const what = node.pk_attrs ? 'unique constraint matching given keys' : 'primary key';
    throw new SqlError(
      node.pk_attrs ? SqlState.invalidForeignKey : SqlState.undefinedObject,
      `there is no ${what} for referenced table "${parent.name}"`,
    );
  }
  const referenced = { table: parent.oid, index: index.oid, columns: node.pk_attrs ? named : keyColumns(index) };
  if (referenced.columns.length !== columns.length) {
    throw new SqlError(
      SqlState.invalidForeignKey,
      'number of referencing and referenced columns for foreign key disagree',
    );
  }
  const name = node.conname ?? chooseName(statement, table, names, 'fkey');
  for (const [i, number] of columns.entries()) {
    const [from, to] = [columnAt(table, number), columnAt(parent, must(referenced.columns[i]))];
    if (canCoerce(statement.catalog, from.type, to.type) || (isIntegerType(from.type) && isIntegerType(to.type)))
      continue;
    const detail = `Key columns "${from.name}" and "${to.name}" are of incompatible types.`;
    throw new SqlError(SqlState.datatypeMismatch, `foreign key constraint "${name}" cannot be implemented`, { detail });
  }
  const [onDelete, onUpdate] = [must(ACTIONS[node.fk_del_action ?? 'a']), must(ACTIONS[node.fk_upd_action ?? 'a'])];
  const key = {
    oid: yield* newOid(statement),
    name,
    columns,
    referenced,
    matchFull: node.fk_matchtype === 'f',
    onDelete,
    onUpdate,
  };
  return { ...table, foreignKeys: [...table.foreignKeys, key] };
}

/** `column` is the one that the constraint was written on, if any. */
export function withConstraint<T extends TableShape>(
  statement: Statement,
  table: T,
  node: Constraint,
  column?: string,
): Task<T> {
  if (node.deferrable || node.skip_validation)
    throw unsupported(node.deferrable ? 'DEFERRABLE' : 'NOT VALID', node.location);
  if (node.conname !== undefined && constraintNames(table).includes(node.conname)) {
    throw new SqlError(
      SqlState.duplicateObject,
      `constraint "${node.conname}" for relation "${table.name}" already exists`,
    );
  }
  const names = column === undefined ? stringsOf(node.keys ?? node.fk_attrs) : [column];
  switch (node.contype) {
    case 'CONSTR_PRIMARY':
    case 'CONSTR_UNIQUE':
      return withKey(statement, table, node, names);
    case 'CONSTR_CHECK':
      return withCheck(statement, table, node);
    case 'CONSTR_FOREIGN':
      return withForeignKey(statement, table, node, names);
    default:
      throw unsupported(`the constraint ${describeKind(String(node.contype))}`, node.location);
  }
}
