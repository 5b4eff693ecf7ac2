// CREATE TABLE AS, SELECT INTO and materialized views.

import type { ExecuteStmt, IntoClause } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import { type Column, isPlainIndex, type Table } from '../../catalog/schema/objects.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Stream, Task } from '../../storage/stream.ts';
import { dictionaryRows } from '../executor/dictionary-scan.ts';
import { Frame } from '../executor/frame.ts';
import type { Executable } from '../session/prepared.ts';
import { Progress } from '../session/progress.ts';
import { QueryPlan } from '../session/query-plan.ts';
import type { Result } from '../session/result.ts';
import { checkWritable, Statement } from '../session/statement.ts';
import { type Ast, as, nameOfRange, someNode, stringsOf, syntaxError } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { bindStatement, intoOf } from '../sql/statement.ts';
import type { BoundQuery } from '../sql/targets.ts';
import { TableWriter } from '../tables/table-writer.ts';
import { declareReads } from '../transactions/serializable.ts';
import { bindStoredQuery, storeQuery } from '../views/stored-query.ts';
import { checkColumns } from './columns.ts';
import { defineCommand, defineDdl } from './command.ts';
import { findRelation } from './object-kinds.ts';
import { resolveExecute } from './prepare.ts';
import { wordedForExistingRows } from './reshape.ts';
import { newTable, storeNewTable } from './tables.ts';
import { emptyTable } from './truncate.ts';

/** The columns of a relation that holds a query's rows. */
export function columnsFor(query: BoundQuery, names: readonly string[]): Column[] {
  if (names.length > query.columns.length) throw syntaxError('too many column names were specified');
  return query.columns.map(({ name, column: { type, typmod = -1 } }, i) => ({
    number: i + 1,
    name: names[i] ?? name,
    type,
    typmod,
    notNull: false,
  }));
}

function* fill(statement: Statement, table: Table, rows: Stream): Task<number> {
  const writer = new TableWriter(statement, table);
  const progress = new Progress(statement, `loading ${table.name}`);
  for (const item of rows) {
    if (item instanceof Promise) yield item;
    else {
      yield* writer.insert(item.map((row) => [null, ...row]));
      progress.advance(item.length);
    }
  }
  return progress.done;
}

function checkIsSelect({ session }: Statement, { name = '' }: ExecuteStmt): void {
  const { ast, isQuery } = session.statements.require(name).prepared;
  if (!isQuery || !as(ast, 'SelectStmt'))
    throw new SqlError(SqlState.wrongObjectType, 'prepared statement is not a SELECT');
}

interface Creation {
  readonly tag: string;
  readonly query: Ast;
  readonly into: IntoClause;
  readonly if_not_exists?: boolean;
}

function* createFrom(
  statement: Statement,
  executable: Executable,
  given: Row,
  { tag, query, into, if_not_exists }: Creation,
): Task<Result> {
  checkWritable(statement, tag);
  const isView = tag.endsWith('VIEW');
  if (isView && someNode(query, 'ParamRef'))
    throw new SqlError(SqlState.featureNotSupported, 'materialized views may not be defined using bound parameters');
  const stored = isView ? storeQuery(statement, query, 'materialized views') : undefined;
  if (into.rel?.relpersistence === 'u' && stored) throw unsupported('an unlogged materialized view');
  if (stored?.dependsOn.some(({ oid }) => isTemporary(statement.catalog, statement.catalog.find(oid))))
    throw new SqlError(SqlState.featureNotSupported, 'materialized views must not use temporary tables or views');
  const empty = yield* newTable(statement, must(into.rel), {
    if_not_exists,
    oncommit: into.onCommit,
    options: into.options,
    tablespacename: into.tableSpaceName,
    accessMethod: into.accessMethod,
  });
  if (!empty) return { tag };
  if ('ExecuteStmt' in query) checkIsSelect(statement, query.ExecuteStmt);
  // Planning computes constants, and could fail for a query that is not to run.
  const unplanned = into.skipData && (isView || given.length === 0) && !('ExecuteStmt' in query);
  const [plan, params = []] = unplanned
    ? []
    : 'ExecuteStmt' in query && !executable.isPlanned
      ? yield* resolveExecute(statement, query.ExecuteStmt)
      : executable.resolve(statement, given);
  const bound = plan?.bound ?? stored?.bound ?? bindStatement(new Binder(statement), query);
  const shape = {
    ...empty,
    columns: columnsFor(bound, stringsOf(into.colNames)),
    materialized: stored && { query: stored.query, populated: !into.skipData },
    dependsOn: stored?.dependsOn,
  };
  checkColumns(statement, shape);
  // The query must not find the new table in the catalog.
  for (const read of plan?.relations.map((oid) => statement.catalog.find(oid)) ?? [])
    if (read?.kind === 'systemTable') yield* dictionaryRows(statement, read);
  const table = yield* storeNewTable(statement, shape);
  if (plan && statement.transaction.level === 'serializable') yield* declareReads(statement, plan.relations);
  const count =
    into.skipData || !plan ? undefined : yield* fill(statement, table, plan.run(Frame.of(statement, params)));
  yield* statement.finish();
  return { tag: count === undefined && !('ExecuteStmt' in query) ? tag : `SELECT ${count ?? 0}` };
}

defineCommand('CreateTableAsStmt', {
  run(statement, { query, into, objtype, if_not_exists }, params, executable) {
    const tag = objtype === 'OBJECT_MATVIEW' ? 'CREATE MATERIALIZED VIEW' : 'CREATE TABLE AS';
    return createFrom(statement, executable, params, { tag, query: must(query), into: must(into), if_not_exists });
  },
});

defineCommand('SelectStmt', {
  run: (statement, node, params, executable) =>
    createFrom(statement, executable, params, {
      tag: 'SELECT INTO',
      query: { SelectStmt: node },
      into: must(intoOf(node)),
    }),
});

defineDdl('RefreshMatViewStmt', 'REFRESH MATERIALIZED VIEW', function* (statement, { relation, concurrent, skipData }) {
  const { object: view } = findRelation(statement, nameOfRange(must(relation)));
  if (view.kind !== 'table' || !view.materialized)
    throw new SqlError(SqlState.featureNotSupported, `"${view.name}" is not a materialized view`);
  const { query, populated } = view.materialized;
  if (concurrent && !populated) throw unsupported('CONCURRENTLY on a materialized view that is not populated');
  if (concurrent && skipData) throw syntaxError('CONCURRENTLY and WITH NO DATA options cannot be used together');
  if (concurrent && !view.indexes.some((index) => index.unique && isPlainIndex(index))) {
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `cannot refresh materialized view "${view.name}" concurrently`,
      {
        hint: 'Create a unique index with no WHERE clause on one or more columns of the materialized view.',
      },
    );
  }
  const table = yield* emptyTable(statement, { ...view, materialized: { query, populated: !skipData } });
  if (skipData) return;
  // Its query, and any routine that it calls, runs with its owner's rights.
  const { session } = statement;
  const { definer } = session;
  session.definer = view.owner;
  const owner = new Statement(session, statement.transaction, statement.snapshot.retain());
  try {
    const plan = new QueryPlan(owner, owner.node, bindStoredQuery(new Binder(owner), query));
    if (owner.transaction.level === 'serializable') yield* declareReads(owner, plan.relations);
    yield* wordedForExistingRows(table, fill(owner, table, plan.run(Frame.of(owner, []))));
  } finally {
    owner.close();
    session.definer = definer;
  }
});
