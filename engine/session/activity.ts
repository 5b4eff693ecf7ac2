// What the cluster's sessions are doing, and the means to stop them.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { PREDEFINED_ROLES } from '../../catalog/schema/access.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { actingAs, denied, hasRightsOf, isSuperuser } from '../../catalog/schema/privileges.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Client } from './client.ts';
import type { Session } from './session.ts';
import { Sessions } from './sessions.ts';
import { type Statement, statementFn } from './statement.ts';

export interface Activity extends Pick<Client, 'peer' | 'tls'> {
  readonly id: number;
  readonly database: Oid;
  readonly role: Oid;
  readonly application: string;
  readonly state: string;
  readonly query: string;
  /** All in microseconds since 2000-01-01 UTC. */
  readonly started: number;
  readonly transactionStarted: number | undefined;
  readonly queryStarted: number;
}

const SHOWN_CHARACTERS = 1024;

/** A statement as a view or a log may show it: nothing after a word that leads to a credential. */
export function redacted(sql: string): string {
  const secret = /\b(create|alter)\b.*?\b(role|user|group|server)\b.*?\b(password|options)\b/is.exec(
    sql.slice(0, SHOWN_CHARACTERS),
  );
  return secret ? `${sql.slice(0, secret.index + secret[0].length)} <hidden>` : sql.slice(0, SHOWN_CHARACTERS);
}

const IDLE_STATES = { implicit: 'idle', explicit: 'idle in transaction', failed: 'idle in transaction (aborted)' };

function activityOf(session: Session, { isBusy, peer, tls }: Client): Activity {
  return {
    id: session.id,
    database: session.database,
    role: session.login,
    application: session.settings.text('application_name'),
    state: isBusy ? 'active' : IDLE_STATES[session.block],
    query: redacted(session.query),
    started: session.startTime,
    transactionStarted: isBusy || session.block === 'explicit' ? session.transactionTime : undefined,
    queryStarted: session.statementTime,
    peer,
    tls,
  };
}

const listActivity = defineProcedure('session.activity', (node, only: number | null) =>
  [...node.service(Sessions).values()].flatMap((session) =>
    session.client && (only ?? session.id) === session.id ? activityOf(session, session.client) : [],
  ),
);

export const clusterActivity = async (node: Node, only: number | null = null): Promise<Activity[]> =>
  (await askAll(node, listActivity, only)).flat();

interface Signal {
  readonly id: number;
  readonly terminate?: boolean;
  /** Set for a CancelRequest. */
  readonly secret?: number;
}

const signal = defineProcedure('session.signal', (node, { id, terminate, secret }: Signal) => {
  const { client, control } = node.service(Sessions).get(id) ?? {};
  if (!client || (secret ?? client.secret) !== client.secret) return;
  if (terminate)
    client.end(new SqlError(SqlState.adminShutdown, 'terminating connection due to administrator command'));
  else control?.stop(new SqlError(SqlState.queryCanceled, 'canceling statement due to user request'));
});

/** Any node takes it, since a load balancer may send a CancelRequest to another one. */
export async function sendSignal(node: Node, request: Signal): Promise<void> {
  if (node.service(Sessions).has(request.id)) signal.run(node, request);
  else await askAll(node, signal, request);
}

export function* signalBackend(statement: Statement, id: number, terminate: boolean): Task<boolean> {
  const [target] = yield* wait(clusterActivity(statement.node, id));
  if (!target) {
    statement.notice(`PID ${id} is not a PostgreSQL backend process`, { severity: 'WARNING', code: SqlState.warning });
    return false;
  }
  const action = terminate ? 'terminate superuser process' : 'cancel superuser query';
  if (isSuperuser(actingAs(statement, target.role)) && !isSuperuser(statement))
    throw denied(`must be a superuser to ${action}`);
  if (!hasRightsOf(statement, target.role) && !hasRightsOf(statement, PREDEFINED_ROLES.pg_signal_backend))
    throw denied('must be a member of the role whose process is being signalled or member of pg_signal_backend');
  yield* wait(sendSignal(statement.node, { id, terminate }));
  return true;
}

statementFn('pg_cancel_backend', [int4], bool, (id, statement) => signalBackend(statement, id, false));

statementFn(
  'pg_terminate_backend',
  [int4, int8],
  bool,
  function* (id, timeout, statement) {
    if (timeout < 0) throw new SqlError(SqlState.numericValueOutOfRange, '"timeout" must not be negative');
    const { node } = statement;
    const deadline = node.host.clock.monotonicMs() + Number(timeout);
    if (!(yield* signalBackend(statement, id, true))) return false;
    while (timeout > 0 && (yield* wait(clusterActivity(node, id))).length > 0) {
      if (node.host.clock.monotonicMs() > deadline) return false;
      yield* wait(sleep(node.host.clock, 10));
    }
    return true;
  },
  { argNames: ['pid', 'timeout'], defaults: ['0'] },
);

fn('pg_backend_pid', [], int4, (env) => (env as Statement).session.id, { volatility: 'stable', needsSession: true });
