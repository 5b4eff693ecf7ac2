// CREATE, ALTER and DROP ROLE, and membership.

import type { RoleSpec, VariableSetStmt } from 'libpg-query';
import { lowerAscii } from '../../catalog/ascii.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type Acl, PREDEFINED_ROLES, PUBLIC, type Role } from '../../catalog/schema/access.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import type { CatalogObject, Oid } from '../../catalog/schema/objects.ts';
import { policiesOf } from '../../catalog/schema/policies.ts';
import {
  type Actor,
  actingAs,
  denied,
  findRole,
  isAdminOf,
  isSuperuser,
  nounOf,
  requireRole,
  requireSuperuser,
  rolesOf,
} from '../../catalog/schema/privileges.ts';
import { settingDefinitions } from '../../catalog/settings.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import type { Task } from '../../storage/stream.ts';
import { createObject, dependOn, newOid, removeObject, replaceObject } from '../commands/catalog-changes.ts';
import { defineDdl } from '../commands/command.ts';
import { settingText, withSetting } from '../commands/settings.ts';
import { sessionRole } from '../session/identity.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, itemsOf, literalText, syntaxError } from '../sql/ast.ts';
import { isVerifier, makeVerifier } from './passwords.ts';

export function roleOf(statement: Statement, { roletype, rolename = 'public' }: RoleSpec): Role {
  if (roletype === 'ROLESPEC_CSTRING' || roletype === 'ROLESPEC_PUBLIC')
    return requireRole(statement.catalog, rolename);
  return statement.catalog.get(
    roletype === 'ROLESPEC_SESSION_USER' ? sessionRole(statement.session) : statement.user,
    'role',
  );
}

export const rolesIn = (statement: Statement, nodes: readonly Ast[] | undefined): Role[] =>
  allAs(nodes, 'RoleSpec').map((spec) => roleOf(statement, spec));

export const granteesIn = (statement: Statement, nodes: readonly Ast[] | undefined): Oid[] =>
  allAs(nodes, 'RoleSpec').map((spec) => (spec.roletype === 'ROLESPEC_PUBLIC' ? PUBLIC : roleOf(statement, spec).oid));

const createsRoles = (actor: Actor): boolean =>
  isSuperuser(actor) || findRole(actor.catalog, actor.user)?.createRole === true;

export function requireManagerOf(actor: Actor, role: Role): void {
  if (role.superuser || role.replication) requireSuperuser(actor, 'alter superuser or replication roles');
  if (!createsRoles(actor)) throw denied('permission denied');
}

function refuseReserved(name: string): void {
  if (!name.startsWith('pg_')) return;
  throw new SqlError(SqlState.reservedName, `role name "${name}" is reserved`, {
    detail: 'Role names starting with "pg_" are reserved.',
  });
}

function verifierOf(statement: Statement, password: string | undefined): string | undefined {
  if (password === '') statement.notice('empty string is not a valid password, clearing password');
  if (!password) return undefined;
  if (/^md5[\da-f]{32}$/.test(password)) throw unsupported('an MD5 password hash');
  return isVerifier(password) ? password : makeVerifier(password);
}

const MEMBERSHIP_OPTIONS = ['addroleto', 'rolemembers', 'adminmembers'];

function attributeOf(statement: Statement, option: string, value: string | undefined): Partial<Role> {
  const on = value === 'true';
  switch (option) {
    case 'password':
      return { password: verifierOf(statement, value) };
    case 'validUntil':
      return { validUntil: timestamptz.parse(must(value), statement) };
    case 'connectionlimit':
      if (Number(value) < -1) throw new SqlError(SqlState.invalidParameterValue, `invalid connection limit: ${value}`);
      return { connectionLimit: Number(value) };
    default:
      return (
        {
          superuser: { superuser: on },
          canlogin: { noLogin: !on },
          inherit: { noInherit: !on },
          createrole: { createRole: on },
          createdb: { createDatabase: on },
          isreplication: { replication: on },
          bypassrls: { bypassRls: on },
        }[option] ?? {}
      );
  }
}

function roleOptions(statement: Statement, nodes: readonly Ast[] | undefined) {
  const options = new Map<string, Ast | undefined>();
  for (const { defname = '', arg, location } of allAs(nodes, 'DefElem')) {
    if (options.has(defname)) throw syntaxError('conflicting or redundant options', location);
    options.set(defname, arg);
  }
  const attributes: Partial<Role> = Object.assign(
    {},
    ...[...options].flatMap(([name, arg]) =>
      MEMBERSHIP_OPTIONS.includes(name) ? [] : attributeOf(statement, name, literalText(arg)),
    ),
  );
  return { attributes, listed: (name: string) => rolesIn(statement, itemsOf(options.get(name))) };
}

