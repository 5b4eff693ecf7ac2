// Adds constraints and indexes to a table's definition. `reshape.ts` then makes the stored rows agree with it.

import type { Constraint } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { membersOf } from '../../catalog/schema/dependencies.ts';
import { defineGrouping } from '../../catalog/schema/grouping.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import {
  type CatalogObject,
  columnAt,
  type ForeignKey,
  type Index,
  isOrdered,
  isPlainIndex,
  keyColumns,
  primaryKeyOf,
  REFERENTIAL_ACTIONS,
  type Table,
} from '../../catalog/schema/objects.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { truncateName } from '../../catalog/types/text.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { as, describeKind, itemsOf, optionsOf, stringsOf, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { canCoerce } from '../sql/coerce.ts';
import { bindCondition } from '../sql/conditions.ts';
import { resolveOperator } from '../sql/operators.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { newOid } from './catalog-changes.ts';
import { storedForm } from './expressions.ts';
import { termsOf } from './index-keys.ts';
import { requireColumn, requireTable, wrongKind } from './object-kinds.ts';
import { byName, withMember } from './parts.ts';

const MAX_KEYS = 32;

const constraintNames = (object: CatalogObject): string[] =>
  [
    ...(object.kind === 'table' ? object.indexes.filter((index) => index.constraint) : []),
    ...membersOf(object, 'checks'),
    ...membersOf(object, 'foreignKeys'),
  ].map(({ name }) => name);

const byConstraintName = defineGrouping((object) =>
  constraintNames(object).map((name) => [`${object.parent}:${name}`, object.oid]),
);

export function checkConstraintName(object: CatalogObject, name: string | undefined): void {
  if (name === undefined || !constraintNames(object).includes(name)) return;
  const owner = `${object.kind === 'domain' ? 'domain' : 'relation'} "${object.name}"`;
  throw new SqlError(SqlState.duplicateObject, `constraint "${name}" for ${owner} already exists`);
}

/** PostgreSQL's `table_columns_label`, shortened to fit and numbered until nothing in the schema has it. */
export function chooseName({ catalog }: Env, object: CatalogObject, columns: readonly string[], label: string): string {
  const own = [...constraintNames(object), ...membersOf(object, 'indexes').map(({ name }) => name)];
  const isTaken = (name: string) =>
    own.includes(name) || catalog.group(byConstraintName, `${object.parent}:${name}`).some((oid) => oid !== object.oid);
  for (let attempt = 0; ; attempt++) {
    const suffix = `${label}${attempt || ''}`;
    const parts = [object.name, columns.join('_')];
    const join = () => [...parts.filter((part) => part !== ''), suffix].join('_');
    while (Buffer.byteLength(join()) > 63) {
      const [first = 0, second = 0] = parts.map((part) => Buffer.byteLength(part));
      parts[first > second ? 0 : 1] = truncateName(must(parts[first > second ? 0 : 1]), Math.max(first, second) - 1);
    }
    if (!isTaken(join()) && !catalog.named('relation', object.parent, join())) return join();
  }
}

type IndexDefinition = Omit<Index, 'oid' | 'name' | 'constraint'> & {
  readonly name?: string;
  readonly constraint?: Omit<NonNullable<Index['constraint']>, 'oid'>;
};

export function checkIndexable({ catalog }: Env, table: Table, index: IndexDefinition): void {
  if (index.keys.length + (index.include?.length ?? 0) > MAX_KEYS)
    throw new SqlError(SqlState.tooManyColumns, `cannot use more than ${MAX_KEYS} columns in an index`);
  for (const { column, expression } of isOrdered(index) ? index.keys : []) {
    const { order, displayName } = catalog.type(expression?.type ?? columnAt(table, column).type);
    const message = `data type ${displayName} has no default operator class for access method "${index.method ?? 'btree'}"`;
    if (!order) throw new SqlError(SqlState.undefinedObject, message);
  }
  const covers = ({ column }: { column: number }) => column > 0 && index.keys.some((key) => key.column === column);
  if (index.unique && table.partitioning?.keys.every(covers) === false)
    throw new SqlError(
      SqlState.featureNotSupported,
      'unique constraint on partitioned table must include all partitioning columns',
    );
}

function withPrimaryKey(table: Table, columns: readonly number[]): Table {
  if (primaryKeyOf(table))
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `multiple primary keys for table "${table.name}" are not allowed`,
    );
  return {
    ...table,
    columns: table.columns.map((column) => (columns.includes(column.number) ? { ...column, notNull: true } : column)),
  };
}

