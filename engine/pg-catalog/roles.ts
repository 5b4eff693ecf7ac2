// The catalog of roles, databases and settings.
import type { Env } from '../../catalog/env.ts';
import type { Role } from '../../catalog/schema/access.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { settingDefinitions } from '../../catalog/settings.ts';
import { arrayOf } from '../../catalog/types/array.ts';
import { showSetting } from '../commands/settings.ts';
import { aclArray, arrayOrNull, catalogRows, liveRows, optionsArray } from './define.ts';
import { allHere } from './inventory.ts';

export const allRoles = (env: Env): Role[] => [...env.catalog.all('role'), ...allHere(env, 'role')];

const HIDDEN = '********';

const roleRow = (role: Role) => ({
  oid: role.oid,
  rolname: role.name,
  rolsuper: role.superuser,
  rolinherit: !role.noInherit,
  rolcreaterole: role.createRole ?? role.oid === BOOTSTRAP_ROLE,
  rolcreatedb: role.createDatabase ?? role.oid === BOOTSTRAP_ROLE,
  rolcanlogin: !role.noLogin,
  rolreplication: role.replication ?? role.oid === BOOTSTRAP_ROLE,
  rolbypassrls: role.bypassRls ?? role.oid === BOOTSTRAP_ROLE,
  rolconnlimit: role.connectionLimit ?? -1,
  rolvaliduntil: role.validUntil,
  rolconfig: optionsArray(role.settings?.[0]),
});

catalogRows('pg_authid', (env) => allRoles(env).map((role) => ({ ...roleRow(role), rolpassword: role.password })));
catalogRows('pg_roles', (env) => allRoles(env).map((role) => ({ ...roleRow(role), rolpassword: HIDDEN })));

for (const name of ['pg_shadow', 'pg_user']) {
  catalogRows(name, (env) =>
    allRoles(env)
      .filter(({ noLogin }) => !noLogin)
      .map((role) => {
        const row = roleRow(role);
        return {
          usename: role.name,
          usesysid: role.oid,
          usecreatedb: row.rolcreatedb,
          usesuper: role.superuser,
          userepl: row.rolreplication,
          usebypassrls: row.rolbypassrls,
          passwd: name === 'pg_shadow' ? role.password : HIDDEN,
          valuntil: role.validUntil,
          useconfig: row.rolconfig,
        };
      }),
  );
}

export const memberships = (env: Env) =>
  allRoles(env).flatMap(({ oid: member, memberOf = [] }) =>
    memberOf.map(({ role, grantor, admin }) => ({ roleid: role, member, grantor, admin_option: admin })),
  );

catalogRows('pg_auth_members', memberships);

catalogRows('pg_group', (env) =>
  allRoles(env)
    .filter(({ noLogin }) => noLogin)
    .map(({ oid, name }) => ({
      groname: name,
      grosysid: oid,
      grolist: arrayOf(memberships(env).flatMap(({ roleid, member }) => (roleid === oid ? member : []))),
    })),
);

const UTF8_NUMBER = 6;
export const TABLESPACES = { pg_default: 1663, pg_global: 1664 };

catalogRows('pg_tablespace', () =>
  Object.entries(TABLESPACES).map(([spcname, oid]) => ({ oid, spcname, spcowner: BOOTSTRAP_ROLE })),
);

catalogRows('pg_database', ({ catalog }) =>
  catalog.all('database').map((database) => ({
    oid: database.oid,
    datname: database.name,
    datdba: database.owner,
    encoding: UTF8_NUMBER,
    datlocprovider: 'c',
    datistemplate: database.isTemplate,
    datallowconn: !database.refusesConnections,
    datconnlimit: database.connectionLimit ?? -1,
    dattablespace: TABLESPACES.pg_default,
    datcollate: 'C',
    datctype: 'C',
    datacl: aclArray(database.acl),
  })),
);

catalogRows('pg_db_role_setting', ({ catalog }) =>
  [
    ...catalog
      .all('database')
      .map(({ oid, settings }) => ({ setdatabase: oid, setrole: 0, setconfig: optionsArray(settings) })),
    ...catalog.all('role').flatMap(({ oid, settings = {} }) =>
      Object.entries(settings).map(([database, values]) => ({
        setdatabase: Number(database),
        setrole: oid,
        setconfig: optionsArray(values),
      })),
    ),
  ].filter(({ setconfig, setdatabase }) => setconfig && (setdatabase === 0 || catalog.find(setdatabase))),
);

catalogRows('pg_default_acl', ({ catalog, database }) =>
  (catalog.get(database, 'database').defaultPrivileges ?? [])
    .filter(({ schema }) => schema === 0 || catalog.find(schema))
    .map((entry) => ({
      oid: entry.oid,
      defaclrole: entry.role,
      defaclnamespace: entry.schema,
      defaclobjtype: entry.class === 's' ? 'S' : entry.class,
      defaclacl: aclArray(entry.acl),
    })),
);

liveRows('pg_settings', ({ session, settings }) =>
  [...settingDefinitions()]
    .sort()
    .filter(([key]) => !['role', 'session_authorization', 'is_superuser'].includes(key))
    .map(([key, { name, unit, description, kind, range, choices, initial, readOnly, superuserOnly }]) => ({
      name,
      setting: unit ? settings.text(key) : showSetting(session, key),
      unit,
      category: name.startsWith('skerry.') ? 'Skerry' : 'PostgreSQL',
      short_desc: description,
      context: readOnly ? 'internal' : superuserOnly ? 'superuser' : 'user',
      vartype: kind,
      source: key in settings.changed ? 'session' : 'default',
      min_val: range?.[0].toString(),
      max_val: range?.[1].toString(),
      enumvals: arrayOrNull(choices),
      boot_val: initial,
      reset_val: session.initialSettings.text(key),
      pending_restart: false,
    })),
);
