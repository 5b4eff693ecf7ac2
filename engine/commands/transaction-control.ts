// BEGIN, COMMIT, ROLLBACK and savepoints.
import type { TransactionStmt } from 'libpg-query';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Task } from '../../storage/stream.ts';
import type { Session } from '../session/session.ts';
import { optionsOf } from '../sql/ast.ts';
import { defineCommand } from './command.ts';
import { setTransactionMode } from './settings.ts';

function requireBlock(session: Session, command: string): void {
  if (session.block === 'implicit')
    throw new SqlError(SqlState.noActiveSqlTransaction, `${command} can only be used in transaction blocks`);
}

function findSavepoint(session: Session, name: string): number {
  const position = session.savepoints.findLastIndex((savepoint) => savepoint.name === name);
  if (position < 0) throw new SqlError(SqlState.invalidSavepointSpecification, `savepoint "${name}" does not exist`);
  return position;
}

function* control(
  session: Session,
  { kind, options, savepoint_name: name = '', chain }: TransactionStmt,
): Task<string> {
  const warn = (code: string, message: string) => session.notice({ severity: 'WARNING', code, message });
  switch (kind) {
    case 'TRANS_STMT_BEGIN':
    case 'TRANS_STMT_START':
      if (session.block === 'explicit')
        warn(SqlState.activeSqlTransaction, 'there is already a transaction in progress');
      // The transaction's time is that of its BEGIN.
      void session.transaction;
      for (const [mode, value] of optionsOf(options)) setTransactionMode(session, mode, value);
      session.block = 'explicit';
      return kind === 'TRANS_STMT_BEGIN' ? 'BEGIN' : 'START TRANSACTION';
    case 'TRANS_STMT_COMMIT':
    case 'TRANS_STMT_ROLLBACK': {
      if (chain) throw unsupported('AND CHAIN');
      if (session.block === 'implicit') warn(SqlState.noActiveSqlTransaction, 'there is no transaction in progress');
      const commits = kind === 'TRANS_STMT_COMMIT' && session.block !== 'failed';
      if (commits) yield* session.commit();
      else session.rollBack();
      return commits ? 'COMMIT' : 'ROLLBACK';
    }
    case 'TRANS_STMT_SAVEPOINT':
      requireBlock(session, 'SAVEPOINT');
      session.savepoints.push({ name, statement: session.transaction.nextStatement(), state: session.state });
      return 'SAVEPOINT';
    case 'TRANS_STMT_RELEASE':
      requireBlock(session, 'RELEASE SAVEPOINT');
      session.savepoints.length = findSavepoint(session, name);
      return 'RELEASE';
    case 'TRANS_STMT_ROLLBACK_TO':
      requireBlock(session, 'ROLLBACK TO SAVEPOINT');
      session.savepoints.length = findSavepoint(session, name) + 1;
      session.fail();
      session.block = 'explicit';
      return 'ROLLBACK';
    default:
      throw unsupported('PREPARE TRANSACTION');
  }
}

defineCommand('TransactionStmt', {
  *onSession(session, node) {
    return { tag: yield* control(session, node) };
  },
});