function requireAdminOf(statement: Statement, role: Role): void {
  if (role.superuser) requireSuperuser(statement, 'alter superusers');
  if (!createsRoles(statement) && !isAdminOf(statement, role.oid))
    throw denied(`must have admin option on role "${role.name}"`);
}

/** Without `admin`, the membership ends. */
function* setMembership(statement: Statement, role: Role, memberOid: Oid, admin?: boolean): Task<void> {
  const member = statement.catalog.get(memberOid, 'role');
  refuseReserved(member.name);
  const others = member.memberOf?.filter((membership) => membership.role !== role.oid) ?? [];
  const memberOf = admin === undefined ? others : [...others, { role: role.oid, grantor: statement.user, admin }];
  yield* replaceObject(statement, { ...member, memberOf });
}

const membershipOf = ({ catalog }: Actor, role: Role, member: Role) =>
  findRole(catalog, member.oid)?.memberOf?.find((membership) => membership.role === role.oid);

function* addMembers(statement: Statement, role: Role, members: readonly Role[], admin: boolean): Task<void> {
  for (const member of members) {
    requireAdminOf(statement, role);
    if (role.oid === PREDEFINED_ROLES.pg_database_owner)
      throw new SqlError(SqlState.featureNotSupported, `role "${role.name}" cannot have explicit members`);
    if (rolesOf(actingAs(statement, role.oid), false).has(member.oid))
      throw new SqlError(SqlState.invalidGrantOperation, `role "${role.name}" is a member of role "${member.name}"`);
    const existing = membershipOf(statement, role, member);
    yield* dependOn(statement, role.oid);
    if (existing && (existing.admin || !admin))
      statement.notice(`role "${member.name}" is already a member of role "${role.name}"`);
    else yield* setMembership(statement, role, member.oid, admin);
  }
}

function* removeMembers(statement: Statement, role: Role, members: readonly Role[], onlyAdmin: boolean): Task<void> {
  for (const member of members) {
    requireAdminOf(statement, role);
    if (membershipOf(statement, role, member))
      yield* setMembership(statement, role, member.oid, onlyAdmin ? false : undefined);
    else
      statement.notice(`role "${member.name}" is not a member of role "${role.name}"`, {
        severity: 'WARNING',
        code: SqlState.warning,
      });
  }
}

defineDdl('CreateRoleStmt', 'CREATE ROLE', function* (statement, { stmt_type, role: name = '', options }) {
  if (!createsRoles(statement)) throw denied('permission denied to create role');
  const { attributes, listed } = roleOptions(statement, options);
  if (attributes.superuser || attributes.replication || attributes.bypassRls)
    requireSuperuser(statement, 'create superuser, replication or bypassrls roles');
  refuseReserved(name);
  const off = { superuser: false, noLogin: stmt_type !== 'ROLESTMT_USER' };
  const role: Role = {
    kind: 'role',
    oid: yield* newOid(statement),
    name,
    parent: 0,
    owner: BOOTSTRAP_ROLE,
    ...off,
    ...attributes,
  };
  yield* createObject(statement, role);
  for (const group of listed('addroleto')) yield* addMembers(statement, group, [role], false);
  yield* addMembers(statement, role, listed('adminmembers'), true);
  yield* addMembers(statement, role, listed('rolemembers'), false);
});

defineDdl('AlterRoleStmt', 'ALTER ROLE', function* (statement, { role: spec, options, action = 1 }) {
  const role = roleOf(statement, must(spec));
  refuseReserved(role.name);
  const { attributes, listed } = roleOptions(statement, options);
  const changed = Object.keys(attributes);
  if (changed.some((name) => ['superuser', 'replication', 'bypassRls'].includes(name)))
    requireSuperuser(statement, 'change the superuser, replication or bypassrls attribute');
  if (changed.some((name) => name !== 'password' || role.oid !== statement.user)) requireManagerOf(statement, role);
  // The node's own work runs as this role, and it is the one way back in.
  if (role.oid === BOOTSTRAP_ROLE && (attributes.superuser === false || attributes.noLogin))
    throw denied('the first role must remain a superuser that can log in');
  if (changed.length > 0) yield* replaceObject(statement, { ...role, ...attributes });
  yield* (action > 0 ? addMembers : removeMembers)(statement, role, listed('rolemembers'), false);
});

defineDdl(
  'GrantRoleStmt',
  ({ is_grant }) => (is_grant ? 'GRANT ROLE' : 'REVOKE ROLE'),
  function* (statement, { granted_roles, grantee_roles, is_grant, opt }) {
    const options = allAs(opt, 'DefElem');
    for (const { defname } of options)
      if (defname !== 'admin') throw unsupported(`the ${defname?.toUpperCase()} option of a membership`);
    const admin = options.some(({ arg }) => !is_grant || literalText(arg) === 'true');
    for (const { priv_name = '' } of allAs(granted_roles, 'AccessPriv'))
      yield* (is_grant ? addMembers : removeMembers)(
        statement,
        requireRole(statement.catalog, priv_name),
        rolesIn(statement, grantee_roles),
        admin,
      );
  },
);

