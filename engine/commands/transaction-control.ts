// BEGIN, COMMIT, ROLLBACK and savepoints.
import type { TransactionStmt } from 'libpg-query';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Session } from '../session/session.ts';
import { optionsOf } from '../sql/ast.ts';
import { setTransactionMode } from '../transactions/modes.ts';
import type { Modes } from '../transactions/transaction.ts';
import { defineCommand } from './command.ts';

function requireBlock(session: Session, command: string): void {
  if (session.block === 'implicit')
    throw new SqlError(SqlState.noActiveSqlTransaction, `${command} can only be used in transaction blocks`);
}

/** Gives the savepoint's position. A READ ONLY that was set after it ends, as in PostgreSQL. */
function returnTo(session: Session, name: string): number {
  const position = session.savepoints.findLastIndex((savepoint) => savepoint.name === name);
  const savepoint = session.savepoints[position];
  if (!savepoint) throw new SqlError(SqlState.invalidSavepointSpecification, `savepoint "${name}" does not exist`);
  session.transaction.readOnly = savepoint.readOnly;
  return position;
}

function modesOf(session: Session): Modes {
  const ended = session.block === 'failed' && session.savepoints.length === 0;
  const { level, readOnly, deferrable } = (ended && session.aborted) || session.transaction;
  return { level, readOnly: session.savepoints[0]?.readOnly ?? readOnly, deferrable };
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
      session.block = 'explicit';
      for (const [mode, value] of optionsOf(options)) setTransactionMode(session, mode, value);
      return kind === 'TRANS_STMT_BEGIN' ? 'BEGIN' : 'START TRANSACTION';
    case 'TRANS_STMT_COMMIT':
    case 'TRANS_STMT_ROLLBACK': {
      if (chain) requireBlock(session, `${kind === 'TRANS_STMT_COMMIT' ? 'COMMIT' : 'ROLLBACK'} AND CHAIN`);
      const modes = chain ? modesOf(session) : undefined;
      if (session.block === 'implicit') warn(SqlState.noActiveSqlTransaction, 'there is no transaction in progress');
      const commits = kind === 'TRANS_STMT_COMMIT' && session.block !== 'failed';
      if (commits) yield* session.commit();
      else {
        session.rollBack();
        // The client may next tell another, on any node, that its locks are free.
        if (session.node.lease) yield* wait(session.aborted?.undoing);
      }
      if (modes) {
        Object.assign(session.transaction, modes);
        session.block = 'explicit';
      }
      return commits ? 'COMMIT' : 'ROLLBACK';
    }
    case 'TRANS_STMT_SAVEPOINT': {
      requireBlock(session, 'SAVEPOINT');
      const { transaction, state } = session;
      session.savepoints.push({ name, statement: transaction.nextStatement(), state, readOnly: transaction.readOnly });
      return 'SAVEPOINT';
    }
    case 'TRANS_STMT_RELEASE':
      requireBlock(session, 'RELEASE SAVEPOINT');
      session.savepoints.length = returnTo(session, name);
      return 'RELEASE';
    case 'TRANS_STMT_ROLLBACK_TO':
      requireBlock(session, 'ROLLBACK TO SAVEPOINT');
      session.savepoints.length = returnTo(session, name) + 1;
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
