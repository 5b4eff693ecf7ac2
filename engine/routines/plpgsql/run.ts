// The PL/pgSQL interpreter.

import { must, SqlError, SqlState, unreachable } from '../../../catalog/errors.ts';
import { inputTypes, isOutput, type Routine } from '../../../catalog/schema/definitions.ts';
import { quoteIdentifier } from '../../../catalog/schema/quote.ts';
import { isRowType, RECORD_OID, type RecordField } from '../../../catalog/types/record.ts';
import type { Row, Value } from '../../../catalog/types/type.ts';
import type { Task, Wait } from '../../../storage/stream.ts';
import type { Typed } from '../../algebra/expression.ts';
import { beginStatement } from '../../session/statement.ts';
import { syntaxError } from '../../sql/ast.ts';
import { isPolymorphic } from '../../sql/polymorphic-types.ts';
import { bindStatement } from '../../sql/statement.ts';
import { StaleCatalog } from '../../transactions/stale-catalog.ts';
import type { Activation } from '../activation.ts';
import { isLongArray } from '../array-edits.ts';
import { callStack } from '../callers.ts';
import { outcomeOf, RoutineQuery } from '../routine-query.ts';
import { resultRow, type Signature } from '../signature.ts';
import { assigned, spread } from '../values.ts';
import { catches } from './conditions.ts';
import { onCursor, openCursor } from './cursors.ts';
import { iterate } from './loops.ts';
import { diagnose, raise } from './messages.ts';
import { programOf } from './parser.ts';
import { extraCheck } from './settings.ts';
import { type Body, type Expression, type Instruction, type Of, type Program, titleOf } from './syntax.ts';
import { BOOL, INTEGER, TEXT, Variables } from './variables.ts';

/** Why a statement did not run on to the next. */
type Jump = { readonly kind: 'exit' | 'continue' | 'return'; readonly label?: string } | undefined;

const DECLARING = 'during statement block local variable initialization';
const RETURN: Jump = { kind: 'return' };

interface Progress {
  turns: number;
  /** What left the loop, if that must go further out. */
  jump: Jump;
}

const mismatch = (message: string) => new SqlError(SqlState.datatypeMismatch, message);

export class Interpreter extends Variables {
  #result: Value = null;
  readonly #set: Value[] = [];
  #rowCount = 0;
  #at: Instruction;
  #declaring = false;
  /** The error that the innermost running handler caught. */
  #handling: SqlError | undefined;

  constructor(
    activation: Activation,
    program: Program,
    private readonly routine: Routine,
    private readonly signature: Signature,
  ) {
    super(activation, program);
    this.#at = program.body;
    activation.place = () => this.#place();
  }

  *run(): Task<Value> {
    const { routine, signature } = this;
    const hasOutputs = routine.parameters.some(isOutput);
    const started = this.#start(this.program.body);
    const jump = started && 'next' in started ? yield* started : started;
    if (routine.returnsSet) return this.#set;
    if (hasOutputs) return this.#outputs();
    if (signature.isVoid) return routine.procedure ? null : '';
    if (jump?.kind === 'return') return this.#result;
    throw new SqlError(SqlState.functionExecutedNoReturnStatement, 'control reached end of function without RETURN');
  }

  /** Where it is now, as lines of an error's context. */
  #place(): string {
    const { routine, env, runningSql } = this;
    const types = inputTypes(routine).map((type) => env.catalog.type(type).displayName);
    const name = routine.oid === 0 ? routine.name : `${quoteIdentifier(routine.name)}(${types})`;
    const own = `PL/pgSQL function ${name} line ${this.#at.line} ${this.#declaring ? DECLARING : `at ${titleOf(this.#at)}`}`;
    return runningSql === undefined ? own : `SQL statement "${runningSql}"\n${own}`;
  }

  #outputs(): Value {
    this.activation.share(this.routine.parameters.keys());
    const row = this.routine.parameters.flatMap((parameter, slot) =>
      isOutput(parameter) ? [this.activation.values[slot] ?? null] : [],
    );
    return row.length === 1 && !this.routine.procedure ? (row[0] ?? null) : row;
  }

