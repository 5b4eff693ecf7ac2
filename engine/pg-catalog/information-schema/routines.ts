// The information schema's views of users' routines and of attached sources.
import type { Env } from '../../../catalog/env.ts';
import { BOOTSTRAP_ROLE, type SystemRow } from '../../../catalog/schema/builtins.ts';
import type { Routine } from '../../../catalog/schema/definitions.ts';
import type { Options, Server } from '../../../catalog/schema/foreign.ts';
import type { Oid } from '../../../catalog/schema/objects.ts';
import { wrappers } from '../../sources/wrapper.ts';
import { catalogRows, roleRows } from '../define.ts';
import { mappingOptions, shownForeignTables, shownMappings, shownServers } from '../foreign.ts';
import { allHere, nameOf } from '../inventory.ts';
import { expressionText } from '../sql-text.ts';
import { named, owns, sees, typeFacts, typeName, yesNo } from './common.ts';

export const specificName = (env: Env, { parent, name, oid }: Routine) =>
  named(env, 'specific', { parent, name: `${name}_${oid}` });

const visibleRoutines = (env: Env) =>
  allHere(env, 'routine').filter((routine) => !routine.isOperator && sees(env, routine));

const dataType = (env: Env, type: Oid, prefix: string) => ({
  data_type: typeFacts(env, type).data_type,
  ...named(env, prefix, typeName(env, type)),
});

roleRows('routines', (env) =>
  visibleRoutines(env).map((routine) => ({
    ...specificName(env, routine),
    ...named(env, 'routine', routine),
    routine_type: routine.procedure ? 'PROCEDURE' : 'FUNCTION',
    ...(!routine.procedure && {
      ...dataType(env, routine.returns, 'type_udt'),
      dtd_identifier: '0',
      is_null_call: yesNo(routine.strict),
    }),
    routine_body: routine.language === 'sql' ? 'SQL' : 'EXTERNAL',
    routine_definition: owns(env, routine) ? routine.source : null,
    external_language: routine.language.toUpperCase(),
    parameter_style: 'GENERAL',
    is_deterministic: yesNo(routine.volatility === 'immutable'),
    sql_data_access: 'MODIFIES',
    schema_level_routine: 'YES',
    max_dynamic_result_sets: 0,
    security_type: routine.securityDefiner ? 'DEFINER' : 'INVOKER',
    as_locator: 'NO',
    is_udt_dependent: 'NO',
  })),
);

const MODES = { in: 'IN', out: 'OUT', inout: 'INOUT', variadic: 'IN', table: 'OUT' };

roleRows('parameters', (env) =>
  visibleRoutines(env).flatMap((routine) =>
    routine.parameters.map((parameter, i) => ({
      ...specificName(env, routine),
      ordinal_position: i + 1,
      parameter_mode: MODES[parameter.mode],
      is_result: 'NO',
      as_locator: 'NO',
      parameter_name: parameter.name,
      ...dataType(env, parameter.type, 'udt'),
      dtd_identifier: `${i + 1}`,
      parameter_default: (reader: Env) => parameter.default && expressionText(reader, parameter.default),
    })),
  ),
);

const optionRows = (row: SystemRow, options: Options = {}) =>
  Object.entries(options).map(([option_name, option_value]) => ({ ...row, option_name, option_value }));

const serverName = (env: Env, { name }: Server) => ({
  foreign_server_catalog: nameOf(env, env.database),
  foreign_server_name: name,
});
const wrapperName = (env: Env, name: string) => ({
  foreign_data_wrapper_catalog: nameOf(env, env.database),
  foreign_data_wrapper_name: name,
});

catalogRows('foreign_data_wrappers', (env) =>
  [...wrappers.keys()].map((name) => ({
    ...wrapperName(env, name),
    authorization_identifier: nameOf(env, BOOTSTRAP_ROLE),
  })),
);

const servers = (env: Env) =>
  shownServers(env)
    .filter((server) => sees(env, server))
    .map((server) => ({
      options: server.options,
      row: {
        ...serverName(env, server),
        ...wrapperName(env, server.wrapper),
        authorization_identifier: nameOf(env, server.owner),
      },
    }));

const tables = (env: Env) =>
  shownForeignTables(env)
    .filter((table) => sees(env, table))
    .map((table) => ({
      options: table.options,
      row: { ...named(env, 'foreign_table', table), ...serverName(env, env.catalog.get(table.server, 'server')) },
    }));

const mappings = (env: Env) =>
  shownMappings(env)
    .filter(({ server }) => sees(env, server))
    .map((mapping) => ({
      options: mappingOptions(env, mapping),
      row: {
        authorization_identifier: mapping.role === 0 ? 'PUBLIC' : mapping.user,
        ...serverName(env, mapping.server),
      },
    }));

for (const [name, list] of Object.entries({ foreign_server: servers, foreign_table: tables, user_mapping: mappings })) {
  roleRows(`${name}s`, (env) => list(env).map(({ row }) => row));
  roleRows(`${name}_options`, (env) => list(env).flatMap(({ row, options }) => optionRows(row, options)));
}
