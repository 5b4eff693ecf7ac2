import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';

const stacks = new WeakMap<Session, Statement[]>();

/** The statements that are waiting for a routine that they called, outermost first. */
export function callersIn(session: Session): Statement[] {
  let callers = stacks.get(session);
  if (!callers) {
    callers = [];
    stacks.set(session, callers);
  }
  return callers;
}

/** A statement that is under way would go on writing the table as it was defined when it began. */
export function checkNotInUse({ session }: Statement, { oid, name }: Table): void {
  if (stacks.get(session)?.some(({ plan }) => plan?.relations.includes(oid)))
    throw new SqlError(
      SqlState.objectInUse,
      `cannot change "${name}" because it is being used by active queries in this session`,
    );
}
