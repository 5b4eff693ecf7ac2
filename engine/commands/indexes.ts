// CREATE INDEX and REINDEX.

import type { Constraint, IndexElem } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Dependency } from '../../catalog/schema/definitions.ts';
import { distinctDependencies } from '../../catalog/schema/dependencies.ts';
import { requireSchema } from '../../catalog/schema/names.ts';
import { columnAt, type IndexKey, type Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import { invertedIndexesOf } from '../inverted/definition.ts';
import { rebuildIndex } from '../inverted/packing.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, as, itemsOf, nameOfRange, optionsOf, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { orText } from '../sql/coerce.ts';
import { collationNamed } from '../sql/collation.ts';
import { columnNameOf } from '../sql/column-names.ts';
import { bindCondition, bindExpression } from '../sql/expression.ts';
import { resolveOperator } from '../sql/operators.ts';
import { directionOf } from '../sql/order.ts';
import { scopeOverRow } from '../sql/stored-expression.ts';
import { defineDdl } from './command.ts';
import { deferrableOf, withIndex } from './constraints.ts';
import { refuseInBlock } from './databases.ts';
import { requireImmutable, storedForm } from './expressions.ts';
import { findRelation, requireColumn, requireTable, wrongKind } from './object-kinds.ts';
import { checkOperatorClass } from './operator-classes.ts';
import { extendToPartitions } from './partitions.ts';
import { reshapeTable } from './reshape.ts';
import { checkedOptions, checkTablespace } from './tuning-options.ts';

const METHODS = ['btree', 'hash', 'gin', 'gist', 'spgist', 'brin'];

/** A column, or an expression whose dependencies are added to `used`. `what` names it in errors. */
export function keyOver(
  statement: Statement,
  table: Table,
  { name, expr }: Pick<IndexElem, 'name' | 'expr'>,
  what: string,
  used: Dependency[],
): Pick<IndexKey, 'column' | 'expression'> {
  if (name === 'ctid' || name === 'tableoid') throw unsupported('an index on a system column');
  if (!expr) return { column: requireColumn(table, must(name)).number };
  const binder = new Binder(statement);
  const { scope, row } = scopeOverRow(binder, table, what);
  const value = orText(binder, bindExpression(scope, expr));
  if (value.kind === 'column') return { column: row.findIndex(({ id }) => id === value.id) };
  requireImmutable(statement.catalog, value, `functions in ${what} must be marked IMMUTABLE`);
  const { text, dependsOn } = storedForm(statement, value, table.oid, row);
  used.push(...dependsOn);
  return { column: -1, expression: { text, type: value.type, name: columnNameOf(expr).replace('?column?', 'expr') } };
}

function termsOf(statement: Statement, table: Table, elements: readonly IndexElem[], where: Ast | undefined) {
  const used: Dependency[] = [];
  const keys = elements.map((element) => ({
    ...keyOver(statement, table, element, 'index expression', used),
    ...directionOf({ sortby_dir: element.ordering, sortby_nulls: element.nulls_ordering }),
    operatorClass: stringsOf(element.opclass).at(-1),
  }));
  for (const [i, { column, expression }] of keys.entries()) {
    const type = statement.catalog.type((expression ?? columnAt(table, column)).type);
    const collname = elements[i]?.collation;
    if (collname) collationNamed(statement, type.oid, { collname });
    if (type.category === 'P')
      throw new SqlError(
        SqlState.invalidTableDefinition,
        `column "${expression?.name}" has pseudo-type ${type.displayName}`,
      );
  }
  let predicate: string | undefined;
  if (where) {
    const { scope, row } = scopeOverRow(new Binder(statement), table, 'index predicate');
    const condition = bindCondition(scope, where, 'WHERE');
    requireImmutable(statement.catalog, condition, 'functions in index predicate must be marked IMMUTABLE');
    const { text, dependsOn } = storedForm(statement, condition, table.oid, row);
    predicate = text;
    used.push(...dependsOn);
  }
  return { keys, predicate, dependsOn: distinctDependencies(used) };
}

export function withExclusion(statement: Statement, table: Table, node: Constraint): Task<Table> {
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

defineDdl('IndexStmt', 'CREATE INDEX', function* (statement, node) {
  if (node.concurrent) refuseInBlock(statement, 'CREATE INDEX CONCURRENTLY');
  const table = requireTable(statement, must(node.relation), true);
  const { idxname: name, accessMethod: method = 'btree', unique = false } = node;
  if (!METHODS.includes(method))
    throw new SqlError(SqlState.undefinedObject, `access method "${method}" does not exist`);
  const elements = allAs(node.indexParams, 'IndexElem');
  const included = allAs(node.indexIncludingParams, 'IndexElem');
  const lacks = (what: string) =>
    new SqlError(SqlState.featureNotSupported, `access method "${method}" does not support ${what}`);
  if (unique && method !== 'btree') throw lacks('unique indexes');
  if (included.length > 0 && ['hash', 'gin', 'brin'].includes(method)) throw lacks('included columns');
  if (elements.length > 1 && ['hash', 'spgist'].includes(method)) throw lacks('multicolumn indexes');
  if (included.some(({ expr }) => expr)) throw unsupported('an expression among the included columns');

  const terms = termsOf(statement, table, elements, node.whereClause);
  if (method !== 'btree' && terms.keys.some((key) => key.descending || key.nullsFirst)) throw lacks('ASC/DESC options');
  const extensions = terms.keys.flatMap((key) => checkOperatorClass(statement, table, key, method));
  const options = node.options && checkedOptions(method, node.options);
  checkTablespace(node.tableSpace);
  if (node.if_not_exists && statement.catalog.named('relation', table.parent, must(name)))
    return statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
  const indexed = yield* withIndex(statement, table, {
    name,
    ...terms,
    dependsOn: distinctDependencies([...(terms.dependsOn ?? []), ...extensions]),
    unique,
    nullsNotDistinct: node.nulls_not_distinct,
    include:
      included.length > 0 ? included.map((element) => requireColumn(table, must(element.name)).number) : undefined,
    method: method === 'btree' ? undefined : method,
    options,
  });
  yield* reshapeTable(statement, table, indexed);
  if (node.relation?.inh) yield* extendToPartitions(statement, table.oid);
});

// Only an inverted index can have dead entries. Any other has nothing to rebuild.
defineDdl('ReindexStmt', 'REINDEX', function* (statement, { kind, relation, params, name }) {
  if (!relation || optionsOf(params).some(([name, value]) => name === 'concurrently' && value === 'true'))
    refuseInBlock(statement, 'REINDEX');
  if (kind === 'REINDEX_OBJECT_SCHEMA') requireSchema(statement, must(name));
  if (/DATABASE|SYSTEM/.test(kind ?? '') && name && name !== statement.catalog.get(statement.database, 'database').name)
    throw new SqlError(SqlState.featureNotSupported, 'can only reindex the currently open database');
  if (!relation) return;
  const found = findRelation(statement, nameOfRange(relation));
  const ofIndex = kind === 'REINDEX_OBJECT_INDEX';
  if (ofIndex !== (found.kind === 'indexes') || !/table$/i.test(found.object.kind))
    throw wrongKind(must(relation.relname), ofIndex ? 'index' : 'table or materialized view');
  if (found.object.kind !== 'table') return;
  for (const inverted of invertedIndexesOf(statement.catalog, found.object))
    if (!ofIndex || inverted.index.name === relation.relname) yield* rebuildIndex(statement, inverted);
});
