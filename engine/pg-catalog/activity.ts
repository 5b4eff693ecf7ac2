// The sessions of every node, and functions about this one.
import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { PREDEFINED_ROLES } from '../../catalog/schema/access.ts';
import { hasRightsOf } from '../../catalog/schema/privileges.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { builtinTypeNamed } from '../../catalog/types/type.ts';
import { type Activity, clusterActivity } from '../session/activity.ts';
import type { Statement } from '../session/statement.ts';
import { liveRows } from './define.ts';
import { nameOf } from './inventory.ts';

const inet = must(builtinTypeNamed('inet'));
const addressValue = (env: Env, address: string | undefined) =>
  address ? inet.parse(address.replace(/^::ffff:|%.*/g, ''), env) : null;

const maySee = (env: Env, { role }: Activity) =>
  hasRightsOf(env, role) || hasRightsOf(env, PREDEFINED_ROLES.pg_read_all_stats);

const detailsOf = (env: Env, activity: Activity) => ({
  client_addr: addressValue(env, activity.peer.address),
  client_port: activity.peer.port,
  backend_start: activity.started,
  xact_start: activity.transactionStarted,
  query_start: activity.queryStarted,
  state_change: activity.queryStarted,
  wait_event_type: activity.state === 'active' ? null : 'Client',
  wait_event: activity.state === 'active' ? null : 'ClientRead',
  state: activity.state,
  query: activity.query,
  backend_type: 'client backend',
});

liveRows('pg_stat_activity', async (statement) =>
  (await clusterActivity(statement.node)).map((activity) => ({
    datid: activity.database,
    datname: nameOf(statement, activity.database),
    pid: activity.id,
    usesysid: activity.role,
    usename: nameOf(statement, activity.role),
    application_name: activity.application,
    ...(maySee(statement, activity) ? detailsOf(statement, activity) : { query: '<insufficient privilege>' }),
  })),
);

liveRows('pg_stat_ssl', async (statement) =>
  (await clusterActivity(statement.node)).map((activity) => ({
    pid: activity.id,
    ...(maySee(statement, activity) && { ssl: activity.tls !== undefined, ...activity.tls }),
  })),
);

liveRows('pg_stat_gssapi', async ({ node }) =>
  (await clusterActivity(node)).map(({ id }) => ({ pid: id, gss_authenticated: false, encrypted: false })),
);

liveRows('pg_stat_database', async ({ node, catalog }) => {
  const sessions = await clusterActivity(node);
  return catalog.all('database').map(({ oid, name }) => ({
    datid: oid,
    datname: name,
    numbackends: sessions.filter(({ database }) => database === oid).length,
  }));
});

const ofSession = { volatility: 'stable', needsSession: true } as const;

for (const [name, end] of [
  ['client', 'peer'],
  ['server', 'local'],
] as const) {
  const endOf = (env: Env) => (env as Statement).session.client?.[end];
  fn(`inet_${name}_addr`, [], inet, (env) => addressValue(env, endOf(env)?.address), ofSession);
  fn(`inet_${name}_port`, [], int4, (env) => endOf(env)?.port ?? null, ofSession);
}

fn('current_query', [], text, (env) => (env as Statement).session.query, ofSession);
fn(
  'pg_postmaster_start_time',
  [],
  timestamptz,
  () => Math.round((performance.timeOrigin - Date.UTC(2000, 0, 1)) * 1000),
  ofSession,
);