/** The stored settings of a role or a database, after a SET or RESET. */
export function changedSettings(
  statement: Statement,
  node: VariableSetStmt,
  stored: Readonly<Record<string, string>> = {},
) {
  const name = lowerAscii(node.name ?? '');
  const text = settingText(statement.session, node);
  const others = Object.entries(stored).filter(([key]) => node.kind !== 'VAR_RESET_ALL' && key !== name);
  if (text === undefined) return Object.fromEntries(others);
  if (name.startsWith('transaction_') && settingDefinitions().has(`default_${name}`))
    throw unsupported(`storing ${name}`);
  // Whether the role may become that one is checked at each login.
  const value = name === 'role' ? text : withSetting(statement, statement.settings, name, text).text(name);
  return Object.fromEntries([...others, [name, value]]);
}

export function requireDatabase({ catalog }: Actor, name = '') {
  const database = catalog.named('database', 0, name);
  if (database?.kind !== 'database')
    throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  return database;
}

defineDdl('AlterRoleSetStmt', 'ALTER ROLE', function* (statement, { role: spec, database, setstmt }) {
  if (!spec) throw unsupported('ALTER ROLE ALL');
  const role = roleOf(statement, spec);
  refuseReserved(role.name);
  if (role.oid !== statement.user) requireManagerOf(statement, role);
  const where = database === undefined ? 0 : requireDatabase(statement, database).oid;
  const settings = { ...role.settings, [where]: changedSettings(statement, must(setstmt), role.settings?.[where]) };
  yield* replaceObject(statement, { ...role, settings });
});

/** How an object keeps a role from being dropped, if it does. */
function tieTo(role: Oid, object: CatalogObject): string | undefined {
  const names = (acl: Acl = []) => acl.some(({ grantee, grantor }) => grantee === role || grantor === role);
  const what = `${nounOf(object)} ${object.name}`;
  if (object.owner === role) return `owner of ${what}`;
  if (names(object.acl) || columnsOf(object).some(({ acl, dropped }) => !dropped && names(acl)))
    return `privileges for ${what}`;
  if (policiesOf(object).some(({ roles }) => roles.includes(role))) return `target of a policy on ${what}`;
  if (object.kind === 'server' && object.mappings.some((mapping) => mapping.role === role))
    return `user mapping on ${what}`;
  if (object.kind === 'database' && object.defaultPrivileges?.some((entry) => entry.role === role || names(entry.acl)))
    return `default privileges in ${what}`;
  return undefined;
}

const MAX_LISTED = 100;

function* dropRole(statement: Statement, role: Role): Task<void> {
  const { session, catalog } = statement;
  if (role.superuser) requireSuperuser(statement, 'drop superusers');
  if ([statement.user, sessionRole(session), session.login].includes(role.oid))
    throw new SqlError(SqlState.objectInUse, 'current user cannot be dropped');
  if (role.oid === BOOTSTRAP_ROLE || !catalog.objects.has(role.oid))
    throw new SqlError(
      SqlState.dependentObjectsStillExist,
      `cannot drop role ${role.name} because it is required by the database system`,
    );
  // An empty temporary schema goes with its session, and holds no one back.
  const ties = [...catalog.objects.values()].flatMap((object) =>
    object.name.startsWith('pg_temp_') ? [] : (tieTo(role.oid, object) ?? []),
  );
  if (ties.length > 0) {
    const message = `role "${role.name}" cannot be dropped because some objects depend on it`;
    throw new SqlError(SqlState.dependentObjectsStillExist, message, { detail: ties.slice(0, MAX_LISTED).join('\n') });
  }
  for (const member of catalog.all('role'))
    if (membershipOf(statement, role, member)) yield* setMembership(statement, role, member.oid);
  yield* removeObject(statement, role.oid);
}

defineDdl('DropRoleStmt', 'DROP ROLE', function* (statement, { roles, missing_ok }) {
  if (!createsRoles(statement)) throw denied('permission denied to drop role');
  for (const { roletype, rolename = '' } of allAs(roles, 'RoleSpec')) {
    if (roletype !== 'ROLESPEC_CSTRING')
      throw new SqlError(SqlState.invalidParameterValue, 'cannot use special role specifier in DROP ROLE');
    if (missing_ok && !statement.catalog.named('role', 0, rolename))
      statement.notice(`role "${rolename}" does not exist, skipping`);
    else yield* dropRole(statement, requireRole(statement.catalog, rolename));
  }
});
