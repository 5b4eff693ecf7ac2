// CREATE TABLE, CREATE INDEX and ALTER TABLE.
import type { ColumnDef, Constraint } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { creationSchema } from '../../catalog/schema/names.ts';
import type { Column, TableShape } from '../../catalog/schema/objects.ts';
import { deparse } from '../algebra/deparse.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, as, describeKind, nameOfRange, optionsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceToColumn } from '../sql/coerce.ts';
import { bindExpression } from '../sql/expression.ts';
import { directionOf } from '../sql/order.ts';
import { Scope } from '../sql/scope.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject, lockForChange, newOid, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { requireColumn, requireTable, withConstraint, withIndex } from './constraints.ts';
import { reshapeTable } from './reshape.ts';
import { placementOf } from './storage-options.ts';

const MAX_COLUMNS = 1600;
const PART_OF_COLUMN = ['CONSTR_NULL', 'CONSTR_NOTNULL', 'CONSTR_DEFAULT'];

function columnOf(
  statement: Statement,
  { colname: name = '', typeName, constraints }: ColumnDef,
  number: number,
): Column {
  const written = allAs(constraints, 'Constraint');
  const column = {
    number,
    name,
    ...resolveTypeName(statement, must(typeName)),
    notNull: written.some(({ contype }) => contype === 'CONSTR_NOTNULL'),
  };
  const type = statement.catalog.type(column.type);
  if ('PX'.includes(type.category))
    throw new SqlError(SqlState.invalidTableDefinition, `column "${name}" has pseudo-type ${type.name}`);
  const node = written.find(({ contype }) => contype === 'CONSTR_DEFAULT')?.raw_expr;
  if (!node) return column;
  const binder = new Binder(statement);
  const value = bindExpression(new Scope(binder).in({ name: 'DEFAULT expression', forbidsSubqueries: true }), node);
  return {
    ...column,
    default: deparse(
      statement,
      coerceToColumn(binder, value, { ...column, typmod: -1 }, undefined, 'default expression'),
    ),
  };
}

defineDdl('CreateStmt', 'CREATE TABLE', function* (statement, node) {
  const range = must(node.relation);
  if (range.relpersistence === 't') throw unsupported('a temporary table');
  if (node.inhRelations || node.partspec || node.ofTypename || allAs(node.tableElts, 'TableLikeClause').length > 0) {
    throw unsupported('CREATE TABLE with INHERITS, PARTITION, OF or LIKE');
  }
  const { name } = nameOfRange(range);
  const parent = creationSchema(statement, nameOfRange(range), range.location).oid;
  if (node.if_not_exists && statement.catalog.named('relation', parent, name)) {
    return statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
  }
  const columns = allAs(node.tableElts, 'ColumnDef').map((column, i) => columnOf(statement, column, i + 1));
  if (columns.length > MAX_COLUMNS)
    throw new SqlError(SqlState.tooManyColumns, `tables can have at most ${MAX_COLUMNS} columns`);
  const twice = columns.find((column) => columns.find((other) => other.name === column.name) !== column);
  if (twice) throw new SqlError(SqlState.duplicateColumn, `column "${twice.name}" specified more than once`);

  const constraints = (node.tableElts ?? []).flatMap((element): [Constraint, string?][] => {
    const column = as(element, 'ColumnDef');
    const written = allAs(column ? column.constraints : [element], 'Constraint');
    return written
      .filter(({ contype = '' }) => !column || !PART_OF_COLUMN.includes(contype))
      .map((constraint) => [constraint, column?.colname]);
  });
  const options = Object.fromEntries(optionsOf(node.options));
  let shape: TableShape = {
    kind: 'table',
    oid: yield* newOid(statement),
    name,
    parent,
    owner: statement.user,
    columns,
    indexes: [],
    checks: [],
    foreignKeys: [],
    options,
  };
  const isForeign = ([{ contype }]: [Constraint, string?]) => contype === 'CONSTR_FOREIGN';
  for (const constraint of constraints)
    if (!isForeign(constraint)) shape = yield* withConstraint(statement, shape, ...constraint);
  let table = { ...shape, placement: yield* placementOf(statement, shape) };
  yield* createObject(statement, table);

  // Foreign keys come last, since one may refer to the table itself.
  for (const constraint of constraints.filter(isForeign))
    table = yield* withConstraint(statement, table, ...constraint);
  for (const key of table.foreignKeys) yield* lockForChange(statement, key.referenced.table);
  if (table.foreignKeys.length > 0) yield* replaceObject(statement, table);
});

defineDdl('IndexStmt', 'CREATE INDEX', function* (statement, node) {
  const table = requireTable(statement, must(node.relation));
  const { idxname: name, accessMethod, unique = false } = node;
  if (accessMethod !== 'btree' && accessMethod !== 'hash') throw unsupported(`the index method ${accessMethod}`);
  if (node.whereClause || node.nulls_not_distinct)
    throw unsupported(node.whereClause ? 'a partial index' : 'NULLS NOT DISTINCT');
  if (node.if_not_exists && statement.catalog.named('relation', table.parent, must(name))) {
    return statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
  }
  const keys = allAs(node.indexParams, 'IndexElem').map((element) => {
    if (element.name === undefined) throw unsupported('an index on an expression');
    return {
      column: requireColumn(table, element.name).number,
      ...directionOf({ sortby_dir: element.ordering, sortby_nulls: element.nulls_ordering }),
    };
  });
  yield* reshapeTable(statement, table, yield* withIndex(statement, table, { name, keys, unique }));
});

defineDdl('AlterTableStmt', 'ALTER TABLE', function* (statement, { relation, cmds }) {
  const old = requireTable(statement, must(relation));
  let table = old;
  for (const { subtype = '', def } of allAs(cmds, 'AlterTableCmd')) {
    if (subtype !== 'AT_AddConstraint') throw unsupported(`ALTER TABLE ${describeKind(subtype)}`);
    table = yield* withConstraint(statement, table, must(as(def, 'Constraint')));
  }
  yield* reshapeTable(statement, old, table);
});
