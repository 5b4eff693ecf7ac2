// What every call of a user's routine has in common, whatever its language.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Body, CallSite } from '../../catalog/functions/function.ts';
import { defineInterpreter } from '../../catalog/functions/routines.ts';
import type { Routine } from '../../catalog/schema/definitions.ts';
import { arrayOf } from '../../catalog/types/array.ts';
import { trigger } from '../../catalog/types/routine-types.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Session } from '../session/session.ts';
import { Statement } from '../session/statement.ts';
import { Activation } from './activation.ts';
import { Fold } from './aggregate.ts';
import { callersIn, callStack } from './callers.ts';
import { runFunction } from './plpgsql/run.ts';
import { argumentSlots, type Signature, signatureOf } from './signature.ts';
import { runSqlRoutine, sqlResultNow } from './sql-routine.ts';

const MAX_DEPTH = 256;

function applySettings(session: Session, settings: Routine['settings']): (() => void) | undefined {
  let restore: (() => void) | undefined;
  for (const name in settings) {
    const value = settings[name] as string;
    const [before, earlier] = [session.settings.find(name) ?? '', restore];
    const lasting = session.state.lasting.find(name);
    session.changeSettings((current) => current.with(name, value), true);
    restore = () => {
      // A SET in the body that is not LOCAL outlives the call.
      if (session.state.lasting.find(name) === lasting)
        session.changeSettings((current) => current.withTrusted(name, before), true);
      earlier?.();
    };
  }
  return restore;
}

/** Runs `body` with the routine's rights and settings. Only a plain procedure may end the transaction. */
export function* inRoutine<T>(caller: Statement, routine: Routine, body: (activation: Activation) => Task<T>): Task<T> {
  const { session } = caller;
  const { inBatch, definer } = session;
  const callers = callersIn(session);
  if (callers.length >= MAX_DEPTH)
    throw new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded', {
      detail: `Routines may nest ${MAX_DEPTH} deep.`,
    });
  const restore = applySettings(session, routine.settings);
  if (routine.securityDefiner) session.definer = routine.owner;
  if (!routine.procedure || routine.securityDefiner || restore) session.inBatch = true;
  const activation = new Activation(caller, routine.volatility === 'volatile');
  callers.push({ statement: caller, callee: activation });
  if (routine.securityDefiner) activation.moveTo(new Statement(session, caller.transaction, caller.snapshot.retain()));
  try {
    return yield* body(activation);
  } catch (error) {
    if (error instanceof SqlError) {
      // A place in the routine's text would point at nothing in the client's.
      error.fields.location = undefined;
      error.fields.context ??= callStack(session).join('\n');
    }
    throw error;
  } finally {
    activation.close();
    callers.pop();
    session.inBatch = inBatch;
    session.definer = definer;
    restore?.();
  }
}

class Call {
  readonly #slots: number[];
  #signature: Signature | undefined;
  #mayBeExpression: boolean;

  constructor(
    private readonly routine: Routine,
    private readonly site: CallSite,
  ) {
    this.#slots = argumentSlots(routine);
    this.#mayBeExpression =
      routine.language === 'sql' && !routine.securityDefiner && Object.keys(routine.settings).length === 0;
  }

  *run(args: Value[]): Task<Value> {
    const { routine } = this;
    const statement = args.pop() as Statement;
    if (routine.returns === trigger.oid)
      throw new SqlError(SqlState.featureNotSupported, 'trigger functions can only be called as triggers');
    if (routine.strict && args.includes(null)) return null;
    // Each call counts its rows afresh, so a recursion of short calls would never give way.
    const pause = statement.session.control.pace();
    if (pause) yield pause;
    this.#signature ??= signatureOf(statement, routine, this.site);
    const signature = this.#signature;
    const values = this.#valuesOf(args);
    const start = (activation: Activation) => {
      activation.types = signature.parameters.slice();
      activation.values = values;
      return activation;
    };
    if (this.#mayBeExpression) {
      const result = sqlResultNow(start(new Activation(statement, false)), routine, signature);
      if (result !== undefined) return result;
      this.#mayBeExpression = false;
    }
    const run = routine.language === 'sql' ? runSqlRoutine : runFunction;
    return yield* inRoutine(statement, routine, (activation) => run(start(activation), routine, signature));
  }

  /** One for each parameter. */
  #valuesOf(args: readonly Value[]): Value[] {
    return this.routine.parameters.map(({ mode }, slot) => {
      const value = mode === 'out' ? null : (args[this.#slots.indexOf(slot)] ?? null);
      return mode === 'variadic' && Array.isArray(value) ? arrayOf(value) : value;
    });
  }
}

defineInterpreter((routine, site) => {
  const call = routine.aggregate ? new Fold(routine, site) : new Call(routine, site);
  return ((...args: Value[]) => call.run(args)) as unknown as Body;
});
