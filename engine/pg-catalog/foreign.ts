// The catalog of attached sources. What `--attach` made reports as ordinary tables, so its server is left out.
import type { Env } from '../../catalog/env.ts';
import { PUBLIC } from '../../catalog/schema/access.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import type { ForeignTable, Options, Server, UserMapping } from '../../catalog/schema/foreign.ts';
import { isSuperuser } from '../../catalog/schema/privileges.ts';
import { wrapperOf, wrappers } from '../sources/wrapper.ts';
import { aclArray, catalogRows, optionsArray, roleRows } from './define.ts';
import { allHere, nameOf } from './inventory.ts';

export const shownServers = (env: Env): Server[] =>
  allHere(env, 'server').filter(({ imports }) => imports.length === 0 || imports.some(({ attached }) => !attached));

export const shownForeignTables = (env: Env): ForeignTable[] =>
  allHere(env, 'foreignTable').filter(({ origin }) => origin !== 'attached');

export const shownMappings = (env: Env) =>
  shownServers(env).flatMap((server) =>
    server.mappings.map((mapping) => ({
      ...mapping,
      server,
      user: mapping.role === PUBLIC ? 'public' : nameOf(env, mapping.role),
    })),
  );

/** They may hold a password. */
export const mappingOptions = (env: Env, { options }: UserMapping): Options | undefined =>
  isSuperuser(env) ? options : undefined;

catalogRows('pg_foreign_data_wrapper', () =>
  [...wrappers.values()].map(({ name, oid }) => ({ oid, fdwname: name, fdwowner: BOOTSTRAP_ROLE })),
);

catalogRows('pg_foreign_server', (env) =>
  shownServers(env).map(({ oid, name, owner, wrapper, acl, options }) => ({
    oid,
    srvname: name,
    srvowner: owner,
    srvfdw: wrapperOf({ wrapper }).oid,
    srvacl: aclArray(acl),
    srvoptions: optionsArray(options),
  })),
);

catalogRows('pg_foreign_table', (env) =>
  shownForeignTables(env).map(({ oid, server, options }) => ({
    ftrelid: oid,
    ftserver: server,
    ftoptions: optionsArray(options),
  })),
);

roleRows('pg_user_mapping', (env) =>
  shownMappings(env).map((mapping) => ({
    oid: mapping.oid,
    umuser: mapping.role,
    umserver: mapping.server.oid,
    umoptions: optionsArray(mappingOptions(env, mapping)),
  })),
);

roleRows('pg_user_mappings', (env) =>
  shownMappings(env).map((mapping) => ({
    umid: mapping.oid,
    srvid: mapping.server.oid,
    srvname: mapping.server.name,
    umuser: mapping.role,
    usename: mapping.user,
    umoptions: optionsArray(mappingOptions(env, mapping)),
  })),
);
