// ANALYZE, and VACUUM, which has nothing else to do: stores drop old versions by themselves.
import type { VacuumRelation } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { findColumn, type Table } from '../../catalog/schema/objects.ts';
import { hasRightsOf } from '../../catalog/schema/privileges.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { inThisDatabase } from '../dictionary/dsdl.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, nameOfRange, optionsOf, stringsOf, syntaxError } from '../sql/ast.ts';
import { requireRelation } from '../sql/from.ts';
import { analyzeTable } from '../statistics/analyze.ts';
import { Statistics } from '../statistics/statistics.ts';
import { defineCommand } from './command.ts';

const OPTIONS = {
  ANALYZE: /^(verbose|skip_locked)$/,
  VACUUM:
    /^(verbose|skip_locked|analyze|full|freeze|disable_page_skipping|index_cleanup|process_toast|truncate|parallel)$/,
};

/** All columns are analyzed, whichever are named. */
function tablesNamed(statement: Statement, { relation: range, va_cols }: VacuumRelation): Table[] {
  const relation = requireRelation(statement, nameOfRange(must(range)));
  for (const name of stringsOf(va_cols)) {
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

defineCommand('VacuumStmt', {
  *run(statement, { is_vacuumcmd, options, rels }) {
    const { node, catalog, session } = statement;
    const tag = is_vacuumcmd ? 'VACUUM' : 'ANALYZE';
    const given = Object.fromEntries(optionsOf(options));
    for (const name of Object.keys(given))
      if (!OPTIONS[tag].test(name)) throw syntaxError(`unrecognized ${tag} option "${name}"`);
    if (is_vacuumcmd && (session.block === 'explicit' || session.inBatch))
      throw new SqlError(SqlState.activeSqlTransaction, 'VACUUM cannot run inside a transaction block');
    const tables = rels
      ? allAs(rels, 'VacuumRelation').flatMap((named) => tablesNamed(statement, named))
      : inThisDatabase(statement, catalog.all('table'));
    for (const table of !is_vacuumcmd || parseBoolean(given.analyze ?? 'off') ? tables : []) {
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
