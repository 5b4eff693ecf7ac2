// Binding and planning give no turn to the event loop, so no timer can stop them. They read the clock themselves.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Clock } from '../../storage/host.ts';

export type Deadline = Readonly<{ clock: Clock; atMs: number }>;

export const statementTimeout = () =>
  new SqlError(SqlState.queryCanceled, 'canceling statement due to statement timeout');

/** One check in so many reads the clock. */
const CHECK_MASK = 63;

let current: Deadline | undefined;
let checks = 0;

export function checkDeadline(): void {
  if (current && (++checks & CHECK_MASK) === 0 && current.clock.monotonicMs() > current.atMs) throw statementTimeout();
}

/** `work` must not wait. */
export function before<T>(deadline: Deadline | undefined, work: () => T): T {
  const outer = current;
  current = deadline;
  try {
    return work();
  } finally {
    current = outer;
  }
}
