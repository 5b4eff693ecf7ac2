// PARTITION BY, PARTITION OF, ATTACH and DETACH. A partition has its own copy of each index, constraint and row trigger.

import type { PartitionBoundSpec, PartitionSpec } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Dependency, PartitionBound, Partitioning, RangeBound } from '../../catalog/schema/definitions.ts';
import { membersOf, PART_LISTS } from '../../catalog/schema/dependencies.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import { columnAt, findColumn, type Index, liveColumns, type Oid, type Table } from '../../catalog/schema/objects.ts';
import { boundsOverlap, compareBounds, keyOrders, leavesOf, partitionsOf } from '../../catalog/schema/partitions.ts';
import { quoteIdentifier, sqlNameOf } from '../../catalog/schema/quote.ts';
import { orderOf, type Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { constant } from '../algebra/expression.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, as, nameOfRange, someNode, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceToColumn } from '../sql/coerce.ts';
import { bindExpression } from '../sql/expression.ts';
import { Scope } from '../sql/scope.ts';
import { referencesInto } from '../tables/foreign-keys.ts';
import { defineAlterAction } from './alter-actions.ts';
import { lockForChange, newOid, replaceObject } from './catalog-changes.ts';
import { refuseInBlock } from './command.ts';
import { copiedCheck, copiedDependencies, copiedIndex, numberIn, withCopiedIndex } from './copies.ts';
import { objectsUsedBy } from './expressions.ts';
import { keyOver } from './index-keys.ts';
import { findRelation, requireTable } from './object-kinds.ts';
import { byName, withMember } from './parts.ts';
import { checkExistingRows, reshapeTable } from './reshape.ts';

const invalid = (message: string) => new SqlError(SqlState.invalidObjectDefinition, message);
const badBound = (message: string) => new SqlError(SqlState.invalidTableDefinition, message);

export function partitioningOf(
  statement: Statement,
  table: Table,
  spec: PartitionSpec,
): Pick<Table, 'partitioning' | 'dependsOn'> {
  const strategy = must(spec.strategy).replace('PARTITION_STRATEGY_', '').toLowerCase() as Partitioning['strategy'];
  const used: Dependency[] = [];
  const keys = allAs(spec.partParams, 'PartitionElem').map((element) => {
    const { column, expression } = keyOver(statement, table, element, 'partition key expression', used);
    const type = expression?.type ?? columnAt(table, column).type;
    orderOf(statement.catalog.type(type));
    return { column, expression: expression?.text, type };
  });
  if (strategy === 'list' && keys.length > 1)
    throw invalid('cannot use "list" partition strategy with more than one column');
  const columns = [...keys, ...used].flatMap(({ column = 0 }) => (column > 0 ? column : []));
  if (columns.some((number) => columnAt(table, number).generated))
    throw invalid('cannot use generated column in partition key');
  // The table cannot lose a column of its key, so it goes whole if that column's type is dropped.
  for (const number of columns)
    used.push(...objectsUsedBy(statement, constant(columnAt(table, number).type, null)).map((oid) => ({ oid })));
  return { partitioning: { strategy, keys, columns }, dependsOn: used.filter(({ oid }) => oid !== table.oid) };
}

function* boundValue(statement: Statement, parent: Table, position: number, node: Ast): Task<Value> {
  if (someNode(node, 'ColumnRef'))
    throw new SqlError(SqlState.featureNotSupported, 'cannot use column reference in partition bound expression');
  const { column, type } = must(parent.partitioning?.keys[position]);
  const binder = new Binder(statement);
  const written = bindExpression(new Scope(binder).in({ name: 'partition bound', forbidsSubqueries: true }), node);
  const target =
    column > 0 ? columnAt(parent, column) : { number: 0, name: 'expression', type, typmod: -1, notNull: false };
  const evaluate = compileExpressions(statement.catalog, [], [coerceToColumn(binder, written, target)]);
  return (yield* evaluate(Frame.of(statement, []), [[]]))[0]?.[0] ?? null;
}

function* rangeBound(statement: Statement, parent: Table, nodes: readonly Ast[] = []): Task<RangeBound> {
  if (nodes.length !== parent.partitioning?.keys.length)
    throw badBound('FROM and TO must specify exactly one value per partitioning column');
  const bound: RangeBound[number][] = [];
  for (const [i, node] of nodes.entries()) {
    const word = stringsOf(as(node, 'ColumnRef')?.fields).join();
    const part =
      word === 'minvalue' || word === 'maxvalue' ? word : { value: yield* boundValue(statement, parent, i, node) };
    if (typeof part === 'object' && part.value === null) throw invalid('cannot specify NULL in range bound');
    const before = bound.at(-1);
    if (typeof before === 'string' && part !== before)
      throw new SqlError(SqlState.datatypeMismatch, `every bound following ${before.toUpperCase()} must be the same`);
    bound.push(part);
  }
  return bound;
}

function* boundOf(statement: Statement, parent: Table, spec: PartitionBoundSpec): Task<PartitionBound> {
  const { strategy } = must(parent.partitioning);
  if (spec.is_default) {
    if (strategy === 'hash') throw badBound('a hash-partitioned table may not have a default partition');
    return { kind: 'default' };
  }
  if (spec.strategy !== strategy[0]) throw badBound(`invalid bound specification for a ${strategy} partition`);
  if (strategy === 'hash') {
    const { modulus = 0, remainder = 0 } = spec;
    if (modulus < 1) throw badBound('modulus for hash partition must be an integer value greater than zero');
    if (remainder >= modulus) throw badBound('remainder for hash partition must be less than modulus');
    return { kind: 'hash', modulus, remainder };
  }
  if (strategy === 'list') {
    const values: Value[] = [];
    for (const node of spec.listdatums ?? []) values.push(yield* boundValue(statement, parent, 0, node));
    return { kind: 'list', values };
  }
  const [from, to] = [
    yield* rangeBound(statement, parent, spec.lowerdatums),
    yield* rangeBound(statement, parent, spec.upperdatums),
  ];
  if (compareBounds(keyOrders(statement.catalog, parent), from, to) >= 0)
    throw invalid('empty range bound specified for partition');
  return { kind: 'range', from, to };
}

function checkSameColumns(parent: Table, table: Table): void {
  const mismatch = (message: string) => new SqlError(SqlState.datatypeMismatch, message);
  const extra = liveColumns(table).find(({ name }) => !findColumn(parent, name));
  if (extra)
    throw mismatch(`table "${table.name}" contains column "${extra.name}" not found in parent "${parent.name}"`);
  for (const { name, type, typmod, notNull, generated } of liveColumns(parent)) {
    const column = findColumn(table, name);
    if (!column) throw mismatch(`child table is missing column "${name}"`);
    if (column.type !== type || column.typmod !== typmod || column.generated !== generated)
      throw mismatch(`child table "${table.name}" has a different definition for column "${name}"`);
    if (notNull && !column.notNull) throw mismatch(`column "${name}" in child table must be marked NOT NULL`);
  }
}

export function* attachPartition(
  statement: Statement,
  parent: Table,
  table: Table,
  spec: PartitionBoundSpec,
): Task<void> {
  const { catalog } = statement;
  const wrong = (message: string) => new SqlError(SqlState.wrongObjectType, message);
  if (!parent.partitioning) throw invalid(`table "${parent.name}" is not partitioned`);
  if (table.partitionOf) throw wrong(`"${table.name}" is already a partition`);
  if (isTemporary(catalog, parent) !== isTemporary(catalog, table))
    throw wrong('a partition is temporary exactly if its partitioned table is');
  for (
    let above: Table | undefined = parent;
    above;
    above = above.partitionOf && catalog.get(above.partitionOf.table, 'table')
  )
    if (above.oid === table.oid) throw new SqlError(SqlState.duplicateTable, 'circular inheritance not allowed');
  checkSameColumns(parent, table);
  const bound = yield* boundOf(statement, parent, spec);
  // A new version of the parent makes those who write it, or attach to it, start again.
  yield* replaceObject(statement, { ...parent });
  const [siblings, orders] = [partitionsOf(catalog, parent.oid), keyOrders(catalog, parent)];
  for (const sibling of siblings) {
    const other = must(sibling.partitionOf).bound;
    if (
      bound.kind === 'hash' &&
      other.kind === 'hash' &&
      bound.modulus % other.modulus &&
      other.modulus % bound.modulus
    )
      throw invalid('every hash partition modulus must be a factor of the next larger modulus');
    if (boundsOverlap(orders, bound, other))
      throw invalid(`partition "${table.name}" would overlap partition "${sibling.name}"`);
  }
  yield* replaceObject(statement, { ...table, partitionOf: { table: parent.oid, bound } });
  yield* extendTo(statement, parent, table.oid);
  const narrowed = siblings.filter(({ partitionOf }) => partitionOf?.bound.kind === 'default');
  for (const { oid } of [table, ...narrowed]) {
    for (const leaf of leavesOf(statement.catalog, statement.catalog.get(oid, 'table'))) {
      yield* lockForChange(statement, leaf.oid);
      yield* checkExistingRows(statement, leaf);
    }
  }
}

const indexOutline = ({ keys, unique, predicate, include, method, constraint }: Index) =>
  JSON.stringify([
    keys.map((key) => [key.column, key.expression?.text]),
    unique,
    predicate,
    include,
    method,
    constraint?.kind,
  ]);

/** Gives a partition what it lacks of its parent's, adopting a part of its own where that says the same. */
function* extendTo(statement: Statement, parent: Table, oid: Oid): Task<void> {
  const old = statement.catalog.get(oid, 'table');
  let table = old;
  const lacks = <T extends { oid: Oid }>(parts: readonly T[] = [], own: readonly { inheritedFrom?: Oid }[] = []) =>
    parts.filter((part) => !own.some(({ inheritedFrom }) => inheritedFrom === part.oid));
  const numbers = (columns: readonly number[]) => columns.map((number) => numberIn(parent, table, number));
  for (const index of lacks(parent.indexes, table.indexes)) {
    const wanted = indexOutline(copiedIndex(parent, table, index));
    const twin = table.indexes.find((own) => !own.inheritedFrom && indexOutline(own) === wanted);
    table = twin
      ? withMember(table, 'indexes', twin.oid, { inheritedFrom: index.oid })
      : yield* withCopiedIndex(statement, parent, table, index, index.oid);
  }
  for (const check of lacks(parent.checks, table.checks)) {
    const twin = table.checks.find(({ name, expression }) => name === check.name && expression === check.expression);
    const copy = { ...(twin ?? (yield* copiedCheck(statement, parent, table, check))), inheritedFrom: check.oid };
    table = { ...table, checks: byName([...table.checks.filter((own) => own !== twin), copy]) };
  }
  for (const key of lacks(parent.foreignKeys, table.foreignKeys)) {
    const columns = numbers(key.columns);
    const twin = table.foreignKeys.find(
      (own) => own.referenced.index === key.referenced.index && `${own.columns}` === `${columns}`,
    );
    const copy = {
      ...(twin ?? {
        ...key,
        oid: yield* newOid(statement),
        columns,
        deleteSets: key.deleteSets && numbers(key.deleteSets),
      }),
      inheritedFrom: key.oid,
    };
    table = { ...table, foreignKeys: [...table.foreignKeys.filter((own) => own !== twin), copy] };
  }
  for (const trigger of lacks(parent.triggers, table.triggers).filter(({ forEachRow }) => forEachRow)) {
    const dependsOn = copiedDependencies(parent, table, trigger.dependsOn);
    const copy = {
      ...trigger,
      oid: yield* newOid(statement),
      columns: numbers(trigger.columns),
      dependsOn,
      inheritedFrom: trigger.oid,
    };
    table = { ...table, triggers: byName([...(table.triggers ?? []), copy]) };
  }
  if (table !== old) yield* reshapeTable(statement, old, table);
  yield* extendToPartitions(statement, oid);
}

export function* extendToPartitions(statement: Statement, oid: Oid): Task<void> {
  const parent = statement.catalog.get(oid, 'table');
  for (const partition of parent.partitioning ? partitionsOf(statement.catalog, oid) : [])
    yield* extendTo(statement, parent, partition.oid);
}

defineAlterAction('AT_AttachPartition', {
  on: ['table', 'index'],
  run(statement, { object, command, index }) {
    const { name, bound } = must(as(command.def, 'PartitionCmd'));
    if (index === undefined)
      return attachPartition(statement, object, requireTable(statement, must(name)), must(bound));
    const child = findRelation(statement, nameOfRange(must(name)));
    if (child.kind !== 'indexes' || child.object.kind !== 'table' || child.object.partitionOf?.table !== object.oid)
      throw new SqlError(
        SqlState.objectNotInPrerequisiteState,
        `"${name?.relname}" is not an index on a partition of "${object.name}"`,
      );
    const own = must(child.object.indexes.find(({ oid }) => oid === child.id));
    if (
      (own.inheritedFrom ?? index) !== index ||
      child.object.indexes.some((other) => other !== own && other.inheritedFrom === index)
    )
      throw new SqlError(
        SqlState.objectNotInPrerequisiteState,
        `cannot attach index "${own.name}", since it or another is attached already`,
      );
    if (
      indexOutline(own) !==
      indexOutline(copiedIndex(object, child.object, must(object.indexes.find(({ oid }) => oid === index))))
    )
      throw invalid(`cannot attach index "${own.name}", since the index definitions do not match`);
    return replaceObject(statement, withMember(child.object, 'indexes', child.id, { inheritedFrom: index }));
  },
});

function* checkUnreferenced(statement: Statement, partition: Table): Task<void> {
  const nameIn = (table: Table, number: number) => quoteIdentifier(columnAt(table, number).name);
  yield* lockForChange(statement, partition.oid);
  for (const { from, key } of referencesInto(statement.catalog, partition).slice(
    statement.catalog.referencesTo(partition.oid).length,
  )) {
    const matches = key.columns.map(
      (number, i) => `c.${nameIn(from, number)} = p.${nameIn(partition, must(key.referenced.columns[i]))}`,
    );
    const sql = `SELECT FROM ${sqlNameOf(statement, from)} c JOIN ${sqlNameOf(statement, partition)} p ON ${matches.join(' AND ')} LIMIT 1`;
    if ((yield* statement.query(sql, [], [], 'latest')).length === 0) continue;
    const message = `removing partition "${partition.name}" violates foreign key constraint "${key.name}"`;
    throw new SqlError(SqlState.foreignKeyViolation, message, { table: from.name, constraint: key.name });
  }
}

defineAlterAction('AT_DetachPartition', {
  *run(statement, { object: parent, command }) {
    const { name, concurrent } = must(as(command.def, 'PartitionCmd'));
    if (concurrent) refuseInBlock(statement, 'ALTER TABLE ... DETACH CONCURRENTLY');
    let table = requireTable(statement, must(name));
    if (table.partitionOf?.table !== parent.oid)
      throw new SqlError(
        SqlState.undefinedTable,
        `relation "${table.name}" is not a partition of relation "${parent.name}"`,
      );
    yield* checkUnreferenced(statement, table);
    table = {
      ...table,
      partitionOf: undefined,
      triggers: table.triggers?.filter(({ inheritedFrom }) => !inheritedFrom),
    };
    for (const list of PART_LISTS)
      for (const { oid } of membersOf(table, list)) table = withMember(table, list, oid, { inheritedFrom: undefined });
    yield* replaceObject(statement, { ...parent });
    yield* replaceObject(statement, table);
  },
});
