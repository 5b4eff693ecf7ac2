// Decides which triggers fire, and calls their functions.
import { isDeepStrictEqual } from 'node:util';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { ARRAY_OID_OFFSET, type Trigger, type TriggerEvent, type View } from '../../catalog/schema/definitions.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, oid } from '../../catalog/types/integer.ts';
import { RECORD_OID, type RecordField } from '../../catalog/types/record.ts';
import { name, text } from '../../catalog/types/text.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { compileExpressions, type Evaluator } from '../executor/compile.ts';
import { Frame } from '../executor/frame.ts';
import { beginStatement } from '../session/execute.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { bindExpression } from '../sql/expression.ts';
import { parseExpression, scopeOverChange } from '../sql/stored-expression.ts';
import { inRoutine } from './invoke.ts';
import { programOf } from './plpgsql/parser.ts';
import { Interpreter } from './plpgsql/run.ts';
import { fieldsOfType } from './values.ts';

export type Triggered = Table | View;

/** One event, as a trigger sees it. Rows are whole stored rows. */
export interface Firing {
  readonly event: TriggerEvent;
  readonly old?: Row;
  readonly now?: Row;
  readonly transition?: Transition;
}

/** All the rows that one statement changed in one way, for transition tables. */
export interface Transition {
  readonly old: Row[];
  readonly now: Row[];
}

export const isReplica = ({ settings }: Statement): boolean => settings.changed.session_replication_role === 'replica';

/** `sets` are the columns that an UPDATE assigns. */
export function triggersFor(
  statement: Statement,
  relation: Triggered,
  timing: Trigger['timing'],
  event: TriggerEvent,
  forEachRow: boolean,
  sets: readonly number[] = [],
): Trigger[] {
  const mode = isReplica(statement) ? 'R' : 'O';
  return (relation.triggers ?? []).filter(
    (trigger) =>
      trigger.timing === timing &&
      trigger.forEachRow === forEachRow &&
      trigger.events.includes(event) &&
      (trigger.enabled === mode || trigger.enabled === 'A') &&
      (event !== 'update' || trigger.columns.length === 0 || trigger.columns.some((number) => sets.includes(number))),
  );
}

const routineNames = (catalog: Catalog) => new Set(catalog.all('routine').map(({ name }) => name));

/** Whether a trigger could tell which other rows have been written so far. */
export function seesTables(statement: Statement, { routine, dependsOn = [] }: Trigger): boolean {
  const { catalog } = statement;
  if (routine === SUPPRESS_REDUNDANT_UPDATES) return false;
  const { usesTables, calls } = programOf(statement, catalog.get(routine, 'routine'));
  const names = catalog.derive(routineNames);
  return (
    usesTables ||
    [...calls].some((name) => names.has(name)) ||
    dependsOn.some(({ oid }) => catalog.find(oid)?.kind === 'routine')
  );
}

const conditions = (_: Catalog) => new WeakMap<Trigger, Evaluator>();

export function* applies(
  statement: Statement,
  relation: Triggered,
  trigger: Trigger,
  { old, now }: Firing,
): Task<boolean> {
  if (trigger.when === undefined) return true;
  const known = statement.catalog.derive(conditions);
  let evaluate = known.get(trigger);
  if (!evaluate) {
    const { scope, rows } = scopeOverChange(new Binder(statement), relation);
    evaluate = compileExpressions(statement.catalog, rows.flat(), [
      bindExpression(scope, parseExpression(trigger.when)),
    ]);
    known.set(trigger, evaluate);
  }
  const none: Row = Array(relation.columns.length + 1).fill(null);
  return (yield* evaluate(Frame.of(statement, []), [(old ?? none).concat(now ?? none)]))[0]?.[0] === true;
}

/** The OID of the one built-in trigger function. */
export const SUPPRESS_REDUNDANT_UPDATES = 1291;

function unlessRedundant({ timing }: Trigger, { old, now }: Firing): Row | null {
  if (timing !== 'before' || !old || !now)
    throw new SqlError(
      SqlState.triggerProtocolViolated,
      'suppress_redundant_updates_trigger: must be called before each row is updated',
    );
  return isDeepStrictEqual(old, now) ? null : now.slice(1);
}

defineSetting({
  name: 'session_replication_role',
  initial: 'origin',
  description: 'Which triggers fire. With replica, foreign keys are not checked.',
  kind: 'enum',
  choices: ['origin', 'replica', 'local'],
  planNeutral: true,
  superuserOnly: true,
});

export const triggerDepths = new WeakMap<Session, number>();

