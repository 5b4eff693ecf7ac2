import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import type { Activation } from './activation.ts';

/** A statement that is waiting for a routine that it called. */
interface Caller {
  readonly statement: Statement;
  readonly callee: Activation;
}

const stacks = new WeakMap<Session, Caller[]>();

/** Outermost first. */
export function callersIn(session: Session): Caller[] {
  let callers = stacks.get(session);
  if (!callers) {
    callers = [];
    stacks.set(session, callers);
  }
  return callers;
}

/** Where each running routine is, innermost first. */
export const callStack = (session: Session): string[] =>
  callersIn(session)
    .flatMap(({ callee }) => callee.place?.() ?? [])
    .reverse();

/** A statement that is under way would go on writing the table as it was defined when it began. */
export function checkNotInUse({ session }: Statement, { oid, name }: Table): void {
  if (stacks.get(session)?.some(({ statement }) => statement.plan?.relations.includes(oid)))
    throw new SqlError(
      SqlState.objectInUse,
      `cannot change "${name}" because it is being used by active queries in this session`,
    );
}
