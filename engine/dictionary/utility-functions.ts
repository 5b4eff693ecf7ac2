import { defineFunction } from '../../catalog/functions/function.ts';
import { float8 } from '../../catalog/types/float.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { regtype } from '../../catalog/types/reg.ts';
import { deferred } from '../../storage/host.ts';
import { statementFn } from '../session/statement.ts';

/** A timer cannot be set for longer. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

statementFn('pg_sleep', [float8], voidType, function* (seconds, { node }) {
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
});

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
