// Who may connect, how many, and with which settings.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Role } from '../../catalog/schema/access.ts';
import type { Database } from '../../catalog/schema/objects.ts';
import { denied, hasPrivilege } from '../../catalog/schema/privileges.ts';
import { Settings } from '../../catalog/settings.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { Sessions } from '../../engine/session/sessions.ts';
import type { TlsIdentity } from '../auth/tls.ts';

export interface ClientPolicy {
  readonly maxConnections: number;
  /** How long a client may take to log in. */
  readonly loginSeconds: number;
  readonly tls?: TlsIdentity;
  readonly tlsRequired?: boolean;
}

/** The last few connections are kept for superusers, so that a full node can still be managed. */
const RESERVED = 3;

export const tooManyClients = (message = 'sorry, too many clients already'): SqlError =>
  new SqlError(SqlState.tooManyConnections, message);

/** The session must be made before anything waits, so that the counts still hold. */
export function admit(node: Node, policy: ClientPolicy, role: Role, databaseName: string): Database {
  const { catalog } = node.snapshots;
  if (role.noLogin)
    throw new SqlError(SqlState.invalidAuthorizationSpecification, `role "${role.name}" is not permitted to log in`);
  const database = catalog.named('database', 0, databaseName);
  if (database?.kind !== 'database')
    throw new SqlError(SqlState.invalidCatalogName, `database "${databaseName}" does not exist`);
  if (database.refusesConnections)
    throw new SqlError(
      SqlState.objectNotInPrerequisiteState,
      `database "${databaseName}" is not currently accepting connections`,
    );
  if (!hasPrivilege({ catalog, database: database.oid, user: role.oid }, database, 'CONNECT'))
    throw denied(`permission denied for database "${databaseName}"`);

  const sessions = node.service(Sessions);
  const reaches = (limit = -1, counts = (_: { login: number; database: number }) => true) =>
    limit >= 0 &&
    sessions.size >= limit &&
    [...sessions.values()].filter((session) => session.client && counts(session)).length >= limit;
  if (reaches(policy.maxConnections)) throw tooManyClients();
  if (role.superuser) return database;
  if (reaches(Math.max(policy.maxConnections - RESERVED, 1)))
    throw tooManyClients('remaining connection slots are reserved for non-replication superuser connections');
  if (reaches(role.connectionLimit, ({ login }) => login === role.oid))
    throw tooManyClients(`too many connections for role "${role.name}"`);
  if (reaches(database.connectionLimit, (session) => session.database === database.oid))
    throw tooManyClients(`too many connections for database "${databaseName}"`);
  return database;
}

/** What a session starts with, before its client's own choices. */
export function storedSettings(policy: ClientPolicy, role: Role, database: Database, port = 0): Settings {
  return new Settings({
    ...database.settings,
    ...role.settings?.[0],
    ...role.settings?.[database.oid],
    port: `${port}`,
    ssl: policy.tls ? 'on' : 'off',
    max_connections: `${policy.maxConnections}`,
    authentication_timeout: `${policy.loginSeconds * 1000}`,
    session_authorization: role.name,
    is_superuser: role.superuser ? 'on' : 'off',
  });
}
