import { defineFunction } from '../../catalog/functions/function.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { interval, spanOf } from '../../catalog/types/interval.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { regtype } from '../../catalog/types/reg.ts';
import { deferred } from '../../storage/host.ts';
import type { Task } from '../../storage/stream.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { clockOf } from './chance-and-clock.ts';

/** A timer cannot be set for longer. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

function* sleep(seconds: number, { node }: Statement): Task<string> {
  const { clock } = node.host;
  const end = clock.monotonicMs() + seconds * 1000;
  while (clock.monotonicMs() < end) {
    const woken = deferred();
    const cancel = clock.after(Math.min(end - clock.monotonicMs(), LONGEST_TIMER_MS), woken.resolve);
    try {
      yield woken.promise;
    } finally {
      cancel();
    }
  }
  return '';
}

statementFn('pg_sleep', [float8], voidType, sleep);
statementFn('pg_sleep_for', [interval], voidType, (span, statement) => sleep(Number(spanOf(span)) / 1e6, statement));
statementFn('pg_sleep_until', [timestamptz], voidType, (end, statement) =>
  sleep((Number(end) - clockOf(statement)) / 1e6, statement),
);

defineFunction({
  kind: 'function',
  name: 'pg_typeof',
  takesUnknown: true,
  args: [any.oid],
  returns: regtype.oid,
  strict: false,
  volatility: 'stable',
  implement:
    ({ args: [type] }) =>
    () =>
      type?.oid ?? null,
});
