import type { CreateTrigStmt } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { defineFunction } from '../../catalog/functions/function.ts';
import type { Trigger, TriggerEvent } from '../../catalog/schema/definitions.ts';
import { columnAt } from '../../catalog/schema/objects.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { trigger as triggerType } from '../../catalog/types/routine-types.ts';
import { columnsIn } from '../algebra/walk.ts';
import { builtinTriggerNamed } from '../routines/builtin-triggers.ts';
import { type Triggered, triggerDepths } from '../routines/triggers.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, nameOfRange, stringsOf } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { bindCondition } from '../sql/conditions.ts';
import { scopeOverChange } from '../sql/stored-expression.ts';
import { newOid, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { deferrableOf } from './constraints.ts';
import { dropParts } from './drop.ts';
import { storedForm } from './expressions.ts';
import { columnOfRelation, findRelation, refuseBuiltin, wrongKind } from './object-kinds.ts';
import { extendToPartitions } from './partitions.ts';
import { byName } from './parts.ts';
import { findRoutine } from './routine-names.ts';

/** The bits of the parser's `events` and `timing`. */
const EVENT_BITS: Readonly<Record<TriggerEvent, number>> = { insert: 4, delete: 8, update: 16, truncate: 32 };
const TIMINGS: Readonly<Record<number, Trigger['timing']>> = { 0: 'after', 2: 'before', 64: 'instead of' };

type Outline = Pick<Trigger, 'timing' | 'events' | 'forEachRow'>;

const invalid = (message: string) => new SqlError(SqlState.invalidObjectDefinition, message);
const refused = (message: string) => new SqlError(SqlState.featureNotSupported, message);

function checkOutline(relation: Triggered, { timing, events, forEachRow }: Outline, node: CreateTrigStmt): void {
  const wrong = (detail: string) =>
    new SqlError(SqlState.wrongObjectType, `"${relation.name}" is a ${relation.kind}`, { detail });
  const isInstead = timing === 'instead of';
  if (relation.kind === 'table' && isInstead) throw wrong('Tables cannot have INSTEAD OF triggers.');
  if (relation.kind === 'view' && forEachRow && !isInstead)
    throw wrong('Views cannot have row-level BEFORE or AFTER triggers.');
  if (relation.kind === 'view' && events.includes('truncate')) throw wrong('Views cannot have TRUNCATE triggers.');
  if (relation.kind === 'view' && node.transitionRels && !isInstead)
    throw wrong('Triggers on views cannot have transition tables.');
  if (forEachRow && events.includes('truncate')) throw refused('TRUNCATE FOR EACH ROW triggers are not supported');
  if (isInstead && !forEachRow) throw refused('INSTEAD OF triggers must be FOR EACH ROW');
  if (isInstead && (node.whenClause || node.columns))
    throw refused('INSTEAD OF triggers cannot have WHEN conditions or column lists');
}

function transitionTables(
  relation: Triggered,
  { timing, events, forEachRow }: Outline,
  node: CreateTrigStmt,
): Pick<Trigger, 'oldTable' | 'newTable'> {
  const tables: { oldTable?: string; newTable?: string } = {};
  for (const { name, isNew, isTable } of allAs(node.transitionRels, 'TriggerTransition')) {
    const [key, word] = isNew ? (['newTable', 'NEW'] as const) : (['oldTable', 'OLD'] as const);
    if (!isTable) throw refused('ROW variable naming in the REFERENCING clause is not supported');
    if (relation.kind === 'view') throw wrongKind(relation.name, 'table');
    if (forEachRow && (relation.partitioning || relation.partitionOf))
      throw refused('ROW triggers with transition tables are not supported on partitions');
    if (timing !== 'after') throw invalid('transition table name can only be specified for an AFTER trigger');
    if (events.length > 1 || events[0] === 'truncate' || node.columns)
      throw refused('transition tables are only for one event other than TRUNCATE, with no column list');
    if (events[0] === (isNew ? 'delete' : 'insert')) throw invalid(`${word} TABLE cannot be specified for this event`);
    if (tables[key]) throw invalid(`${word} TABLE cannot be specified multiple times`);
    tables[key] = name;
  }
  if (tables.oldTable && tables.oldTable === tables.newTable)
    throw invalid('OLD TABLE name and NEW TABLE name cannot be the same');
  return tables;
}

function conditionOf(
  statement: Statement,
  relation: Triggered,
  { timing, events, forEachRow }: Outline,
  { whenClause }: CreateTrigStmt,
) {
  if (!whenClause) return {};
  const { scope, rows } = scopeOverChange(new Binder(statement), relation);
  const condition = bindCondition(scope, whenClause, 'WHEN');
  const read = columnsIn(condition);
  const [old = [], now = []] = rows.map((row) => [...row.keys()].filter((number) => read.has(must(row[number]).id)));
  if (!forEachRow && read.size > 0) throw invalid("statement trigger's WHEN condition cannot reference column values");
  if (old.length > 0 && events.includes('insert'))
    throw invalid("INSERT trigger's WHEN condition cannot reference OLD values");
  if (now.length > 0 && events.includes('delete'))
    throw invalid("DELETE trigger's WHEN condition cannot reference NEW values");
  if (timing === 'before' && now.some((number) => number === 0 || columnAt(relation, number).generated))
    throw invalid("BEFORE trigger's WHEN condition cannot reference NEW generated or system columns");
  const { text, dependsOn } = storedForm(statement, condition, relation.oid, ...rows);
  return { when: text, dependsOn };
}

function triggerFunction(statement: Statement, { funcname }: CreateTrigStmt): number {
  const builtin = builtinTriggerNamed(stringsOf(funcname));
  if (builtin) return builtin;
  const routine = findRoutine(statement, { objname: funcname }, 'function');
  if (routine.returns !== triggerType.oid) throw invalid(`function ${routine.name} must return type trigger`);
  return routine.oid;
}

defineDdl('CreateTrigStmt', 'CREATE TRIGGER', function* (statement, node) {
  const { object: relation, kind } = findRelation(statement, nameOfRange(must(node.relation)));
  refuseBuiltin(statement, relation);
  if (kind !== 'object' || (relation.kind !== 'view' && (relation.kind !== 'table' || relation.materialized)))
    throw wrongKind(must(node.relation?.relname), 'table or view');
  const events = (Object.keys(EVENT_BITS) as TriggerEvent[]).filter((event) => (node.events ?? 0) & EVENT_BITS[event]);
  const outline = { timing: must(TIMINGS[node.timing ?? 0]), events, forEachRow: node.row === true };
  checkOutline(relation, outline, node);
  const details = { ...transitionTables(relation, outline, node), ...conditionOf(statement, relation, outline, node) };
  const routine = triggerFunction(statement, node);
  const name = must(node.trigname);
  const old = relation.triggers?.find((other) => other.name === name);
  if (old && (!node.replace || old.constraint || old.inheritedFrom))
    throw new SqlError(SqlState.duplicateObject, `trigger "${name}" for relation "${relation.name}" already exists`);
  const columns = stringsOf(node.columns).map((column) => columnOfRelation(relation, column).number);
  if (new Set(columns).size < columns.length)
    throw new SqlError(SqlState.duplicateColumn, 'a column is specified more than once');
  const trigger: Trigger = {
    ...outline,
    ...details,
    oid: yield* newOid(statement),
    name,
    columns,
    routine,
    args: stringsOf(node.args),
    enabled: 'O',
    constraint: node.isconstraint ? { oid: yield* newOid(statement), ...deferrableOf(node) } : undefined,
  };
  if (old) yield* dropParts(statement, [{ object: relation, kind: 'triggers', id: old.oid }], false);
  const current = statement.catalog.find(relation.oid) as Triggered;
  yield* replaceObject(statement, { ...current, triggers: byName([...(current.triggers ?? []), trigger]) });
  if (relation.kind === 'table') yield* extendToPartitions(statement, relation.oid);
});

defineFunction({
  kind: 'function',
  name: 'pg_trigger_depth',
  args: [],
  returns: int4.oid,
  volatility: 'stable',
  needsSession: true,
  implement: () => (statement: Statement) => triggerDepths.get(statement.session) ?? 0,
});
