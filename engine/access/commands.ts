// The rights that a command needs, where owning everything that it changes is too much or too little to ask.

import type { ObjectType, RangeVar } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Privilege } from '../../catalog/schema/access.ts';
import type { CatalogObject } from '../../catalog/schema/objects.ts';
import { findColumn, keyColumns, primaryKeyOf } from '../../catalog/schema/objects.ts';
import {
  denied,
  deniedFor,
  findRole,
  hasPrivilege,
  hasRightsOf,
  requireOwner,
  requirePrivilege,
} from '../../catalog/schema/privileges.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { regprocedure } from '../../catalog/types/reg.ts';
import { findPart, findRelation } from '../commands/object-kinds.ts';
import { builtinTriggerNamed } from '../routines/builtin-triggers.ts';
import type { Statement } from '../session/statement.ts';
import {
  type Ast,
  type AstKind,
  type AstOf,
  allAs,
  as,
  describeKind,
  kindOf,
  nameOfRange,
  stringsOf,
} from '../sql/ast.ts';
import { defineGuard, type Guard } from './changes.ts';
import { nodesOfKind, requireUsage } from './queries.ts';
import { requireDatabase, requireManagerOf } from './roles.ts';

const MISSING: readonly string[] = [
  SqlState.undefinedTable,
  SqlState.undefinedObject,
  SqlState.undefinedFunction,
  SqlState.invalidSchemaName,
  SqlState.invalidCatalogName,
];

/** What does not exist is for the command itself to report or skip. */
function ifFound(statement: Statement, find: () => CatalogObject, check: (object: CatalogObject) => void): void {
  let object: CatalogObject;
  try {
    object = find();
  } catch (error) {
    if (error instanceof SqlError && MISSING.includes(error.code)) return;
    throw error;
  }
  requireUsage(statement, object.parent);
  check(object);
}

const onRelation = (statement: Statement, range: RangeVar | undefined, check: (object: CatalogObject) => void) =>
  range && ifFound(statement, () => findRelation(statement, nameOfRange(range)).object, check);

const needs = (statement: Statement, range: RangeVar | undefined, ...privileges: Privilege[]) =>
  onRelation(statement, range, (object) => requirePrivilege(statement, object, ...privileges));

function requireControl(statement: Statement, object: CatalogObject): void {
  if (object.kind === 'role') requireManagerOf(statement, object);
  else requireOwner(statement, object);
}

const ownsRelation = (statement: Statement, range: RangeVar | undefined) =>
  onRelation(statement, range, (object) => requireOwner(statement, object));

const onNamed = (
  statement: Statement,
  type: ObjectType | undefined,
  name: Ast,
  check = (object: CatalogObject) => requireControl(statement, object),
) => ifFound(statement, () => findPart(statement, must(type), name).object, check);

/** A foreign key tells whether a value is in another table, and LIKE copies its definition. */
function checkBorrowed(statement: Statement, node: unknown): void {
  for (const { pktable, pk_attrs } of nodesOfKind(node, 'Constraint')) {
    onRelation(statement, pktable, (table) => {
      if (table.kind !== 'table') return;
      const key = primaryKeyOf(table);
      const columns = pk_attrs
        ? stringsOf(pk_attrs).map((name) => findColumn(table, name))
        : (key ? keyColumns(key) : []).map((number) => table.columns[number - 1]);
      if (!columns.every((column) => hasPrivilege(statement, table, 'REFERENCES', column))) throw deniedFor(table);
    });
  }
  for (const { relation } of nodesOfKind(node, 'TableLikeClause'))
    onRelation(statement, relation, (source) => requirePrivilege(statement, source, 'SELECT', 'USAGE'));
}

type Check<K extends AstKind> = (statement: Statement, node: AstOf<K>) => void;

const checksItself = () => {};