export function* withIndex(statement: Statement, start: Table, definition: IndexDefinition): Task<Table> {
  checkIndexable(statement, start, definition);
  const { keys, include = [], constraint } = definition;
  const isPrimary = constraint?.kind === 'primary';
  const table = isPrimary
    ? withPrimaryKey(
        start,
        keys.map(({ column }) => column),
      )
    : start;
  const names: string[] = [];
  for (const { column, expression } of [...keys, ...include.map((column) => ({ column, expression: undefined }))]) {
    const name = expression?.name ?? columnAt(table, column).name;
    let repeats = 0;
    while (names.includes(`${name}${repeats || ''}`)) repeats++;
    names.push(`${name}${repeats || ''}`);
  }
  const index: Index = {
    ...definition,
    oid: yield* newOid(statement),
    name:
      definition.name ??
      chooseName(
        statement,
        table,
        isPrimary ? [] : names,
        isPrimary ? 'pkey' : definition.excludes ? 'excl' : constraint ? 'key' : 'idx',
      ),
    constraint: constraint && { ...constraint, oid: yield* newOid(statement) },
  };
  return { ...table, indexes: [...table.indexes, index] };
}

export const deferrableOf = ({
  deferrable = false,
  initdeferred = false,
}: Pick<Constraint, 'deferrable' | 'initdeferred'>) => ({
  deferrable: deferrable || initdeferred,
  initiallyDeferred: initdeferred,
});

/** `ADD CONSTRAINT ... USING INDEX`. */
function* withAdoptedIndex(
  statement: Statement,
  table: Table,
  node: Constraint,
  kind: 'primary' | 'unique',
): Task<Table> {
  const index = table.indexes.find(({ name }) => name === node.indexname);
  if (!index) throw new SqlError(SqlState.undefinedObject, `index "${node.indexname}" does not exist`);
  if (index.constraint)
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `index "${index.name}" is already associated with a constraint`,
    );
  if (!index.unique || !isPlainIndex(index) || index.keys.some((key) => key.descending || key.nullsFirst))
    throw wrongKind(index.name, 'index that a constraint can use');
  const constraint = { oid: yield* newOid(statement), kind, ...deferrableOf(node) };
  const keyed = kind === 'primary' ? withPrimaryKey(table, keyColumns(index)) : table;
  return withMember(keyed, 'indexes', index.oid, { name: node.conname ?? index.name, constraint });
}

function withKey(statement: Statement, table: Table, node: Constraint, names: readonly string[]): Task<Table> {
  const kind = node.contype === 'CONSTR_PRIMARY' ? 'primary' : 'unique';
  if (node.indexname) return withAdoptedIndex(statement, table, node, kind);
  const twice = names.find((name, i) => names.indexOf(name) < i);
  if (twice) {
    const what = kind === 'primary' ? 'primary key' : 'unique';
    throw new SqlError(SqlState.duplicateColumn, `column "${twice}" appears twice in ${what} constraint`);
  }
  const numberOf = (name: string) => requireColumn(table, name, ' named in key').number;
  return withIndex(statement, table, {
    name: node.conname,
    keys: names.map((name) => ({ column: numberOf(name), descending: false, nullsFirst: false })),
    include: node.including && stringsOf(node.including).map(numberOf),
    options: node.options && Object.fromEntries(optionsOf(node.options)),
    unique: true,
    nullsNotDistinct: node.nulls_not_distinct,
    constraint: { kind, ...deferrableOf(node) },
  });
}

function* withCheck(statement: Statement, table: Table, node: Constraint): Task<Table> {
  const { scope, row } = scopeOverRow(new Binder(statement), table, 'check constraint');
  const { text, dependsOn } = storedForm(statement, bindCondition(scope, must(node.raw_expr), 'CHECK'), table.oid, row);
  const read = dependsOn.flatMap(({ column }) => (column ? columnAt(table, column).name : []));
  const check = {
    oid: yield* newOid(statement),
    name: node.conname ?? chooseName(statement, table, read.length === 1 ? read : [], 'check'),
    expression: text,
    dependsOn,
    notValid: node.skip_validation || undefined,
    noInherit: node.is_no_inherit,
  };
  return { ...table, checks: byName([...table.checks, check]) };
}

export function checkComparable({ catalog }: Env, table: Table, parent: Table, key: ForeignKey): void {
  for (const [i, number] of key.columns.entries()) {
    const columns = [columnAt(table, number), columnAt(parent, must(key.referenced.columns[i]))] as const;
    const [from, to] = columns.map(({ type }) => catalog.type(type).base?.oid ?? type) as [number, number];
    if (canCoerce(catalog, from, to) || (isIntegerType(from) && isIntegerType(to))) continue;
    const detail = `Key columns "${columns[0].name}" and "${columns[1].name}" are of incompatible types.`;
    throw new SqlError(SqlState.datatypeMismatch, `foreign key constraint "${key.name}" cannot be implemented`, {
      detail,
    });
  }
}

function referencedIndex(parent: Table, named: readonly number[] | undefined): Index {
  const isOnNamed = (index: Index) => String(keyColumns(index).sort()) === String(named?.toSorted());
  const matching = parent.indexes.filter((index) =>
    named ? index.unique && isPlainIndex(index) && isOnNamed(index) : index.constraint?.kind === 'primary',
  );
  const index = matching.find(({ constraint }) => !constraint?.deferrable);
  if (index) return index;
  const where = `for referenced table "${parent.name}"`;
  if (matching.length > 0)
    throw new SqlError(SqlState.objectNotInPrerequisiteState, `cannot use a deferrable unique constraint ${where}`);
  if (named)
    throw new SqlError(SqlState.invalidForeignKey, `there is no unique constraint matching given keys ${where}`);
  throw new SqlError(SqlState.undefinedObject, `there is no primary key ${where}`);
}

