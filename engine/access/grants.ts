// GRANT and REVOKE on objects, and ALTER DEFAULT PRIVILEGES.
import type { GrantStmt, ObjectType } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import {
  ACL_CLASSES,
  type AclClass,
  defaultAcl,
  lettersWhere,
  PRIVILEGES,
  type Privilege,
  PUBLIC,
} from '../../catalog/schema/access.ts';
import { columnsOf } from '../../catalog/schema/dependencies.ts';
import { requireSchema } from '../../catalog/schema/names.ts';
import type { CatalogObject, Column, Oid } from '../../catalog/schema/objects.ts';
import {
  aclClassOf,
  aclOf,
  denied,
  deniedFor,
  hasOnAnyColumn,
  hasRightsOf,
  isMemberOf,
  rolesOf,
} from '../../catalog/schema/privileges.ts';
import type { Task } from '../../storage/stream.ts';
import { dependOn, newOid, replaceObject } from '../commands/catalog-changes.ts';
import { defineDdl } from '../commands/command.ts';
import { columnOfRelation, findPart, findRelation, refuseBuiltin, wrongKind } from '../commands/object-kinds.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, allAs, as, itemsOf, nameOfRange, stringsOf, syntaxError } from '../sql/ast.ts';
import { type AclChange, changedAcl, withoutOrphans } from './acl-changes.ts';
import { granteesIn, roleOf, rolesIn } from './roles.ts';

const invalidGrant = (message: string) => new SqlError(SqlState.invalidGrantOperation, message);

/** No name means ALL. */
function lettersOf(name: string | undefined, kind: AclClass): string {
  const { all, noun } = ACL_CLASSES[kind];
  if (name === undefined) return all;
  const privilege = name.toUpperCase().replace(/^TEMP$/, 'TEMPORARY');
  const letter = PRIVILEGES[privilege as Privilege];
  if (!letter) throw syntaxError(`unrecognized privilege type "${name}"`);
  if (!all.includes(letter)) throw invalidGrant(`invalid privilege type ${privilege} for ${noun}`);
  return letter;
}

const clausesOf = ({ privileges }: GrantStmt) => (privileges ? allAs(privileges, 'AccessPriv') : [{}]);

function* changeOf(statement: Statement, node: GrantStmt): Task<AclChange> {
  const grantees = granteesIn(statement, node.grantees);
  if (node.is_grant && node.grant_option && grantees.includes(PUBLIC))
    throw invalidGrant('grant options can only be granted to roles');
  if (node.grantor && roleOf(statement, node.grantor).oid !== statement.user)
    throw unsupported('a grantor other than the current user');
  for (const grantee of grantees) yield* dependOn(statement, grantee);
  return { grants: !!node.is_grant, grantees, option: !!node.grant_option, cascade: node.behavior === 'DROP_CASCADE' };
}

const IN_SCHEMA: Partial<Record<ObjectType, (object: CatalogObject) => boolean>> = {
  OBJECT_TABLE: ({ kind }) => kind === 'table' || kind === 'view' || kind === 'foreignTable',
  OBJECT_SEQUENCE: ({ kind }) => kind === 'sequence',
  OBJECT_FUNCTION: (object) => object.kind === 'routine' && !object.procedure,
  OBJECT_PROCEDURE: (object) => object.kind === 'routine' && object.procedure,
  OBJECT_ROUTINE: ({ kind }) => kind === 'routine',
};

function objectsNamed(
  statement: Statement,
  { targtype, objtype = 'OBJECT_TABLE' }: GrantStmt,
  name: Ast,
): CatalogObject[] {
  if (targtype === 'ACL_TARGET_ALL_IN_SCHEMA')
    return statement.catalog
      .childrenOf(requireSchema(statement, must(stringsOf([name])[0])).oid)
      .filter(must(IN_SCHEMA[objtype]));
  if (objtype !== 'OBJECT_TABLE') return [findPart(statement, objtype, name).object];
  const range = must(as(name, 'RangeVar'));
  const { object, kind } = findRelation(statement, nameOfRange(range));
  refuseBuiltin(statement, object);
  if (kind !== 'object' || object.kind === 'composite') throw wrongKind(must(range.relname), 'table');
  return [object];
}

/** The role in whose name the statement acts, and the part of `wanted` that it may pass on. */
function grantorOf(statement: Statement, object: CatalogObject, wanted: string, column?: Column): [Oid, string] {
  if (hasRightsOf(statement, object.owner)) return [object.owner, wanted];
  const acl = [...aclOf(object), ...(column?.acl ?? [])];
  const options = [...rolesOf(statement)].map((role): [Oid, string] => [
    role,
    lettersWhere(
      (letter) =>
        wanted.includes(letter) && acl.some(({ grantee, grantable }) => grantee === role && grantable.includes(letter)),
    ),
  ]);
  const best = options.reduce((most, other) => (other[1].length > most[1].length ? other : most));
  if (
    best[1] === '' &&
    !Object.keys(PRIVILEGES).some((privilege) => hasOnAnyColumn(statement, object, privilege as Privilege))
  )
    throw deniedFor(object);
  return best;
}

