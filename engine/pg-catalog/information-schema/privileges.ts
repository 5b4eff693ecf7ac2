// The information schema's views of roles and privileges.
import type { Env } from '../../../catalog/env.ts';
import {
  ACL_CLASSES,
  type Acl,
  mergedAcl,
  PRIVILEGES,
  type Privilege,
  PUBLIC,
} from '../../../catalog/schema/access.ts';
import type { SystemRow } from '../../../catalog/schema/builtins.ts';
import { columnsOf } from '../../../catalog/schema/dependencies.ts';
import { type CatalogObject, liveColumns } from '../../../catalog/schema/objects.ts';
import { aclOf, actingAs, hasRightsOf } from '../../../catalog/schema/privileges.ts';
import { roleRows } from '../define.ts';
import { allHere, nameOf } from '../inventory.ts';
import { exploded } from '../privilege-functions.ts';
import { allRoles, memberships } from '../roles.ts';
import { named, yesNo } from './common.ts';
import { specificName } from './routines.ts';
import { visibleTables } from './tables.ts';

roleRows('enabled_roles', (env) =>
  allRoles(env).flatMap(({ oid, name }) => (hasRightsOf(env, oid) ? { role_name: name } : [])),
);

const applicableRoles = (env: Env) =>
  memberships(env)
    .filter(({ member }) => hasRightsOf(env, member))
    .map(({ member, roleid, admin_option }) => ({
      grantee: nameOf(env, member),
      role_name: nameOf(env, roleid),
      is_grantable: yesNo(admin_option),
    }));

roleRows('applicable_roles', applicableRoles);
roleRows('administrable_role_authorizations', (env) =>
  applicableRoles(env).filter(({ is_grantable }) => is_grantable === 'YES'),
);

interface Granted {
  readonly object: CatalogObject;
  readonly row: SystemRow;
  readonly acl?: Acl;
}

/** Each kind has two views, and only the first lists what is granted to PUBLIC by others. */
function defineGrantViews(kind: string, letters: string, list: (env: Env) => Granted[]): void {
  for (const name of [`${kind}_privileges`, `role_${kind}_grants`]) {
    roleRows(name, (env) =>
      list(env).flatMap(({ object, row, acl = aclOf(object) }) =>
        acl
          .filter(
            ({ grantor, grantee }) =>
              hasRightsOf(env, grantor) || hasRightsOf(env, grantee) || (grantee === PUBLIC && name.startsWith(kind)),
          )
          .flatMap(exploded)
          .filter(({ privilege }) => letters.includes(PRIVILEGES[privilege as Privilege]))
          .map(({ grantor, grantee, privilege, grantable }) => ({
            ...row,
            grantor: nameOf(env, grantor),
            grantee: grantee === PUBLIC ? 'PUBLIC' : nameOf(env, grantee),
            privilege_type: kind === 'udt' ? 'TYPE USAGE' : privilege,
            is_grantable: yesNo(grantable || hasRightsOf(actingAs(env, grantee), object.owner)),
            with_hierarchy: yesNo(privilege === 'SELECT'),
          })),
      ),
    );
  }
}

defineGrantViews('table', ACL_CLASSES.r.all, (env) =>
  visibleTables(env).map((object) => ({ object, row: named(env, 'table', object) })),
);

defineGrantViews('column', ACL_CLASSES.c.all, (env) =>
  visibleTables(env).flatMap((object) =>
    liveColumns({ columns: columnsOf(object) }).map(({ name, acl = [] }) => ({
      object,
      row: { ...named(env, 'table', object), column_name: name },
      acl: mergedAcl([...aclOf(object), ...acl]),
    })),
  ),
);

defineGrantViews('routine', 'X', (env) =>
  allHere(env, 'routine').map((object) => ({
    object,
    row: { ...specificName(env, object), ...named(env, 'routine', object) },
  })),
);

defineGrantViews('udt', 'U', (env) =>
  allHere(env, 'composite').map((object) => ({ object, row: named(env, 'udt', object) })),
);

defineGrantViews('usage', 'U', (env) =>
  allHere(env, 'sequence', 'domain').map((object) => ({
    object,
    row: { ...named(env, 'object', object), object_type: object.kind.toUpperCase() },
  })),
);