  /** Runs statements from `first` on. Most never wait, and a generator for each would cost more than they do. */
  #run(body: Body, first = 0): Jump | Task<Jump> {
    for (let i = first; i < body.length; i++) {
      const outcome = this.#start(body[i] as Instruction);
      if (outcome) return 'next' in outcome && i + 1 < body.length ? this.#resume(outcome, body, i + 1) : outcome;
    }
    return undefined;
  }

  *#resume(task: Task<Jump>, body: Body, next: number): Task<Jump> {
    for (let [pending, i] = [task, next]; ; ) {
      let outcome: Jump | Task<Jump> = yield* pending;
      while (!outcome && i < body.length) outcome = this.#start(body[i++] as Instruction);
      if (!outcome || !('next' in outcome)) return outcome;
      pending = outcome;
    }
  }

  *#all(body: Body): Task<Jump> {
    const outcome = this.#run(body);
    return outcome && 'next' in outcome ? yield* outcome : outcome;
  }

  /** Does a common statement at once if it can, and otherwise gives the task for it. */
  #start(step: Instruction): Jump | Task<Jump> {
    this.#at = step;
    if (step.kind === 'assign' && !step.target.field && isLongArray(this.activation.values[step.target.slot])) {
      const edit = step.value.editFor(this.activation);
      if (edit?.slot === step.target.slot) return edit.run(this.activation) as Task<undefined>;
    }
    if (step.kind === 'assign' || (step.kind === 'return' && step.value)) {
      const value = this.evaluateNow(step.value as Expression);
      if (value === undefined) return this.#step(step);
      if (step.kind === 'assign') return void this.assign(step.target, value, this.lastType);
      this.#result = this.#asResult(value);
      return RETURN;
    }
    if (step.kind === 'if' && !step.isCase) {
      for (let i = 0; i < step.branches.length; i++) {
        const [condition, body] = step.branches[i] as [Expression, Body];
        const holds = this.holdsNow(condition);
        if (holds === undefined) return this.#if({ ...step, branches: step.branches.slice(i) });
        if (holds) return this.#run(body);
      }
      return step.otherwise && this.#run(step.otherwise);
    }
    if (step.kind === 'block' && step.declared.length === 0 && !step.handlers && step.label === undefined)
      return this.#run(step.body);
    return this.#step(step);
  }

  *#step(step: Instruction): Task<Jump> {
    this.#at = step;
    switch (step.kind) {
      case 'block':
        return yield* this.#block(step);
      case 'if':
        return yield* this.#if(step);
      case 'loop':
        return yield* this.#loop(step);
      case 'exit':
      case 'continue':
        return !step.condition || (yield* this.evaluateAs(step.condition, BOOL)) ? step : undefined;
      case 'return':
        if (step.value) this.#result = this.#asResult(yield* this.evaluate(step.value));
        return RETURN;
      case 'return next':
        this.#set.push(step.value ? this.#asResult(yield* this.evaluate(step.value)) : this.#outputs());
        break;
      case 'return query':
        yield* this.#returnQuery(step);
        break;
      case 'assign':
        this.assign(step.target, yield* this.evaluate(step.value), this.lastType);
        break;
      case 'sql':
        yield* this.#sql(step);
        break;
      case 'call':
        yield* this.#call(step);
        break;
      case 'raise':
        yield* raise(this, step, this.#handling);
        break;
      case 'assert':
        if (!this.env.settings.isOn('plpgsql.check_asserts') || (yield* this.evaluateAs(step.condition, BOOL))) break;
        throw new SqlError(
          SqlState.assertFailure,
          (step.message && (yield* this.print(step.message))) ?? 'assertion failed',
        );
      case 'diagnostics':
        diagnose(this, step, this.#rowCount, this.#handling);
        break;
      case 'open':
        yield* openCursor(this, step.opening);
        break;
      case 'fetch':
        yield* this.#fetch(step);
        break;
      case 'close':
        yield* onCursor(this, 'CLOSE', step.cursor);
        break;
      case 'commit':
      case 'rollback':
        yield* this.#endTransaction(step.kind, step.chain);
        break;
      case 'null':
        break;
      default:
        unreachable(step);
    }
    return undefined;
  }

  *#block(block: Of<'block'>): Task<Jump> {
    this.#declaring = true;
    for (const slot of block.declared) {
      const { name, initial, cursor } = must(this.program.variables[slot]);
      this.reset(slot);
      if (initial) this.assign({ slot }, yield* this.evaluate(initial), this.lastType);
      else this.assign({ slot }, cursor ? name : null, must(this.activation.types[slot]));
    }
    this.#declaring = false;
    const jump = yield* block.handlers ? this.#guarded(block) : this.#all(block.body);
    return jump?.kind === 'exit' && jump.label !== undefined && jump.label === block.label ? undefined : jump;
  }

  /** A block with handlers is a savepoint. */
  *#guarded({ body, handlers, errorSlots }: Of<'block'>): Task<Jump> {
    const { session } = this.activation.statement;
    const { transaction, state, inBatch } = session;
    const savepoint = transaction.nextStatement();
    const outer = this.#handling;
    session.inBatch = true;
    try {
      return yield* this.#all(body);
    } catch (error) {
      if (!(error instanceof SqlError) || error instanceof StaleCatalog) throw error;
      const handler = handlers?.find(({ codes }) => codes.some((code) => catches(code, error)));
      if (!handler) throw error;
      transaction.rollBackTo(savepoint);
      session.cursors?.rollBackTo(savepoint);
      session.state = state;
      session.inBatch = inBatch;
      error.fields.context ??= callStack(session).join('\n');
      this.#handling = error;
      this.#declaring = false;
      this.runningSql = undefined;
      for (const [i, slot] of must(errorSlots).entries()) {
        this.activation.types[slot] = TEXT;
        this.activation.values[slot] = i === 0 ? error.code : error.message;
      }
      return yield* this.#all(handler.body);
    } finally {
      session.inBatch = inBatch;
      this.#handling = outer;
    }
  }

  *#if({ subject, branches, otherwise, isCase }: Of<'if'>): Task<Jump> {
    if (subject) {
      this.activation.values[subject[0]] = yield* this.evaluate(subject[1]);
      this.activation.types[subject[0]] = this.lastType;
    }
    for (const [condition, body] of branches)
      if (yield* this.evaluateAs(condition, BOOL)) return yield* this.#all(body);
    if (!otherwise && isCase)
      throw new SqlError(SqlState.caseNotFound, 'case not found', { hint: 'CASE statement is missing ELSE part.' });
    return otherwise && (yield* this.#all(otherwise));
  }

  *#loop(loop: Of<'loop'>): Task<Jump> {
    const progress: Progress = { turns: 0, jump: undefined };
    yield* iterate(this, loop.over, () => this.#turn(loop, progress));
    if (loop.over.kind !== 'while') this.found = progress.turns > 0;
    return progress.jump;
  }

  #turn(loop: Of<'loop'>, progress: Progress): boolean | Task<boolean> {
    const pause = ++progress.turns % 64 === 0 && this.activation.statement.session.control.pace();
    const outcome = pause ? this.#afterPause(pause, loop.body) : this.#run(loop.body);
    return outcome && 'next' in outcome
      ? this.#finishTurn(outcome, loop, progress)
      : this.#goesOn(outcome, loop, progress);
  }

  *#afterPause(pause: Wait, body: Body): Task<Jump> {
    yield pause;
    return yield* this.#all(body);
  }

  *#finishTurn(body: Task<Jump>, loop: Of<'loop'>, progress: Progress): Task<boolean> {
    return this.#goesOn(yield* body, loop, progress);
  }

  #goesOn(jump: Jump, { label }: Of<'loop'>, progress: Progress): boolean {
    if (!jump) return true;
    if (jump.kind !== 'return' && (jump.label ?? label) === label) return jump.kind === 'continue';
    progress.jump = jump;
    return false;
  }

  #matching(values: Row, columns: readonly RecordField[], what: string): Value {
    const { env, signature } = this;
    const { fields = columns } = signature;
    const differs = ({ type }: Typed, i: number) => type !== fields[i]?.type && env.catalog.type(type).category !== 'X';
    if (fields.length !== columns.length || columns.some(differs)) throw mismatch(what);
    return resultRow(env, signature, values, columns);
  }

  /** `value` is that of the expression that was evaluated last. */
  #asResult(value: Value): Value {
    const {
      env,
      lastType,
      signature: { returns, fields },
    } = this;
    if (!fields && returns.type !== RECORD_OID) return assigned(env, value, lastType, returns);
    if (value === null || (lastType.type === returns.type && returns.type !== RECORD_OID)) return value;
    if (!isRowType(env.catalog.type(lastType.type)))
      throw mismatch('cannot return non-composite value from function returning composite type');
    const row = spread(env, value, lastType.type);
    return this.#matching(row.values, row.fields, 'returned record type does not match expected record type');
  }

  *#returnQuery({ source }: Of<'return query'>): Task<void> {
    const { columns, rows } = yield* outcomeOf(yield* this.start(source));
    this.runningSql = undefined;
    const { returns, fields } = this.signature;
    const what = 'structure of query does not match function result type';
    if (!columns) throw syntaxError('the statement of RETURN QUERY gives no rows');
    const isRow = fields !== undefined || returns.type === RECORD_OID;
    if (isRow) this.#matching([], columns, what);
    else if (columns.length !== 1 || columns[0]?.type !== returns.type) throw mismatch(what);
    for (const row of rows)
      this.#set.push(isRow ? resultRow(this.env, this.signature, row, columns) : (row[0] ?? null));
    this.#count(rows.length);
  }

  #count(rows: number): void {
    this.#rowCount = rows;
    this.found = rows > 0;
  }

  *#sql({ source, into, discards }: Of<'sql'>): Task<void> {
    const isStatic = source instanceof RoutineQuery;
    const checksRows = into && !into.strict && extraCheck(this.activation.statement, 'too_many_rows');
    const limit = into && (into.strict || checksRows ? 2 : 1);
    if (isStatic) this.runningSql = source.text;
    const { columns, rows, count } = yield* isStatic
      ? source.run(this.activation, limit)
      : outcomeOf(yield* this.start(source), limit);
    this.runningSql = undefined;
    if (isStatic && source.isQuery) this.#count(count);
    else this.#rowCount = count;
    if (!into) {
      if (columns && isStatic && !discards)
        throw new SqlError(SqlState.syntaxError, 'query has no destination for result data', {
          hint: 'If you want to discard the results of a SELECT, use PERFORM instead.',
        });
      return;
    }
    if (!columns) throw syntaxError('INTO used with a command that cannot return data');
    if (into.strict && rows.length === 0) throw new SqlError(SqlState.noDataFound, 'query returned no rows');
    if (rows.length > 1 && (into.strict || (isStatic && source.isQuery && !('SelectStmt' in source.ast))))
      throw new SqlError(SqlState.tooManyRows, 'query returned more than one row');
    if (checksRows && rows.length > 1) checksRows(SqlState.tooManyRows, 'query returned more than one row');
    this.assignRow(into.targets, rows[0], columns);
  }

  *#call({ query, targets, names }: Of<'call'>): Task<void> {
    const { activation, env } = this;
    const { plan } = bindStatement(query.binder(env, activation.types), query.ast);
    const call = plan.kind === 'functionScan' ? plan.calls[0]?.call : undefined;
    const { routine } = call?.kind === 'call' ? env.catalog.function(call.fn) : { routine: undefined };
    const parameters = routine ? env.catalog.get(routine, 'routine').parameters : [];
    const outputs = parameters.flatMap((parameter, i) => {
      if (!isOutput(parameter)) return [];
      const named = parameter.name ? names.indexOf(parameter.name) : -1;
      const target = targets[named >= 0 ? named : names[i] === undefined ? i : -1];
      if (!target)
        throw syntaxError(
          `procedure parameter "${parameter.name}" is an output parameter but corresponding argument is not writable`,
        );
      this.checkVariable(target.slot);
      return target;
    });
    this.runningSql = query.text;
    const { rows, columns = [] } = yield* query.run(activation);
    this.runningSql = undefined;
    yield* this.#followTransaction();
    for (const [i, target] of outputs.entries()) this.assign(target, rows[0]?.[i] ?? null, must(columns[i]));
  }

  *#fetch({ cursor, direction, count, targets }: Of<'fetch'>): Task<void> {
    const distance = count ? yield* this.evaluateAs(count, INTEGER) : '';
    if (distance === null)
      throw new SqlError(SqlState.nullValueNotAllowed, 'relative or absolute cursor position is null');
    const outcome = yield* onCursor(this, `${targets ? 'FETCH' : 'MOVE'} ${direction} ${distance} FROM`, cursor);
    if (targets) this.assignRow(targets, outcome.rows[0], outcome.columns ?? []);
    this.#count(outcome.count);
  }

  *#endTransaction(kind: 'commit' | 'rollback', chain: boolean): Task<void> {
    const { session } = this.activation.statement;
    if (session.block !== 'implicit' || session.inBatch)
      throw new SqlError(SqlState.invalidTransactionTermination, 'invalid transaction termination');
    if (this.changingLoops > 0)
      throw new SqlError(
        SqlState.objectNotInPrerequisiteState,
        'cannot perform transaction commands inside a cursor loop that is not read-only',
      );
    const { level, readOnly, deferrable } = session.transaction;
    // The client's portal is still running this routine, and must outlive the transaction.
    const { onTransactionEnd } = session;
    session.onTransactionEnd = undefined;
    try {
      if (kind === 'commit') yield* session.commit();
      else session.rollBack();
    } finally {
      session.onTransactionEnd = onTransactionEnd;
    }
    session.startClock();
    if (chain) Object.assign(session.transaction, { level, readOnly, deferrable });
    yield* this.#followTransaction();
  }

  *#followTransaction(): Task<void> {
    const { activation } = this;
    const { session, transaction } = activation.statement;
    if (transaction !== session.transaction) activation.moveTo(yield* beginStatement(session, 'latest'));
  }
}

export function runFunction(activation: Activation, routine: Routine, signature: Signature): Task<Value> {
  const program = programOf(activation.env, routine);
  const { types, values } = activation;
  for (const [slot, { type }] of routine.parameters.entries())
    if (type === RECORD_OID) types[slot] = { type, fields: (values[slot] as { fields: RecordField[] } | null)?.fields };
  types.push(BOOL);
  values.push(false);
  if (isPolymorphic(routine.returns)) {
    types.push(signature.returns);
    values.push(null);
  }
  return new Interpreter(activation, program, routine, signature).run();
}
