// ALTER ... OWNER TO, REASSIGN OWNED and DROP OWNED.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Acl, Role } from '../../catalog/schema/access.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { columnsOf, whole } from '../../catalog/schema/dependencies.ts';
import type { CatalogObject } from '../../catalog/schema/objects.ts';
import { policiesOf } from '../../catalog/schema/policies.ts';
import {
  actingAs,
  denied,
  findRole,
  hasRightsOf,
  isMemberOf,
  isSuperuser,
  requireOwner,
  requirePrivilege,
} from '../../catalog/schema/privileges.ts';
import type { Task } from '../../storage/stream.ts';
import { defineAlterAction } from '../commands/alter-actions.ts';
import { dependOn, replaceObject } from '../commands/catalog-changes.ts';
import { defineDdl } from '../commands/command.ts';
import { dropParts } from '../commands/drop.ts';
import { findPart, typeWords } from '../commands/object-kinds.ts';
import type { Statement } from '../session/statement.ts';
import type { Ast } from '../sql/ast.ts';
import { handedOver, withoutOrphans } from './acl-changes.ts';
import { roleOf, rolesIn } from './roles.ts';

function mapAcls(object: CatalogObject, change: (acl: Acl, wider?: Acl) => Acl): CatalogObject {
  const acl = object.acl && change(object.acl);
  const columns = columnsOf(object).map((column) =>
    column.acl ? { ...column, acl: change(column.acl, acl) } : column,
  );
  return { ...object, acl, ...('columns' in object && { columns }) } as CatalogObject;
}

function requireMemberOf(statement: Statement, role: Role): void {
  if (!isMemberOf(statement, role.oid)) throw denied(`must be member of role "${role.name}"`);
}

/** A table's sequences go with it. */
function* handOver(statement: Statement, object: CatalogObject, role: Role): Task<void> {
  if (object.owner === role.oid) return;
  if (!isSuperuser(statement)) {
    requireOwner(statement, object);
    requireMemberOf(statement, role);
    const parent = statement.catalog.find(object.parent);
    if (object.kind === 'server') throw denied('must be superuser to change the owner of a server');
    if (parent)
      requirePrivilege(parent.kind === 'schema' ? actingAs(statement, role.oid) : statement, parent, 'CREATE');
    else if (!findRole(statement.catalog, statement.user)?.createDatabase)
      throw denied('permission denied to change owner of database');
  }
  yield* dependOn(statement, role.oid);
  const sequences =
    object.kind === 'table'
      ? statement.catalog.all('sequence').filter(({ ownedBy }) => ownedBy?.table === object.oid)
      : [];
  for (const each of [object, ...sequences])
    yield* replaceObject(statement, {
      ...mapAcls(each, (acl) => handedOver(acl, each.owner, role.oid)),
      owner: role.oid,
    });
}

defineDdl(
  'AlterOwnerStmt',
  ({ objectType }) => `ALTER ${typeWords(must(objectType))}`,
  (statement, { objectType, object, newowner }) =>
    handOver(statement, findPart(statement, must(objectType), must(object)).object, roleOf(statement, must(newowner))),
);

defineAlterAction<CatalogObject>('AT_ChangeOwner', {
  on: ['table', 'view', 'materialized view', 'sequence', 'foreign table', 'index'],
  *run(statement, { object, command, index }) {
    const role = roleOf(statement, must(command.newowner));
    if (object.owner === role.oid) return;
    if (index)
      return statement.notice('cannot change owner of an index', {
        severity: 'WARNING',
        code: SqlState.wrongObjectType,
      });
    if (object.kind === 'sequence' && object.ownedBy) {
      const detail = `Sequence "${object.name}" is linked to table "${statement.catalog.find(object.ownedBy.table)?.name}".`;
      throw new SqlError(SqlState.featureNotSupported, `cannot change owner of sequence "${object.name}"`, { detail });
    }
    yield* handOver(statement, object, role);
  },
});

/** The databases, and everything in the current one. */
function reachable({ catalog, database }: Statement): CatalogObject[] {
  const top = catalog.childrenOf(database);
  return [...catalog.all('database'), ...top, ...top.flatMap(({ oid }) => catalog.childrenOf(oid))];
}

function leavingRoles(statement: Statement, nodes: readonly Ast[] | undefined): number[] {
  return rolesIn(statement, nodes).map(({ oid, name }) => {
    if (!hasRightsOf(statement, oid))
      throw denied(`permission denied to drop or reassign the objects of role "${name}"`);
    if (oid === BOOTSTRAP_ROLE)
      throw new SqlError(
        SqlState.dependentObjectsStillExist,
        `the objects owned by role ${name} are required by the database system`,
      );
    return oid;
  });
}

defineDdl('ReassignOwnedStmt', 'REASSIGN OWNED', function* (statement, { roles, newrole }) {
  const [leaving, heir] = [leavingRoles(statement, roles), roleOf(statement, must(newrole))];
  for (const { oid, owner } of reachable(statement))
    if (leaving.includes(owner)) yield* handOver(statement, must(statement.catalog.find(oid)), heir);
});

defineDdl('DropOwnedStmt', 'DROP OWNED', function* (statement, { roles, behavior }) {
  const leaving = leavingRoles(statement, roles);
  const owned = reachable(statement).filter(({ owner, kind }) => leaving.includes(owner) && kind !== 'database');
  yield* dropParts(statement, owned.map(whole), behavior === 'DROP_CASCADE');
  const kept = (acl: Acl) => acl.filter(({ grantee }) => !leaving.includes(grantee));
  for (const object of reachable(statement)) {
    let stripped = leaving.includes(object.owner)
      ? object
      : mapAcls(object, (acl, wider) => withoutOrphans(kept(acl), object.owner, true, wider));
    if (stripped.kind === 'table' && stripped.policies) {
      const policies = stripped.policies.map((policy) => ({
        ...policy,
        roles: policy.roles.filter((role) => !leaving.includes(role)),
      }));
      stripped = { ...stripped, policies: policies.filter(({ roles }) => roles.length > 0) };
    }
    if (stripped.kind === 'server')
      stripped = { ...stripped, mappings: stripped.mappings.filter(({ role }) => !leaving.includes(role)) };
    if (stripped.kind === 'database' && stripped.oid === statement.database) {
      const entries = stripped.defaultPrivileges?.map((entry) => ({ ...entry, acl: kept(entry.acl) }));
      stripped = {
        ...stripped,
        defaultPrivileges: entries?.filter(
          ({ role, acl, schema }) => !leaving.includes(role) && (acl.length > 0 || schema === 0),
        ),
      };
    }
    if (accessOf(stripped) !== accessOf(object)) yield* replaceObject(statement, stripped);
  }
});

const accessOf = (object: CatalogObject): string =>
  JSON.stringify([
    object.acl,
    columnsOf(object).map(({ acl }) => acl),
    policiesOf(object).map(({ roles }) => roles),
    object.kind === 'server' && object.mappings,
    object.kind === 'database' && object.defaultPrivileges,
  ]);
