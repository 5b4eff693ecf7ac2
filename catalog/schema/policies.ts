// Row security's definitions, and whom they bind.
import type { Described, StoredQuery } from './definitions.ts';
import type { CatalogObject, Oid } from './objects.ts';
import { type Actor, findRole, hasRightsOf, isSuperuser } from './privileges.ts';

export type PolicyCommand = 'select' | 'insert' | 'update' | 'delete';

export interface Policy extends Described {
  readonly oid: Oid;
  readonly name: string;
  readonly command: PolicyCommand | 'all';
  readonly permissive: boolean;
  readonly roles: readonly Oid[];
  /** Each is kept as `SELECT FROM table WHERE condition`. */
  readonly using?: StoredQuery;
  readonly check?: StoredQuery;
}

export const policiesOf = (object: CatalogObject): readonly Policy[] =>
  (object.kind === 'table' && object.policies) || [];

export function isUnderPolicies(actor: Actor, table: CatalogObject): boolean {
  if (table.kind !== 'table' || !table.rowSecurity) return false;
  if (isSuperuser(actor) || findRole(actor.catalog, actor.user)?.bypassRls) return false;
  return table.forcesRowSecurity === true || !hasRightsOf(actor, table.owner);
}
