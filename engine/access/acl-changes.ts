// What a GRANT or a REVOKE does to one list of privileges.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { type Acl, type Grant, lettersWhere, mergedAcl } from '../../catalog/schema/access.ts';
import type { Oid } from '../../catalog/schema/objects.ts';

export interface AclChange {
  readonly grants: boolean;
  readonly grantees: readonly Oid[];
  /** WITH GRANT OPTION, or GRANT OPTION FOR. */
  readonly option: boolean;
  readonly cascade: boolean;
}

const without = (letters: string, removed: string) =>
  lettersWhere((letter) => letters.includes(letter) && !removed.includes(letter));

export function changedAcl(acl: Acl, { grants, grantees, option }: AclChange, grantor: Oid, privileges: string): Acl {
  if (grants)
    return mergedAcl([
      ...acl,
      ...grantees.map((grantee) => ({ grantee, grantor, privileges, grantable: option ? privileges : '' })),
    ]);
  const reduced = (grant: Grant) => ({
    ...grant,
    privileges: option ? grant.privileges : without(grant.privileges, privileges),
    grantable: without(grant.grantable, privileges),
  });
  return mergedAcl(
    acl.map((grant) => (grant.grantor === grantor && grantees.includes(grant.grantee) ? reduced(grant) : grant)),
  );
}

/** Leaves only what a chain of grant options still leads to from the owner. `wider` is the table's list, for a column's. */
export function withoutOrphans(acl: Acl, owner: Oid, cascade: boolean, wider: Acl = []): Acl {
  const options = groupBy(
    [...wider, ...acl].filter(({ grantable }) => grantable !== ''),
    ({ grantor }) => grantor,
  );
  const holders = (letter: string) => {
    const found = new Set([owner]);
    for (const role of found)
      for (const { grantee, grantable } of options.get(role) ?? []) if (grantable.includes(letter)) found.add(grantee);
    return found;
  };
  return mergedAcl(
    acl.map((grant) => {
      if (grant.grantor === owner) return grant;
      const lost = lettersWhere((letter) => grant.privileges.includes(letter) && !holders(letter).has(grant.grantor));
      if (lost && !cascade)
        throw new SqlError(SqlState.dependentObjectsStillExist, 'dependent privileges exist', {
          hint: 'Use CASCADE to revoke them too.',
        });
      return { ...grant, privileges: without(grant.privileges, lost), grantable: without(grant.grantable, lost) };
    }),
  );
}

/** The list after its object passes from one owner to another. */
export function handedOver(acl: Acl, from: Oid, to: Oid): Acl {
  const moved = (role: Oid) => (role === from ? to : role);
  return mergedAcl(acl.map((grant) => ({ ...grant, grantee: moved(grant.grantee), grantor: moved(grant.grantor) })));
}
