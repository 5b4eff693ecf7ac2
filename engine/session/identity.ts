// Who a session is. SET ROLE and SET SESSION AUTHORIZATION are settings, so a rollback undoes them.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Role } from '../../catalog/schema/access.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { actingAs, denied, isMemberOf, isSuperuser } from '../../catalog/schema/privileges.ts';
import type { Settings } from '../../catalog/settings.ts';
import type { Session } from './session.ts';

/** Where the settings keep the roles' OIDs. Neither is a name that SET accepts. */
export const CURRENT_ROLE = 'current role';
const SESSION_ROLE = 'session role';

const IDENTITY = ['role', 'session_authorization', 'is_superuser', CURRENT_ROLE, SESSION_ROLE];

export const sessionRole = ({ settings, login }: Session): Oid => Number(settings.changed[SESSION_ROLE] ?? login);

const withCurrent = (settings: Settings, role: Role, shown: string): Settings =>
  settings
    .withTrusted('role', shown)
    .withTrusted(CURRENT_ROLE, `${role.oid}`)
    .withTrusted('is_superuser', role.superuser ? 'on' : 'off');

/** RESET ALL leaves the identity as it is. */
export function keepingIdentity(current: Settings, others: Settings): Settings {
  return IDENTITY.reduce((settings, name) => {
    const value = current.find(name);
    return value === undefined ? settings : settings.withTrusted(name, value);
  }, others);
}

/** Without `value`, it goes back to the role of before. */
export function identityChange(session: Session, name: 'role' | 'session_authorization', value?: string) {
  if (session.definer !== undefined) throw denied(`cannot set parameter "${name}" within security-definer function`);
  const from = name === 'role' ? sessionRole(session) : session.login;
  const resets = value === undefined || (name === 'role' && value === 'none');
  const role = resets ? session.catalog.find(from) : session.catalog.named('role', 0, value);
  if (role?.kind !== 'role')
    throw new SqlError(SqlState.invalidParameterValue, `role "${value ?? from}" does not exist`);
  if (name === 'role') {
    if (!isMemberOf(actingAs(session, from), role.oid)) throw denied(`permission denied to set role "${role.name}"`);
    return (settings: Settings) => withCurrent(settings, role, resets ? 'none' : role.name);
  }
  if (role.oid !== from && !isSuperuser(actingAs(session, from)))
    throw denied('permission denied to set session authorization');
  return (settings: Settings) =>
    withCurrent(settings.withTrusted(name, role.name).withTrusted(SESSION_ROLE, `${role.oid}`), role, 'none');
}
