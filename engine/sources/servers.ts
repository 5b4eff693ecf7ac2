// What a server's options mean.
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Options, Server } from '../../catalog/schema/foreign.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { defineSetting, parseBoolean } from '../../catalog/settings.ts';
import type { OptionRules } from './wrapper.ts';

defineSetting({
  name: 'skerry.pushdown',
  initial: 'on',
  kind: 'bool',
  description: 'Lets attached sources compute the parts of a query that they compute exactly.',
});
defineSetting({
  name: 'skerry.source_timeout',
  initial: '30000',
  kind: 'integer',
  unit: 'ms',
  range: [0, 2 ** 31 - 1],
  description: 'How long an attached server may take to answer one request. 0 waits for ever.',
  planNeutral: true,
});

/** A lock that lasts longer than this is not another program's commit. */
const MAX_LOCK_WAIT_MS = 5000;

export const sourceTimeout = (env: Env): number => env.settings.number('skerry.source_timeout');
export const lockTimeout = (env: Env): number => Math.min(sourceTimeout(env) || Infinity, MAX_LOCK_WAIT_MS);

/** Where one node keeps a SQLite server's file or files. */
export interface Location {
  readonly node: NodeName;
  readonly pattern: string;
  readonly isGlob: boolean;
}

export const nodesOf = (options: Options): NodeName[] => options.node?.split(',').map((name) => name.trim()) ?? [];

export const locationsOf = ({ options, files }: Server): Location[] =>
  nodesOf(options).map((node) => ({
    node,
    pattern: (options[`path.${node}`] ?? options.path ?? '').replaceAll('{node}', node),
    isGlob: files !== undefined,
  }));

export const isWritable = (server: Server): boolean => parseBoolean(server.options.writable ?? 'off') === true;

export const serversIn = ({ catalog, database }: Env): Server[] =>
  catalog.all('server').filter(({ parent }) => parent === database);

export const ANY = /^/;
export const TLS_KEYS = { sslcert: ANY, sslkey: ANY };
/** postgres_fdw's own tuning options are accepted, so that its scripts run unchanged. */
export const TUNING = Object.fromEntries(
  'use_remote_estimate fetch_size batch_size fdw_startup_cost fdw_tuple_cost extensions async_capable keep_connections connect_timeout'
    .split(' ')
    .map((name) => [name, ANY]),
);

export const OPTIONS_OF = {
  mapping: { user: ANY, password: ANY, sslpassword: ANY, ...TLS_KEYS },
  table: { schema_name: ANY, table_name: ANY, incomplete: parseBoolean, ...TUNING },
  column: { column_name: ANY },
} satisfies Record<string, OptionRules>;

export function checkOptions(rules: OptionRules, options: Options): void {
  for (const [name, value] of Object.entries(options)) {
    const key = name.replace(/^path\..+/, 'path');
    const rule = Object.hasOwn(rules, key) ? rules[key] : undefined;
    if (!rule) {
      const hint = `Valid options in this context are: ${Object.keys(rules).join(', ')}`;
      throw new SqlError(SqlState.fdwInvalidOptionName, `invalid option "${name}"`, { hint });
    }
    if (rule instanceof RegExp ? !rule.test(value) : rule(value) === undefined)
      throw new SqlError(SqlState.invalidParameterValue, `invalid value for option "${name}": "${value}"`);
  }
}

/** Without the options that are empty. */
export const givenOptions = (entries: Record<string, string | undefined>): Options =>
  Object.fromEntries(Object.entries(entries).flatMap(([name, value]) => (value ? [[name, value]] : [])));