const knownFields = new WeakMap<Triggered, readonly RecordField[] | undefined>();

function rowFields(statement: Statement, relation: Triggered): readonly RecordField[] | undefined {
  if (!knownFields.has(relation)) knownFields.set(relation, fieldsOfType(statement, { type: relation.oid }));
  return knownFields.get(relation);
}

/** Gives the row that the function returned, without its id, or null. */
export function* fire(
  statement: Statement,
  relation: Triggered,
  trigger: Trigger,
  { event, old, now, transition }: Firing,
): Task<Row | null> {
  const { catalog, session } = statement;
  if (trigger.routine === SUPPRESS_REDUNDANT_UPDATES) return unlessRedundant(trigger, { event, old, now });
  const routine = catalog.get(trigger.routine, 'routine');
  const tables = [
    [trigger.oldTable, transition?.old],
    [trigger.newTable, transition?.now],
  ].filter(([name]) => name) as [string, Row[] | undefined][];
  const program = programOf(
    statement,
    routine,
    tables.map(([name]) => name),
  );
  const returns = { type: relation.oid };
  const { args } = trigger;
  // In the order of `TRIGGER_VARIABLES`, after FOUND.
  const given: [number, Value][] = [
    [bool.oid, false],
    [relation.oid, now?.slice(1) ?? null],
    [relation.oid, old?.slice(1) ?? null],
    [name.oid, trigger.name],
    [text.oid, trigger.timing.toUpperCase()],
    [text.oid, trigger.forEachRow ? 'ROW' : 'STATEMENT'],
    [text.oid, event.toUpperCase()],
    [oid.oid, relation.oid],
    [name.oid, relation.name],
    [name.oid, relation.name],
    [name.oid, must(catalog.find(relation.parent)).name],
    [int4.oid, args.length],
    [arrayType(text).oid, args.length > 0 ? { dims: [args.length], lower: [0], items: args } : null],
    ...tables.map(([, rows = []]): [number, Value] => [
      relation.oid + ARRAY_OID_OFFSET,
      arrayOf(rows.map((row) => row.slice(1))),
    ]),
  ];
  const depth = triggerDepths.get(session) ?? 0;
  triggerDepths.set(session, depth + 1);
  try {
    const result = yield* inRoutine(statement, routine, (activation) => {
      for (const [type, value] of given) {
        activation.types.push({ type });
        activation.values.push(value);
      }
      // Only a row trigger that runs first has a result that matters.
      const isUsed = trigger.forEachRow && trigger.timing !== 'after';
      const signature = isUsed
        ? { returns, fields: rowFields(statement, relation) }
        : { returns: { type: RECORD_OID } };
      return new Interpreter(activation, program, routine, { ...signature, parameters: [], isVoid: false }).run();
    });
    if (result !== null && !trigger.forEachRow && trigger.timing === 'before')
      throw new SqlError(SqlState.triggerProtocolViolated, 'BEFORE STATEMENT trigger cannot return a value');
    return result as Row | null;
  } finally {
    triggerDepths.set(session, depth);
  }
}

/** An AFTER trigger runs under a statement of its own, which sees all that the one that fired it wrote. */
export function* fireAfter({ session }: Statement, relation: Triggered, trigger: Trigger, firing: Firing): Task<void> {
  const statement = yield* beginStatement(session);
  try {
    if (statement.catalog.find(relation.oid)) yield* fire(statement, relation, trigger, firing);
  } finally {
    statement.close();
  }
}

export function* fireStatementTriggers(
  statement: Statement,
  relation: Triggered,
  timing: 'before' | 'after',
  event: TriggerEvent,
  sets?: readonly number[],
  transition?: Transition,
): Task<void> {
  for (const trigger of triggersFor(statement, relation, timing, event, false, sets)) {
    const firing = { event, transition };
    if (yield* applies(statement, relation, trigger, firing))
      yield* (timing === 'before' ? fire : fireAfter)(statement, relation, trigger, firing);
  }
}

/** Passes a row through triggers that may change it in place. False if one of them drops it. */
export function* fireBefore(
  statement: Statement,
  relation: Triggered,
  triggers: readonly Trigger[],
  firing: Firing,
): Task<boolean> {
  for (const trigger of triggers) {
    if (trigger.when !== undefined && !(yield* applies(statement, relation, trigger, firing))) continue;
    const result = yield* fire(statement, relation, trigger, firing);
    if (result === null) return false;
    const now = firing.now as Value[] | undefined;
    for (let number = 1; now && number < now.length; number++) now[number] = result[number - 1] ?? null;
  }
  return true;
}
