// Decides which triggers fire, and calls their functions.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import {
  ARRAY_OID_OFFSET,
  type Routine,
  type Trigger,
  type TriggerEvent,
  type View,
} from '../../catalog/schema/definitions.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, oid } from '../../catalog/types/integer.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { name, text } from '../../catalog/types/text.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Typed } from '../algebra/expression.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { beginStatement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { bindExpression } from '../sql/expression.ts';
import { parseStored } from '../sql/parse.ts';
import { scopeOverChange } from '../sql/stored-expression.ts';
import { BUILTIN_TRIGGERS } from './builtin-triggers.ts';
import { inRoutine } from './invoke.ts';
import { programOf } from './plpgsql/parser.ts';
import { Interpreter } from './plpgsql/run.ts';
import { type Program, TRIGGER_VARIABLES } from './plpgsql/syntax.ts';
import type { Signature } from './signature.ts';
import { mayUseTables } from './table-use.ts';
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

const isReplica = ({ settings }: Statement): boolean => settings.changed.session_replication_role === 'replica';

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

/** Whether a trigger could tell which other rows have been written so far. */
export function seesTables(statement: Statement, { routine, dependsOn = [] }: Trigger): boolean {
  const { catalog } = statement;
  if (BUILTIN_TRIGGERS.has(routine)) return false;
  return (
    mayUseTables(statement, catalog.get(routine, 'routine')) ||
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
    evaluate = compileExpressions(statement.catalog, rows.flat(), [bindExpression(scope, parseStored(trigger.when))]);
    known.set(trigger, evaluate);
  }
  const none: Row = Array(relation.columns.length + 1).fill(null);
  return (yield* evaluate(Frame.of(statement, []), [(old ?? none).concat(now ?? none)]))[0]?.[0] === true;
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

/** All of a trigger's call that is the same for each row. */
interface Setup {
  readonly routine: Routine;
  readonly program: Program;
  readonly signature: Signature;
  /** FOUND, then `TRIGGER_VARIABLES`, then the transition tables. */
  readonly types: readonly Typed[];
  readonly values: readonly Value[];
}

const slotOf = (variable: (typeof TRIGGER_VARIABLES)[number]): number => 1 + TRIGGER_VARIABLES.indexOf(variable);
const OPERATIONS = { insert: 'INSERT', update: 'UPDATE', delete: 'DELETE', truncate: 'TRUNCATE' };
const setups = (_: Catalog) => new WeakMap<Trigger, Setup>();

function setupOf(statement: Statement, relation: Triggered, trigger: Trigger): Setup {
  const { catalog } = statement;
  const known = catalog.derive(setups).get(trigger);
  if (known) return known;
  const { args, oldTable, newTable, timing, forEachRow } = trigger;
  const routine = catalog.get(trigger.routine, 'routine');
  const tables = [oldTable ?? [], newTable ?? []].flat();
  const given: [number, Value][] = [
    [bool.oid, false],
    [relation.oid, null],
    [relation.oid, null],
    [name.oid, trigger.name],
    [text.oid, timing.toUpperCase()],
    [text.oid, forEachRow ? 'ROW' : 'STATEMENT'],
    [text.oid, null],
    [oid.oid, relation.oid],
    [name.oid, relation.name],
    [name.oid, relation.name],
    [name.oid, must(catalog.find(relation.parent)).name],
    [int4.oid, args.length],
    [arrayType(text).oid, args.length > 0 ? { dims: [args.length], lower: [0], items: args } : null],
  ];
  // Only a row trigger that runs first has a result that matters.
  const returns = { type: forEachRow && timing !== 'after' ? relation.oid : RECORD_OID };
  const setup = {
    routine,
    program: programOf(statement, routine, tables),
    signature: { parameters: [], returns, fields: fieldsOfType(statement, returns), isVoid: false },
    types: [...given.map(([type]) => ({ type })), ...tables.map(() => ({ type: relation.oid + ARRAY_OID_OFFSET }))],
    values: given.map(([, value]) => value),
  };
  catalog.derive(setups).set(trigger, setup);
  return setup;
}

const asTable = (rows: readonly Row[] = []): Value => arrayOf(rows.map((row) => row.slice(1)));

/** Gives the row that the function returned, without its id, or null. */
export function* fire(
  statement: Statement,
  relation: Triggered,
  trigger: Trigger,
  { event, old, now, transition }: Firing,
): Task<Row | null> {
  const { session } = statement;
  const builtin = BUILTIN_TRIGGERS.get(trigger.routine);
  if (builtin) return builtin.run(statement, relation, trigger, { event, old, now })?.slice(1) ?? null;
  const { routine, program, signature, types, values: fixed } = setupOf(statement, relation, trigger);
  const values = fixed.slice();
  values[slotOf('new')] = now?.slice(1) ?? null;
  values[slotOf('old')] = old?.slice(1) ?? null;
  values[slotOf('tg_op')] = OPERATIONS[event];
  if (trigger.oldTable) values.push(asTable(transition?.old));
  if (trigger.newTable) values.push(asTable(transition?.now));
  const depth = triggerDepths.get(session) ?? 0;
  triggerDepths.set(session, depth + 1);
  try {
    const result = yield* inRoutine(statement, routine, (activation) => {
      activation.types = types.slice();
      activation.values = values;
      return new Interpreter(activation, program, routine, signature).run();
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
