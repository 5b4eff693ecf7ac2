// Every change to the catalog passes here, so a command needs no checks of its own to be safe.
import { defaultAcl, mergedAcl } from '../../catalog/schema/access.ts';
import type { CatalogObject, Oid } from '../../catalog/schema/objects.ts';
import {
  aclClassOf,
  denied,
  isMemberOf,
  isSuperuser,
  requireOwner,
  requirePrivilege,
} from '../../catalog/schema/privileges.ts';
import type { Task } from '../../storage/stream.ts';
import type { Result } from '../session/result.ts';
import type { Statement } from '../session/statement.ts';
import type { Ast } from '../sql/ast.ts';

/**
 * What the running command's role must have. With `owner` it must own all that it changes. With `named`, its rights
 * over what it names have been checked, and those reach as far as a CASCADE does. It is absent for a superuser's
 * commands and the node's own work.
 */
export type Guard = 'owner' | 'named';

/** Called before an object is locked, and so before any of its rows are read. */
export function checkChange(statement: Statement, oid: Oid): void {
  const object = statement.session.guard === 'owner' && statement.catalog.find(oid);
  if (object) requireOwner(statement, object);
}

/** For an object that is created, or moved to another schema. */
export function checkPlacing(statement: Statement, object: CatalogObject): void {
  const { session, catalog } = statement;
  const isChosen = object.kind === 'database' || (object.kind === 'schema' && object.parent === statement.database);
  if (session.guard && isChosen && !isMemberOf(statement, object.owner))
    throw denied(`must be member of role "${catalog.find(object.owner)?.name}"`);
  const parent = session.guard && object.parent !== session.temporarySchema && catalog.find(object.parent);
  const isOfNewDatabase = parent && parent.kind === 'database' && parent.oid !== statement.database;
  if (parent && !isOfNewDatabase && object.kind !== 'cast')
    requirePrivilege(statement, parent, object.oid === session.temporarySchema ? 'TEMPORARY' : 'CREATE');
}

/** A new object gets its owner's default privileges, and a definition that replaces another keeps that one's. */
export function withPrivileges(
  { catalog, database }: Statement,
  object: CatalogObject,
  previous?: CatalogObject,
): CatalogObject {
  if (previous) return object.acl || !previous.acl ? object : { ...object, acl: previous.acl };
  const holder = catalog.find(database);
  if (object.acl || object.parent === 0 || holder?.kind !== 'database' || object.kind === 'extension') return object;
  const kind = aclClassOf(object);
  const [general, local] = [0, object.parent].map((schema) =>
    holder.defaultPrivileges?.find(
      (entry) => entry.role === object.owner && entry.class === kind && entry.schema === schema,
    ),
  );
  if (!general && !local) return object;
  return { ...object, acl: mergedAcl([...(general?.acl ?? defaultAcl(kind, object.owner)), ...(local?.acl ?? [])]) };
}

let guardFor = (_statement: Statement, _command: Ast): Guard => 'owner';

/** The checks of each kind of command come from `commands.ts`, which needs the commands themselves. */
export function defineGuard(check: typeof guardFor): void {
  guardFor = check;
}

/** Runs a command with its role's rights. */
export function* guarded(statement: Statement, ast: Ast, command: Task<Result>): Task<Result> {
  const { session } = statement;
  const outer = session.guard;
  session.guard = isSuperuser(statement) ? undefined : guardFor(statement, ast);
  try {
    return yield* command;
  } finally {
    session.guard = outer;
  }
}
