// Advisory locks are table locks of the system store, named by their keys. Those that a session holds for itself
// belong to a transaction of their own, which writes nothing and lasts as long as the locks.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import type { Datum, SqlType } from '../../catalog/types/type.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import type { TransactionId } from '../../storage/store/tree.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { defineDiscard } from '../session/discard.ts';
import type { Session } from '../session/session.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { Transaction } from './transaction.ts';
import { isActive } from './two-phase.ts';

const CHECK_MS = 500;

const unlock = defineProcedure('store.unlock', (node, [id, name, mode]: [TransactionId, string, TableLock]) => {
  const store = node.store(SYSTEM_STORE);
  const owner = store.transactions.get(id);
  if (owner) store.tableLocks.release(owner, name, mode);
});

class SessionLocks {
  static readonly #all = new WeakMap<Session, SessionLocks>();
  /** How many times each lock has been taken, by mode and name. */
  readonly #counts = new Map<string, number>();
  #holder: Transaction | undefined;

  private constructor(private readonly session: Session) {
    session.whenClosed(() => void this.releaseAll());
  }

  static of(session: Session): SessionLocks {
    const locks = SessionLocks.#all.get(session) ?? new SessionLocks(session);
    SessionLocks.#all.set(session, locks);
    return locks;
  }

  *acquire(name: string, mode: TableLock, noWait: boolean): Task<boolean> {
    const count = this.#counts.get(`${mode} ${name}`) ?? 0;
    if (count === 0) {
      const holder = this.#holder ?? new Transaction(this.session.node, 0, this.session);
      const number = holder.nextStatement();
      let granted = false;
      try {
        granted = yield* holder.lock(SYSTEM_STORE, number, { table: name, mode, asOf: 0, noWait });
      } finally {
        // A request that was cancelled is still in the queue.
        if (!granted) holder.rollBackTo(this.#holder ? number : 0);
      }
      if (!granted) return false;
      if (!this.#holder) this.#watch(holder);
      this.#holder = holder;
    }
    this.#counts.set(`${mode} ${name}`, count + 1);
    return true;
  }

  *release(name: string, mode: TableLock): Task<boolean> {
    const count = this.#counts.get(`${mode} ${name}`);
    if (!count || !this.#holder) return false;
    if (count > 1) this.#counts.set(`${mode} ${name}`, count - 1);
    else if (this.#counts.size === 1) yield* wait(this.releaseAll());
    else {
      this.#counts.delete(`${mode} ${name}`);
      yield* wait(this.session.node.callStore(SYSTEM_STORE, unlock, [this.#holder.id, name, mode]));
    }
    return true;
  }

  releaseAll(): Promise<unknown> | undefined {
    const holder = this.#holder;
    this.#holder = undefined;
    this.#counts.clear();
    holder?.abort();
    return holder?.undoing;
  }

  /** The locks end with the system store's primary. A session must not go on as if it still had them. */
  #watch(holder: Transaction): void {
    const { node } = this.session;
    node.host.clock.after(CHECK_MS, async () => {
      if (this.#holder !== holder || node.stopped) return;
      const ask = async () => node.callStore(SYSTEM_STORE, isActive, { store: SYSTEM_STORE, id: holder.id });
      if (await ask().catch(() => false)) return this.#watch(holder);
      if (this.#holder !== holder) return;
      void this.releaseAll();
      const message = 'terminating connection because its advisory locks were lost with the node that kept them';
      this.session.client?.end(new SqlError(SqlState.crashShutdown, message));
    });
  }
}

/** As pg_locks shows it: the database, the two halves of the key, and whether those were given as one number or two. */
function lockName(database: number, [first, second]: Datum[]): string {
  const key = BigInt.asUintN(64, BigInt(first as number));
  const halves =
    second === undefined ? [key >> 32n, key & 0xffffffffn, 1] : [key & 0xffffffffn, (second as number) >>> 0, 2];
  return [database, ...halves].join(' ');
}

type Action = (statement: Statement, name: string, mode: TableLock) => Task<boolean>;

function defineLockFunction(name: string, returns: SqlType, action: Action): void {
  for (const [suffix, mode] of [
    ['', TableLock.exclusive],
    ['_shared', TableLock.share],
  ] as const) {
    for (const args of [[int8], [int4, int4]] as SqlType[][]) {
      statementFn(name + suffix, args, returns, function* (...given: unknown[]) {
        const statement = given.pop() as Statement;
        const outcome = yield* action(statement, lockName(statement.database, given as Datum[]), mode);
        return returns === bool ? outcome : '';
      });
    }
  }
}

for (const noWait of [false, true]) {
  const [prefix, returns] = noWait ? ['pg_try', bool] : ['pg', voidType];
  defineLockFunction(`${prefix}_advisory_lock`, returns, ({ session }, name, mode) =>
    SessionLocks.of(session).acquire(name, mode, noWait),
  );
  defineLockFunction(`${prefix}_advisory_xact_lock`, returns, ({ transaction, number }, name, mode) =>
    transaction.lock(SYSTEM_STORE, number, { table: name, mode, asOf: 0, noWait }),
  );
}

defineLockFunction('pg_advisory_unlock', bool, function* (statement, name, mode) {
  if (yield* SessionLocks.of(statement.session).release(name, mode)) return true;
  const type = mode === TableLock.share ? 'ShareLock' : 'ExclusiveLock';
  statement.notice(`you don't own a lock of type ${type}`, { severity: 'WARNING', code: SqlState.warning });
  return false;
});

function* unlockAll({ session }: Statement): Task<void> {
  yield* wait(SessionLocks.of(session).releaseAll());
}

statementFn('pg_advisory_unlock_all', [], voidType, function* (statement) {
  yield* unlockAll(statement);
  return '';
});
defineDiscard('ALL', unlockAll);
