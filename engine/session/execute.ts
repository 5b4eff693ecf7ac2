import type { Row } from '../../catalog/types/type.ts';
import { nextTurn } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { before } from '../algebra/deadline.ts';
import { commandFor } from '../commands/command.ts';
import { beginEvenIfCutOff, canWorkCutOff } from '../sources/cut-off.ts';
import { hasGainedName } from '../sources/freshness.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { runInCluster } from './one-hop.ts';
import type { Executable } from './prepared.ts';
import type { QueryPlan } from './query-plan.ts';
import type { Result } from './result.ts';
import { runPlan } from './run-plan.ts';
import type { Session } from './session.ts';
import { Statement, snapshotFor } from './statement.ts';

function resolve(statement: Statement, executable: Executable, params: Row): [QueryPlan, Row] {
  const { deadline } = statement.session;
  return deadline
    ? before(deadline, () => executable.resolve(statement, params))
    : executable.resolve(statement, params);
}

/** Runs one statement in the session's transaction. */
export function* execute(
  session: Session,
  executable: Executable,
  params: Row,
  origin?: 'client' | 'latest',
): Task<Result> {
  const { ast } = executable;
  const sees = origin === 'latest' ? origin : undefined;
  if (!ast) return { tag: '' };
  const command = executable.isQuery ? undefined : commandFor(ast);
  if (command?.onSession) return yield* command.onSession(session);
  const { node } = session;
  const mayHop = !!node.lease && origin === 'client' && !command && session.transaction.isolation === 'read committed';
  for (let isFirst = true; ; isFirst = false) {
    let statement: Statement;
    if (origin === 'client' && canWorkCutOff(node)) statement = yield* beginEvenIfCutOff(session, executable, params);
    else {
      const { transaction } = session;
      const snapshot = (mayHop && isFirst && transaction.takeRecentSnapshot()) || snapshotFor(session, sees, !command);
      statement = new Statement(session, transaction, snapshot instanceof Promise ? yield* wait(snapshot) : snapshot);
    }
    statement.origin = origin === 'client' ? ast : origin;
    let result: Result | undefined;
    try {
      result = yield* command
        ? command.run(statement, params, executable)
        : (mayHop ? runInCluster : runPlan)(statement, ...resolve(statement, executable, params));
      return result;
    } catch (error) {
      if (origin === 'client' && (yield* hasGainedName(statement, error))) continue;
      if (!(error instanceof StaleCatalog) || (statement.transaction.isolation !== 'read committed' && !sees))
        throw error;
      statement.transaction.rollBackTo(statement.number);
      // Whoever was waiting for its locks must get them before it asks again.
      if (statement.transaction.undoing) yield statement.transaction.undoing.then(() => nextTurn(node.host.clock));
    } finally {
      if (!result?.close) statement.close();
    }
  }
}