/** After these, the command may change whatever it has to. */
const NAMED: { readonly [K in AstKind]?: Check<K> } = {
  CreateStmt(statement, node) {
    for (const parent of allAs(node.inhRelations, 'RangeVar')) ownsRelation(statement, parent);
    checkBorrowed(statement, node);
  },
  AlterTableStmt(statement, node) {
    ownsRelation(statement, node.relation);
    for (const { name } of nodesOfKind(node, 'PartitionCmd')) ownsRelation(statement, name);
    checkBorrowed(statement, node);
  },
  DropStmt(statement, { removeType, objects = [] }) {
    for (const name of objects) {
      onNamed(statement, removeType, name, (object) => {
        const schema = statement.catalog.find(object.parent);
        const ownsSchema = schema?.kind === 'schema' && hasRightsOf(statement, schema.owner);
        if (!ownsSchema || removeType === 'OBJECT_POLICY') requireOwner(statement, object);
      });
    }
  },
  RenameStmt(statement, { renameType, relation, object, subname }) {
    if (relation) return void ownsRelation(statement, relation);
    const type = renameType === 'OBJECT_DOMCONSTRAINT' ? 'OBJECT_DOMAIN' : renameType;
    if (type === 'OBJECT_SCHEMA')
      requirePrivilege(statement, statement.catalog.get(statement.database, 'database'), 'CREATE');
    if (type === 'OBJECT_DATABASE' && !findRole(statement.catalog, statement.user)?.createDatabase)
      throw denied('permission denied to rename database');
    onNamed(statement, type, object ?? { String: { sval: subname } });
  },
  AlterObjectSchemaStmt(statement, { objectType, relation, object }) {
    if (relation) ownsRelation(statement, relation);
    else onNamed(statement, objectType, must(object));
  },
  CreatePolicyStmt: (statement, { table }) => ownsRelation(statement, table),
  AlterPolicyStmt: (statement, { table }) => ownsRelation(statement, table),
  CommentStmt: (statement, { objtype, object }) => onNamed(statement, objtype, must(object)),
  TruncateStmt(statement, { relations, behavior }) {
    for (const range of allAs(relations, 'RangeVar')) {
      onRelation(statement, range, (named) => {
        const tables = new Set([named]);
        for (const table of tables) {
          requirePrivilege(statement, table, 'TRUNCATE');
          if (behavior === 'DROP_CASCADE')
            for (const { from } of statement.catalog.referencesTo(table.oid)) tables.add(from);
        }
      });
    }
  },
  CreateTrigStmt(statement, { relation, funcname, replace }) {
    if (replace) ownsRelation(statement, relation);
    needs(statement, relation, 'TRIGGER');
    if (builtinTriggerNamed(stringsOf(funcname))) return;
    const signature = `${stringsOf(funcname).map(quoteIdentifier).join('.')}()`;
    const routine = statement.catalog.objects.get(regprocedure.parse(signature, statement));
    if (routine) requirePrivilege(statement, routine, 'EXECUTE');
  },
  LockStmt(statement, { relations, mode = 8 }) {
    const enough: Privilege[] =
      mode === 1
        ? ['SELECT']
        : mode === 3
          ? ['INSERT', 'UPDATE', 'DELETE', 'TRUNCATE']
          : ['UPDATE', 'DELETE', 'TRUNCATE'];
    for (const range of allAs(relations, 'RangeVar')) needs(statement, range, ...enough);
  },
  CreatedbStmt(statement) {
    if (!findRole(statement.catalog, statement.user)?.createDatabase)
      throw denied('permission denied to create database');
  },
  DropdbStmt: (statement, { dbname }) =>
    ifFound(
      statement,
      () => requireDatabase(statement, dbname),
      (database) => requireOwner(statement, database),
    ),
  AlterDomainStmt: (statement, { typeName }) => onNamed(statement, 'OBJECT_DOMAIN', { TypeName: { names: typeName } }),
  AlterDatabaseStmt(statement, { dbname, options }) {
    requireOwner(statement, requireDatabase(statement, dbname));
    if (allAs(options, 'DefElem').some(({ defname }) => defname === 'owner'))
      throw denied('use ALTER DATABASE ... OWNER TO');
  },
  DiscardStmt: checksItself,
  AlterOwnerStmt: checksItself,
  AlterDefaultPrivilegesStmt: checksItself,
  GrantStmt: checksItself,
  GrantRoleStmt: checksItself,
  CreateRoleStmt: checksItself,
  AlterRoleStmt: checksItself,
  AlterRoleSetStmt: checksItself,
  DropRoleStmt: checksItself,
  DropOwnedStmt: checksItself,
  ReassignOwnedStmt: checksItself,
};

/** These read their relation before they lock it. */
const OWNED: readonly AstKind[] = ['IndexStmt', 'RefreshMatViewStmt', 'ReindexStmt', 'ClusterStmt'];

/** These reach the server's files or other servers. */
const SUPERUSERS_ONLY = /Foreign|Fdw|UserMapping|CheckPoint|AlterSystem/;

function guardFor(statement: Statement, ast: Ast): Guard {
  const kind = kindOf(ast);
  const node: unknown = as(ast, kind);
  if (SUPERUSERS_ONLY.test(kind) || as(ast, 'AlterTableStmt')?.objtype === 'OBJECT_FOREIGN_TABLE')
    throw denied(`must be superuser to run ${describeKind(kind)}`);
  if (OWNED.includes(kind)) ownsRelation(statement, (node as { relation?: RangeVar }).relation);
  const check = NAMED[kind] as Check<AstKind> | undefined;
  check?.(statement, node as never);
  return check ? 'named' : 'owner';
}

defineGuard(guardFor);
