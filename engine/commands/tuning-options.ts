// PostgreSQL's own options for tables, indexes and columns. They change nothing here, but are checked and kept, so
// that a dump restores into PostgreSQL.
import { invalidParameter, SqlError, SqlState } from '../../catalog/errors.ts';
import { ownEntry } from '../../catalog/own-entry.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { type Ast, allAs, optionsOf, syntaxError } from '../sql/ast.ts';

export type Options = Readonly<Record<string, string>>;
type Test = (value: string) => boolean;

const MAX_INT = 2 ** 31 - 1;
const number =
  (min: number, max = MAX_INT): Test =>
  (value) =>
    value.trim() !== '' && Number(value) >= min && Number(value) <= max;
const flag: Test = (value) => parseBoolean(value) !== undefined;
const flagOrAuto: Test = (value) => flag(value) || value.toLowerCase() === 'auto';
const fillfactor = number(10, 100);

const VACUUM = {
  autovacuum_enabled: flag,
  autovacuum_vacuum_threshold: number(0),
  autovacuum_vacuum_insert_threshold: number(-1),
  autovacuum_vacuum_scale_factor: number(0, 100),
  autovacuum_vacuum_insert_scale_factor: number(0, 100),
  autovacuum_vacuum_cost_delay: number(0, 100),
  autovacuum_vacuum_cost_limit: number(1, 10_000),
  autovacuum_freeze_min_age: number(0, 1e9),
  autovacuum_freeze_max_age: number(1e5, 2e9),
  autovacuum_freeze_table_age: number(0, 2e9),
  autovacuum_multixact_freeze_min_age: number(0, 1e9),
  autovacuum_multixact_freeze_max_age: number(1e4, 2e9),
  autovacuum_multixact_freeze_table_age: number(0, 2e9),
  log_autovacuum_min_duration: number(-1),
  vacuum_index_cleanup: flagOrAuto,
  vacuum_truncate: flag,
};

/** By what they are options of. For an index, that is its method. */
const KNOWN: Readonly<Record<string, Readonly<Record<string, Test>>>> = {
  table: {
    ...VACUUM,
    fillfactor,
    autovacuum_analyze_threshold: number(0),
    autovacuum_analyze_scale_factor: number(0, 100),
    toast_tuple_target: number(128, 8160),
    parallel_workers: number(0, 1024),
    user_catalog_table: flag,
  },
  toast: VACUUM,
  column: { n_distinct: number(-1, Infinity), n_distinct_inherited: number(-1, Infinity) },
  btree: { fillfactor, deduplicate_items: flag, vacuum_cleanup_index_scale_factor: number(0, 1e10) },
  hash: { fillfactor },
  gist: { fillfactor, buffering: flagOrAuto },
  spgist: { fillfactor },
  gin: { fastupdate: flag, gin_pending_list_limit: number(64) },
  brin: { pages_per_range: number(1, 131_072), autosummarize: flag },
};

const testOf = (kind: string, name: string) => ownEntry(ownEntry(KNOWN, kind) ?? {}, name);

/** A table has Skerry's storage options too, which `storage-options.ts` checks. Those of its TOAST table are dropped. */
export function checkedOptions(kind: string, nodes: readonly Ast[] | undefined): Options {
  const spaces = allAs(nodes, 'DefElem').map(({ defnamespace }) => defnamespace);
  const kept = new Map<string, string>();
  for (const [i, [name, value]] of optionsOf(nodes).entries()) {
    const space = spaces[i];
    if (space !== undefined && (space !== 'toast' || kind !== 'table'))
      throw invalidParameter(`unrecognized parameter namespace "${space}"`);
    const test = testOf(space ?? kind, name);
    if (!test && (space || (kind !== 'table' && kind !== 'view')))
      throw invalidParameter(`unrecognized parameter "${name}"`);
    if (test?.(value) === false) throw invalidParameter(`invalid value for option "${name}": ${value}`);
    if (space) continue;
    if (kept.has(name)) throw invalidParameter(`parameter "${name}" specified more than once`);
    kept.set(name, value);
  }
  return Object.fromEntries(kept);
}

/** For `SET (...)` and `RESET (...)`. */
export function changedOptions(
  kind: string,
  old: Options | undefined,
  nodes: readonly Ast[],
  resets: boolean,
): Options {
  const written = allAs(nodes, 'DefElem');
  if (resets && written.some(({ arg }) => arg)) throw syntaxError('RESET must not include values for parameters');
  const others = Object.entries(old ?? {}).filter(
    ([name]) => !written.some(({ defname, defnamespace }) => defname === name && !defnamespace),
  );
  return { ...Object.fromEntries(others), ...(!resets && checkedOptions(kind, nodes)) };
}

export function checkTablespace(name: string | undefined): void {
  if (name === 'pg_global') throw invalidParameter('only shared relations can be placed in pg_global tablespace');
  if (name && name !== 'pg_default')
    throw new SqlError(SqlState.undefinedObject, `tablespace "${name}" does not exist`);
}

export function checkTableMethod(name: string | undefined): void {
  if (name && name !== 'heap') throw new SqlError(SqlState.undefinedObject, `access method "${name}" does not exist`);
}
