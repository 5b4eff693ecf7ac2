// Answers whether a role may do something.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import {
  ACL_CLASSES,
  type Acl,
  type AclClass,
  defaultAcl,
  PREDEFINED_ROLES,
  PRIVILEGES,
  type Privilege,
  PUBLIC,
  type Role,
} from './access.ts';
import { BUILTIN_SCHEMAS } from './builtins.ts';
import type { Catalog } from './catalog.ts';
import type { CatalogObject, Column, Oid } from './objects.ts';

/** Who is asking. An `Env` is one. */
export type Actor = Pick<Env, 'catalog' | 'database' | 'user'>;

export const actingAs = ({ catalog, database }: Actor, user: Oid): Actor => ({ catalog, database, user });

export function findRole(catalog: Catalog, oid: Oid): Role | undefined {
  const role = catalog.find(oid);
  return role?.kind === 'role' ? role : undefined;
}

export function requireRole(catalog: Catalog, name: string): Role {
  const role = catalog.named('role', 0, name);
  if (role?.kind !== 'role') throw new SqlError(SqlState.undefinedObject, `role "${name}" does not exist`);
  return role;
}

export const isSuperuser = ({ catalog, user }: Actor): boolean => findRole(catalog, user)?.superuser === true;

const closures = () => new Map<string, ReadonlySet<Oid>>();

/** A role and those that it belongs to: with `inherited`, only those whose privileges it has without SET ROLE. */
export function rolesOf({ catalog, database, user }: Actor, inherited = true): ReadonlySet<Oid> {
  const key = `${database} ${user} ${inherited}`;
  const known = catalog.derive(closures).get(key);
  if (known) return known;
  const roles = new Set([user]);
  for (const oid of roles) {
    const role = findRole(catalog, oid);
    if (inherited && role?.noInherit) continue;
    for (const membership of role?.memberOf ?? []) roles.add(membership.role);
    if (oid === catalog.find(database)?.owner) roles.add(PREDEFINED_ROLES.pg_database_owner);
  }
  catalog.derive(closures).set(key, roles);
  return roles;
}

export const hasRightsOf = (actor: Actor, role: Oid): boolean => isSuperuser(actor) || rolesOf(actor).has(role);
export const isMemberOf = (actor: Actor, role: Oid): boolean => isSuperuser(actor) || rolesOf(actor, false).has(role);

export const isAdminOf = (actor: Actor, role: Oid): boolean =>
  isSuperuser(actor) ||
  [...rolesOf(actor, false)].some((oid) =>
    findRole(actor.catalog, oid)?.memberOf?.some((membership) => membership.role === role && membership.admin),
  );

const CLASSES: Partial<Record<CatalogObject['kind'], AclClass>> = {
  sequence: 's',
  database: 'd',
  routine: 'f',
  schema: 'n',
  server: 'S',
  enum: 'T',
  domain: 'T',
  composite: 'T',
  range: 'T',
  multirange: 'T',
};

export const aclClassOf = ({ kind }: Pick<CatalogObject, 'kind'>): AclClass => CLASSES[kind] ?? 'r';

/** Built-in tables that show secrets, or values from tables that the reader may have no right to. */
const SECRET_TABLES = ['pg_authid', 'pg_shadow', 'pg_user_mapping', 'pg_statistic'];
/** The other tables of schema `skerry` show statements, data or the machine, and need `pg_read_all_stats`. */
const OPEN_SKERRY_TABLES = [
  'nodes',
  'stores',
  'fragments',
  'storage_areas',
  'last_result',
  'table_statistics',
  'locks',
];

export function aclOf(object: CatalogObject): Acl {
  if (object.acl) return object.acl;
  const acl = defaultAcl(aclClassOf(object), object.owner);
  const plus = (grantee: Oid, privileges: string) => [
    ...acl,
    { grantee, grantor: object.owner, privileges, grantable: '' },
  ];
  if (object.kind === 'schema' && object.parent === 0) return plus(PUBLIC, PRIVILEGES.USAGE);
  if (object.kind !== 'systemTable' || SECRET_TABLES.includes(object.name)) return acl;
  const isOpen = object.parent !== BUILTIN_SCHEMAS.skerry || OPEN_SKERRY_TABLES.includes(object.name);
  return plus(isOpen ? PUBLIC : PREDEFINED_ROLES.pg_read_all_stats, PRIVILEGES.SELECT);
}

function aclAllows(roles: ReadonlySet<Oid>, acl: Acl, letter: string, field: 'privileges' | 'grantable'): boolean {
  return acl.some((grant) => grant[field].includes(letter) && (grant.grantee === PUBLIC || roles.has(grant.grantee)));
}

function comesWithRole(roles: ReadonlySet<Oid>, object: CatalogObject, privilege: Privilege): boolean {
  const [reads, writes] = [roles.has(PREDEFINED_ROLES.pg_read_all_data), roles.has(PREDEFINED_ROLES.pg_write_all_data)];
  if (object.kind === 'schema') return privilege === 'USAGE' && (reads || writes);
  if (object.kind === 'systemTable') return false;
  return privilege === 'SELECT' ? reads : writes && ['INSERT', 'UPDATE', 'DELETE'].includes(privilege);
}

export function hasPrivilege(actor: Actor, object: CatalogObject, privilege: Privilege, column?: Column): boolean {
  if (isSuperuser(actor)) return true;
  const roles = rolesOf(actor);
  const acl = column?.acl ? [...aclOf(object), ...column.acl] : aclOf(object);
  return aclAllows(roles, acl, PRIVILEGES[privilege], 'privileges') || comesWithRole(roles, object, privilege);
}

export function mayGrant(actor: Actor, object: CatalogObject, privilege: Privilege, column?: Column): boolean {
  if (hasRightsOf(actor, object.owner)) return true;
  return aclAllows(rolesOf(actor), [...aclOf(object), ...(column?.acl ?? [])], PRIVILEGES[privilege], 'grantable');
}

export function hasOnAnyColumn(actor: Actor, object: CatalogObject, privilege: Privilege): boolean {
  const columns: readonly Column[] = 'columns' in object ? object.columns : [];
  return (
    hasPrivilege(actor, object, privilege) ||
    columns.some((column) => column.acl && !column.dropped && hasPrivilege(actor, object, privilege, column))
  );
}

/** As messages name it. */
export function nounOf(object: CatalogObject): string {
  if (object.kind === 'table' && object.materialized) return 'materialized view';
  if (object.kind === 'routine' && object.procedure) return 'procedure';
  if (object.kind === 'view' || object.kind === 'extension' || object.kind === 'role') return object.kind;
  return object.kind === 'foreignTable' ? 'foreign table' : ACL_CLASSES[aclClassOf(object)].noun;
}

export const denied = (message: string): SqlError => new SqlError(SqlState.insufficientPrivilege, message);
export const deniedFor = (object: CatalogObject): SqlError =>
  denied(`permission denied for ${nounOf(object)} ${object.name}`);

/** Any one of `privileges` is enough. */
export function requirePrivilege(actor: Actor, object: CatalogObject, ...privileges: Privilege[]): void {
  if (!privileges.some((privilege) => hasPrivilege(actor, object, privilege))) throw deniedFor(object);
}

export function requireOwner(actor: Actor, object: CatalogObject): void {
  if (!hasRightsOf(actor, object.owner)) throw denied(`must be owner of ${nounOf(object)} ${object.name}`);
}

export function requireSuperuser(actor: Actor, toDo: string): void {
  if (!isSuperuser(actor)) throw denied(`must be superuser to ${toDo}`);
}