function* withForeignKey(statement: Statement, table: Table, node: Constraint, names: readonly string[]): Task<Table> {
  const { catalog } = statement;
  const found = requireTable(statement, must(node.pktable));
  const parent = found.oid === table.oid ? table : found;
  if (isTemporary(catalog, table) !== isTemporary(catalog, parent) || (parent.unlogged && !table.unlogged)) {
    const kind = isTemporary(catalog, table) ? 'temporary' : 'permanent';
    throw new SqlError(
      SqlState.invalidTableDefinition,
      `constraints on ${kind} tables may reference only ${kind} tables`,
    );
  }
  const numbersIn = (owner: Table, list: readonly string[]) =>
    list.map((name) => requireColumn(owner, name, ' referenced in foreign key constraint').number);
  const columns = numbersIn(table, names);
  const deleteSets = node.fk_del_set_cols && numbersIn(table, stringsOf(node.fk_del_set_cols));
  if (deleteSets?.some((number) => !columns.includes(number)))
    throw new SqlError(
      SqlState.invalidColumnReference,
      'a column of an ON DELETE SET action must be part of the foreign key',
    );
  const named = node.pk_attrs && numbersIn(parent, stringsOf(node.pk_attrs));
  const index = referencedIndex(parent, named);
  const referenced = { table: parent.oid, index: index.oid, columns: named ?? keyColumns(index) };
  const [onDelete, onUpdate] = [
    must(REFERENTIAL_ACTIONS[node.fk_del_action ?? 'a']),
    must(REFERENTIAL_ACTIONS[node.fk_upd_action ?? 'a']),
  ];
  const assigns = onDelete.startsWith('set') || onUpdate.startsWith('set') || onUpdate === 'cascade';
  if (assigns && columns.some((number) => columnAt(table, number).generated))
    throw syntaxError('invalid action for foreign key constraint containing generated column');
  if (referenced.columns.length !== columns.length)
    throw new SqlError(
      SqlState.invalidForeignKey,
      'number of referencing and referenced columns for foreign key disagree',
    );
  const key: ForeignKey = {
    oid: yield* newOid(statement),
    name: node.conname ?? chooseName(statement, table, names, 'fkey'),
    columns,
    referenced,
    matchFull: node.fk_matchtype === 'f',
    onDelete,
    onUpdate,
    deleteSets,
    ...deferrableOf(node),
    notValid: node.skip_validation || undefined,
  };
  checkComparable(statement, table, parent, key);
  return { ...table, foreignKeys: [...table.foreignKeys, key] };
}

/** `column` is the one that the constraint was written on, if any. */
export function withConstraint(statement: Statement, table: Table, node: Constraint, column?: string): Task<Table> {
  if (node.without_overlaps || node.fk_with_period || node.pk_with_period)
    throw syntaxError('a key cannot have WITHOUT OVERLAPS or PERIOD', node.location);
  // A key's index takes the name too, and PostgreSQL reports that clash first.
  const isKey = node.contype === 'CONSTR_PRIMARY' || node.contype === 'CONSTR_UNIQUE';
  if (!isKey || !table.indexes.some(({ name }) => name === node.conname)) checkConstraintName(table, node.conname);
  const names = column === undefined ? stringsOf(node.keys ?? node.fk_attrs) : [column];
  if (isKey) return withKey(statement, table, node, names);
  if (node.contype === 'CONSTR_EXCLUSION') return withExclusion(statement, table, node);
  if (node.contype === 'CONSTR_CHECK') return withCheck(statement, table, node);
  if (node.contype === 'CONSTR_FOREIGN') return withForeignKey(statement, table, node, names);
  throw unsupported(`the constraint ${describeKind(String(node.contype))}`, node.location);
}

function withExclusion(statement: Statement, table: Table, node: Constraint): Task<Table> {
  if (table.partitioning) throw unsupported('an exclusion constraint on a partitioned table');
  const pairs = (node.exclusions ?? []).map(itemsOf);
  const terms = termsOf(
    statement,
    table,
    pairs.map(([element]) => must(as(element, 'IndexElem'))),
    node.where_clause,
  );
  const excludes = pairs.map(([, operator]) => must(stringsOf(itemsOf(operator)).at(-1)));
  for (const [i, { column, expression }] of terms.keys.entries()) {
    const { type } = expression ?? columnAt(table, column);
    resolveOperator(new Binder(statement), must(excludes[i]), [type, type]);
    if (!['=', '<>', '&&', '-|-'].includes(must(excludes[i])))
      throw new SqlError(SqlState.wrongObjectType, `operator ${excludes[i]} is not commutative`);
  }
  return withIndex(statement, table, {
    ...terms,
    name: node.conname,
    unique: false,
    excludes,
    method: node.access_method === 'btree' ? undefined : node.access_method,
    constraint: { kind: 'exclusion', ...deferrableOf(node) },
  });
}
