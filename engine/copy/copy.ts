import type { CopyStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Column, findColumn, liveColumns, type Relation } from '../../catalog/schema/objects.ts';
import { isUnderPolicies } from '../../catalog/schema/policies.ts';
import { inBatches, type Task } from '../../storage/stream.ts';
import { defineCommand } from '../commands/command.ts';
import { QueryPlan } from '../session/query-plan.ts';
import { runPlan } from '../session/run-plan.ts';
import type { Statement } from '../session/statement.ts';
import { checkWritable } from '../session/statement.ts';
import { type Ast, as, nameOfRange, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { requireRelation } from '../sql/ranges.ts';
import { bindStatement, isQuery } from '../sql/statement.ts';
import { type CopyClient, CopyFile, type CopySink, type CopySource } from './channel.ts';
import { Load } from './copy-from.ts';
import { copyTo, rowWriter } from './copy-to.ts';
import { copyOptions } from './options.ts';

function copiedColumns(relation: Relation, { attlist }: CopyStmt): Column[] {
  if (!attlist) return liveColumns<Column>(relation).filter(({ generated }) => generated === undefined);
  return stringsOf(attlist).map((name, i, names) => {
    const column = findColumn(relation, name);
    if (!column)
      throw new SqlError(SqlState.undefinedColumn, `column "${name}" of relation "${relation.name}" does not exist`);
    if (column.generated !== undefined) {
      throw new SqlError(SqlState.invalidColumnReference, `column "${name}" is a generated column`, {
        detail: 'Generated columns cannot be used in COPY.',
      });
    }
    if (names.indexOf(name) < i)
      throw new SqlError(SqlState.duplicateColumn, `column "${name}" specified more than once`);
    return column;
  });
}

function clientOf({ session }: Statement): CopyClient {
  if (!session.client) throw unsupported('COPY to or from the client in this session');
  return session.client.copy;
}

const wrongKind = (message: string, hint?: string) => new SqlError(SqlState.wrongObjectType, message, { hint });

function checkTarget(relation: Relation): void {
  if (relation.kind === 'table' && relation.materialized)
    throw wrongKind(`cannot copy to materialized view "${relation.name}"`);
  if (relation.kind !== 'view') return;
  if (relation.triggers?.some(({ timing, events }) => timing === 'instead of' && events.includes('insert'))) return;
  throw wrongKind(
    `cannot copy to view "${relation.name}"`,
    'To enable copying to a view, provide an INSTEAD OF INSERT trigger.',
  );
}

/** FREEZE changes nothing here, but is refused where PostgreSQL refuses it. */
function checkFreeze({ session, snapshot }: Statement, relation: Relation): void {
  const committed = snapshot.catalog.find(relation.oid);
  const since = session.savepoints.at(-1)?.statement ?? 0;
  const isNew =
    relation.kind === 'table' && (committed?.kind !== 'table' || committed.placement.rows !== relation.placement.rows);
  if (isNew && session.transaction.changedSince(relation.oid, since)) return;
  throw new SqlError(
    SqlState.objectNotInPrerequisiteState,
    'cannot perform COPY FREEZE because the table was not created or truncated in the current subtransaction',
  );
}

function* copyIn(statement: Statement, node: CopyStmt, relation: Relation): Task<number> {
  const columns = copiedColumns(relation, node);
  const options = copyOptions(statement, node);
  checkTarget(relation);
  if (isUnderPolicies(statement, relation))
    throw new SqlError(SqlState.featureNotSupported, 'COPY FROM not supported with row-level security', {
      hint: 'Use INSERT statements instead.',
    });
  const load = new Load(statement, relation, columns, node, options);
  checkWritable(statement, 'COPY FROM');
  if (options.freeze) checkFreeze(statement, relation);
  yield* load.lockTable();
  const source: CopySource =
    node.filename === undefined
      ? clientOf(statement).copyIn(options.format === 'binary', columns.length)
      : yield* CopyFile.open(node.filename, 'r');
  try {
    return yield* load.run(source);
  } finally {
    source.close?.();
  }
}

function selectFrom(relation: Relation, node: CopyStmt): Ast {
  if (relation.kind === 'view' || (relation.kind === 'table' && (relation.materialized || relation.partitioning))) {
    const kind = relation.kind === 'view' ? 'view' : relation.materialized ? 'materialized view' : 'partitioned table';
    throw wrongKind(`cannot copy from ${kind} "${relation.name}"`, 'Try the COPY (SELECT ...) TO variant.');
  }
  const targetList = copiedColumns(relation, node).map(({ name }) => ({
    ResTarget: { val: { ColumnRef: { fields: [{ String: { sval: name } }] } } },
  }));
  return { SelectStmt: { targetList, fromClause: [{ RangeVar: must(node.relation) }], op: 'SETOP_NONE' } };
}

function* copyOut(statement: Statement, node: CopyStmt, relation: Relation | undefined): Task<number> {
  const options = copyOptions(statement, node);
  const query = relation ? selectFrom(relation, node) : must(node.query);
  if (as(query, 'SelectStmt')?.intoClause || !isQuery(query)) throw unsupported('COPY of this statement');
  const plan = new QueryPlan(statement, statement.node, bindStatement(new Binder(statement), query));
  if (!plan.columns) throw new SqlError(SqlState.featureNotSupported, 'COPY query must have a RETURNING clause');
  const writer = rowWriter(
    statement,
    plan.columns,
    options,
    relation?.columns.map(({ name }) => name),
  );
  const { rows = inBatches([]) } = yield* runPlan(statement, plan, []);
  const sink: CopySink =
    node.filename === undefined
      ? clientOf(statement).copyOut(options.format === 'binary', plan.columns.length)
      : yield* CopyFile.open(node.filename, 'w');
  try {
    return yield* copyTo(rows, writer, sink);
  } finally {
    sink.close?.();
  }
}

defineCommand('CopyStmt', {
  *run(statement, node) {
    if (node.filename !== undefined && !statement.catalog.get(statement.user, 'role').superuser) {
      throw new SqlError(SqlState.insufficientPrivilege, 'must be superuser to COPY to or from a file', {
        hint: "Anyone can COPY to stdout or from stdin. psql's \\copy command also works for anyone.",
      });
    }
    if (node.is_program) throw unsupported('COPY with PROGRAM');
    const relation = node.relation && requireRelation(statement, nameOfRange(node.relation));
    const count = yield* node.is_from ? copyIn(statement, node, must(relation)) : copyOut(statement, node, relation);
    return { tag: `COPY ${count}` };
  },
});
