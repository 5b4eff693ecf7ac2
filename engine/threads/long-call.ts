// One call on megabytes would hold the node's thread, and could not be cancelled. So a helper thread makes it.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { builtinFunctions, type ScalarFunction } from '../../catalog/functions/function.ts';
import { FIRST_USER_OID } from '../../catalog/schema/objects.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Call, Expr } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import type { Frame } from '../executor/frame.ts';
import { Mailbox } from './mailbox.ts';
import type { Delivery, FromHelper } from './messages.ts';
import { taskMaker } from './task.ts';

/** The slowest functions take about a tenth of a second on this much text. */
export const LONG_CALL_LENGTH = 400_000;

/** A helper has no catalog and no session. */
export const helperCanCall = (definition: ScalarFunction, { fn, type, args, fields }: Call): boolean =>
  builtinFunctions().has(fn) &&
  (definition.volatility === 'immutable' || definition.readsOnlySettings === true) &&
  !(definition.needsSession || definition.returnsSet || fields) &&
  [type, ...args.map((arg) => arg.type)].every((oid) => oid < FIRST_USER_OID);

/** Gives undefined where there are no helper threads, as on one of them. */
export function compileLongCall(call: Call): (frame: Frame, args: Row) => Task<Value | undefined> {
  const args = call.args.map(({ type }, index): Expr => ({ kind: 'param', index, type }));
  const plan: Plan = {
    kind: 'values',
    columns: [{ kind: 'column', id: 0, type: call.type }],
    rows: [[{ ...call, args }]],
  };
  const taskFor = taskMaker(plan);
  return function* (frame, params) {
    const port = frame.node?.host.threads?.queue({ ...taskFor(frame), params });
    if (!port) return undefined;
    const mailbox = new Mailbox<FromHelper, Delivery>(port);
    try {
      const message = yield* mailbox.receive();
      if (message?.kind === 'rows') return message.rows[0]?.[0] ?? null;
      if (message?.kind === 'error') throw new SqlError(message.code, message.message, message.fields);
      throw new SqlError(SqlState.outOfMemory, 'a function ran out of memory on a very long value');
    } finally {
      mailbox.close();
    }
  };
}
