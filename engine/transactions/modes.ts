// SET TRANSACTION: which changes are allowed, and when.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Session } from '../session/session.ts';

export const isTransactionMode = (name: string): boolean => /^transaction_(isolation|read_only|deferrable)$/.test(name);

const tooLate = (message: string) => new SqlError(SqlState.activeSqlTransaction, message);

export function setTransactionMode(session: Session, mode: string, written: string): void {
  const { transaction, savepoints } = session;
  const value = session.settings.with(mode, written).text(mode);
  const checkAtStart = (what: string, inSubtransaction: string) => {
    if (transaction.hasRead) throw tooLate(`SET TRANSACTION ${what} must be called before any query`);
    if (savepoints.length > 0) throw tooLate(`SET TRANSACTION ${what} ${inSubtransaction}`);
  };
  if (mode === 'transaction_isolation') {
    if (value !== transaction.level) checkAtStart('ISOLATION LEVEL', 'must not be called in a subtransaction');
    transaction.level = value;
  } else if (mode === 'transaction_deferrable') {
    checkAtStart('[NOT] DEFERRABLE', 'cannot be called within a subtransaction');
    transaction.deferrable = value === 'on';
  } else {
    if (value === 'off' && transaction.readOnly) {
      if (savepoints.length > 0) throw tooLate('cannot set transaction read-write mode inside a read-only transaction');
      if (transaction.hasRead) throw tooLate('transaction read-write mode must be set before any query');
    }
    transaction.readOnly = value === 'on';
  }
}

export function showTransactionMode({ transaction }: Session, mode: string): string {
  if (mode === 'transaction_isolation') return transaction.level;
  return (mode === 'transaction_read_only' ? transaction.readOnly : transaction.deferrable) ? 'on' : 'off';
}
