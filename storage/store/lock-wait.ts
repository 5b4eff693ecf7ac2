import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Clock } from '../host.ts';
import type { Task } from '../stream.ts';
import type { RowLock, TableLock } from './lock-modes.ts';
import type { LockName } from './table-locks.ts';
import type { StoreTransaction } from './transaction.ts';
import type { Key } from './tree.ts';

/** What a transaction does about a lock that another has. */
export interface Patience {
  readonly policy: 'block' | 'restart' | 'optimistic';
  /** 0 is no limit. */
  readonly timeoutMs: number;
  /** How long it waits before anyone looks for a deadlock. */
  readonly deadlockMs: number;
}

export const USUAL_PATIENCE: Patience = { policy: 'block', timeoutMs: 0, deadlockMs: 1000 };

export type LockTarget =
  | Readonly<{ name: LockName; mode: TableLock; key?: undefined }>
  | Readonly<{ name: LockName | undefined; mode: RowLock; key: Key; statement: number }>;

/** Ends a wait between two statements that each reached some of the same rows first. This one is to start again. */
export class Crossed extends SqlError {
  constructor() {
    super(SqlState.serializationFailure, 'could not serialize access due to concurrent update');
  }
}

/** For a wait in a queue. Those who are only ahead in it, or whose holds are provisional, can be passed. */
export interface Queueing {
  firmBlockers(): readonly StoreTransaction[];
  pass(): void;
}

/** One request for a lock that is taken, from the first look until it is granted or given up. */
export class LockWait {
  readonly since: number;
  readonly sinceWall: number;
  #wake: ((error?: SqlError) => void) | undefined;

  constructor(
    readonly waiter: StoreTransaction,
    private readonly clock: Clock,
    readonly target: LockTarget,
    /** Those in its way at this moment: its edges in the wait-for graph. */
    readonly blockers: () => readonly StoreTransaction[],
    private readonly queueing?: Queueing,
  ) {
    this.since = clock.monotonicMs();
    this.sinceWall = clock.wallMs();
    waiter.firstWaited ??= this.sinceWall;
  }

  /** With `noWait` it waits only for commits that are under way, and gives false if an open transaction is in the way. */
  *untilFree(noWait = false): Task<boolean> {
    const { waiter } = this;
    const { policy, timeoutMs } = waiter.patience;
    let failure: SqlError | undefined;
    const timeOut = () =>
      this.interrupt(new SqlError(SqlState.lockNotAvailable, 'canceling statement due to lock timeout'));
    const cancelTimeout = timeoutMs > 0 ? this.clock.after(timeoutMs, timeOut) : undefined;
    waiter.waiting = this;
    try {
      for (let blockers = this.blockers(); blockers[0]; blockers = this.blockers()) {
        if ((noWait || policy !== 'block') && blockers.some(({ state }) => state === 'active')) {
          if (noWait) return false;
          throw new SqlError(
            SqlState.serializationFailure,
            'could not serialize access due to a lock that another transaction holds',
            {
              detail: `Under skerry.lock_policy = ${policy}, a transaction does not wait for it.`,
              hint: 'The transaction might succeed if retried.',
            },
          );
        }
        const [blocker] = blockers;
        if (blocker.doubt) throw blocker.doubt;
        yield new Promise<void>((resolve) => {
          this.#wake = (error) => {
            failure ??= error;
            resolve();
          };
          blocker.onRelease(resolve);
        });
        if (failure) throw failure;
      }
      return true;
    } finally {
      cancelTimeout?.();
      if (waiter.waiting === this) waiter.waiting = undefined;
    }
  }

  /** Those of `blockers` that it cannot be let past. */
  get firmBlockers(): readonly StoreTransaction[] {
    return this.queueing?.firmBlockers() ?? this.blockers();
  }

  /** Lets it past all the others. */
  pass(): void {
    this.queueing?.pass();
    this.#wake?.();
  }

  interrupt(error: SqlError): void {
    this.#wake?.(error);
  }
}
