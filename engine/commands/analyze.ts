// ANALYZE, and VACUUM, which has nothing else to do: stores drop old versions by themselves.

import type { VacuumRelation } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { findColumn, type Table } from '../../catalog/schema/objects.ts';
import { hasRightsOf } from '../../catalog/schema/privileges.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { inThisDatabase } from '../dictionary/dsdl.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, nameOfRange, optionsOf, stringsOf, syntaxError } from '../sql/ast.ts';
import { requireRelation } from '../sql/ranges.ts';
import { analyzeTable } from '../statistics/analyze.ts';
import { Statistics } from '../statistics/statistics.ts';
import { defineCommand } from './command.ts';

const MAX_WORKERS = 1024;
const OPTIONS = {
  ANALYZE: /^(verbose|skip_locked)$/,
  VACUUM:
    /^(verbose|skip_locked|analyze|full|freeze|disable_page_skipping|index_cleanup|process_toast|truncate|parallel)$/,
};

/** All columns are analyzed, whichever are named. */
function tablesNamed(statement: Statement, { relation: range, va_cols }: VacuumRelation): Table[] {
  const relation = requireRelation(statement, nameOfRange(must(range)));
  for (const [i, name] of stringsOf(va_cols).entries()) {
    if (stringsOf(va_cols).indexOf(name) < i)
      throw new SqlError(
        SqlState.duplicateColumn,
        `column "${name}" of relation "${relation.name}" appears more than once`,
      );
    if (!findColumn(relation, name))
      throw new SqlError(SqlState.undefinedColumn, `column "${name}" of relation "${relation.name}" does not exist`);
  }
  const withPartitions = (table: Table): Table[] => [
    table,
    ...statement.catalog
      .all('table')
      .filter(({ partitionOf }) => partitionOf?.table === table.oid)
      .flatMap(withPartitions),
  ];
  return relation.kind === 'table' ? withPartitions(relation) : [];
}

function checkOptions({ parallel = '0', index_cleanup, ...flags }: Readonly<Record<string, string>>): void {
  for (const [name, value] of Object.entries(flags))
    if (parseBoolean(value) === undefined) throw syntaxError(`${name} requires a Boolean value`);
  if (!(Number(parallel) >= 0 && Number(parallel) <= MAX_WORKERS))
    throw syntaxError(`parallel workers for vacuum must be between 0 and ${MAX_WORKERS}`);
  const { full = 'off', process_toast = 'on', disable_page_skipping = 'off' } = flags;
  if (
    parseBoolean(full) &&
    (Number(parallel) > 0 || !parseBoolean(process_toast) || parseBoolean(disable_page_skipping))
  )
    throw unsupported('VACUUM FULL with PARALLEL, DISABLE_PAGE_SKIPPING or without PROCESS_TOAST');
}

defineCommand('VacuumStmt', {
  *run(statement, { is_vacuumcmd, options, rels }) {
    const { node, catalog, session } = statement;
    const tag = is_vacuumcmd ? 'VACUUM' : 'ANALYZE';
    const given = Object.fromEntries(optionsOf(options));
    for (const name of Object.keys(given))
      if (!OPTIONS[tag].test(name)) throw syntaxError(`unrecognized ${tag} option "${name}"`);
    const analyzes = !is_vacuumcmd || parseBoolean(given.analyze ?? 'off');
    checkOptions(given);
    if (!analyzes && allAs(rels, 'VacuumRelation').some(({ va_cols }) => va_cols))
      throw new SqlError(
        SqlState.featureNotSupported,
        'ANALYZE option must be specified when a column list is provided',
      );
    if (is_vacuumcmd && (session.block === 'explicit' || session.inBatch))
      throw new SqlError(SqlState.activeSqlTransaction, 'VACUUM cannot run inside a transaction block');
    const tables = rels
      ? allAs(rels, 'VacuumRelation').flatMap((named) => tablesNamed(statement, named))
      : inThisDatabase(statement, catalog.all('table'));
    for (const table of analyzes ? tables : []) {
      if (
        hasRightsOf(statement, table.owner) ||
        hasRightsOf(statement, catalog.get(statement.database, 'database').owner)
      ) {
        yield* node.service(Statistics).publish(table.oid, yield* analyzeTable(node, catalog, statement.view, table));
      } else {
        const message = `skipping "${table.name}" --- only table or database owner can analyze it`;
        statement.notice(message, { severity: 'WARNING', code: SqlState.warning });
      }
    }
    return { tag };
  },
});

// A commit is durable once it is acknowledged, and each store takes its own checkpoints.
defineCommand('CheckPointStmt', {
  *run() {
    return { tag: 'CHECKPOINT' };
  },
});