function withChange(
  statement: Statement,
  object: CatalogObject,
  change: AclChange,
  wanted: string,
  only?: readonly Column[],
): CatalogObject {
  const apply = (column?: Column) => {
    const [grantor, allowed] = grantorOf(statement, object, wanted, column);
    if (allowed !== wanted && (only || !column)) {
      const message = `${allowed ? 'not all' : 'no'} privileges ${change.grants ? 'were granted' : 'could be revoked'} for "${object.name}"`;
      statement.notice(message, {
        severity: 'WARNING',
        code: change.grants ? SqlState.privilegeNotGranted : SqlState.privilegeNotRevoked,
      });
    }
    return changedAcl(column ? (column.acl ?? []) : aclOf(object), change, grantor, allowed);
  };
  const acl = only ? object.acl : withoutOrphans(apply(), object.owner, change.cascade);
  if (!('columns' in object)) return { ...object, acl };
  // Revoking from a table revokes from each of its columns too.
  const columns = columnsOf(object).map((column) =>
    (only ? only.includes(column) : column.acl && !change.grants)
      ? { ...column, acl: withoutOrphans(apply(column), object.owner, change.cascade, acl) }
      : column,
  );
  return { ...object, acl, columns } as CatalogObject;
}

defineDdl(
  'GrantStmt',
  ({ is_grant }) => (is_grant ? 'GRANT' : 'REVOKE'),
  function* (statement, node) {
    const change = yield* changeOf(statement, node);
    for (const { oid } of (node.objects ?? []).flatMap((name) => objectsNamed(statement, node, name))) {
      let object = must(statement.catalog.find(oid));
      for (const { priv_name, cols } of clausesOf(node)) {
        if (cols && aclClassOf(object) !== 'r') throw invalidGrant('column privileges are only valid for relations');
        const columns = cols && stringsOf(cols).map((name) => columnOfRelation(object, name));
        object = withChange(
          statement,
          object,
          change,
          lettersOf(priv_name, columns ? 'c' : aclClassOf(object)),
          columns,
        );
      }
      yield* replaceObject(statement, object);
    }
  },
);

const DEFAULT_CLASSES: Partial<Record<ObjectType, AclClass>> = {
  OBJECT_TABLE: 'r',
  OBJECT_SEQUENCE: 's',
  OBJECT_FUNCTION: 'f',
  OBJECT_TYPE: 'T',
  OBJECT_SCHEMA: 'n',
};

defineDdl('AlterDefaultPrivilegesStmt', 'ALTER DEFAULT PRIVILEGES', function* (statement, { options, action = {} }) {
  const listed = (name: string) => itemsOf(allAs(options, 'DefElem').find(({ defname }) => defname === name)?.arg);
  const roles =
    listed('roles').length > 0 ? rolesIn(statement, listed('roles')) : [statement.catalog.get(statement.user, 'role')];
  const schemas = stringsOf(listed('schemas')).map((name) => requireSchema(statement, name).oid);
  const kind = DEFAULT_CLASSES[action.objtype ?? 'OBJECT_TABLE'];
  if (!kind) throw unsupported('default privileges on this kind of object');
  if (kind === 'n' && schemas.length > 0)
    throw invalidGrant('cannot use IN SCHEMA clause when using GRANT/REVOKE ON SCHEMAS');
  if (clausesOf(action).some(({ cols }) => cols)) throw invalidGrant('default privileges cannot be set for columns');
  const letters = clausesOf(action)
    .map(({ priv_name }) => lettersOf(priv_name, kind))
    .join('');
  const change = yield* changeOf(statement, action);
  const database = statement.catalog.get(statement.database, 'database');
  let entries = database.defaultPrivileges ?? [];
  for (const { oid: role, name } of roles) {
    if (!isMemberOf(statement, role)) throw denied(`must be member of role "${name}"`);
    for (const schema of schemas.length > 0 ? schemas : [0]) {
      const existing = entries.find((entry) => entry.role === role && entry.schema === schema && entry.class === kind);
      const builtin = schema === 0 ? defaultAcl(kind, role) : [];
      const acl = changedAcl(existing?.acl ?? builtin, change, role, letters);
      entries = entries.filter((entry) => entry !== existing);
      if (JSON.stringify(acl) !== JSON.stringify(builtin))
        entries = [...entries, { oid: existing?.oid ?? (yield* newOid(statement)), role, schema, class: kind, acl }];
    }
  }
  yield* replaceObject(statement, { ...database, defaultPrivileges: entries });
});
