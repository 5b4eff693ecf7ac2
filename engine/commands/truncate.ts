import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { partitionsOf } from '../../catalog/schema/partitions.ts';
import type { Task } from '../../storage/stream.ts';
import { fireStatementTriggers } from '../routines/triggers.ts';
import type { Statement } from '../session/statement.ts';
import { allAs } from '../sql/ast.ts';
import { referencesInto } from '../tables/foreign-keys.ts';
import { lockForChange, replaceObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { requireTable } from './object-kinds.ts';
import { restartSequence } from './restart-sequence.ts';
import { placementOf } from './storage-options.ts';

/** Gives a table new, empty storage. Snapshots from before keep reading the old. */
export function* emptyTable(statement: Statement, table: Table): Task<Table> {
  const emptied = { ...table, placement: yield* placementOf(statement, table) };
  yield* replaceObject(statement, emptied);
  return emptied;
}

defineDdl('TruncateStmt', 'TRUNCATE TABLE', function* (statement, { relations, restart_seqs, behavior }) {
  const { catalog } = statement;
  const tables = new Set<Table>();
  for (const range of allAs(relations, 'RangeVar')) {
    const table = requireTable(statement, range);
    if (table.partitioning && !range.inh)
      throw new SqlError(SqlState.wrongObjectType, 'cannot truncate only a partitioned table');
    tables.add(table);
  }
  for (const table of tables) for (const partition of partitionsOf(catalog, table.oid)) tables.add(partition);
  for (const table of tables) {
    for (const partition of partitionsOf(catalog, table.oid)) tables.add(partition);
    for (const { from } of referencesInto(catalog, table)) {
      if (tables.has(from)) continue;
      if (behavior !== 'DROP_CASCADE') {
        throw new SqlError(
          SqlState.featureNotSupported,
          'cannot truncate a table referenced in a foreign key constraint',
          {
            detail: `Table "${from.name}" references "${table.name}".`,
            hint: `Truncate table "${from.name}" at the same time, or use TRUNCATE ... CASCADE.`,
          },
        );
      }
      statement.notice(`truncate cascades to table "${from.name}"`);
      tables.add(from);
    }
  }
  for (const table of tables) yield* lockForChange(statement, table.oid);
  for (const table of tables) yield* fireStatementTriggers(statement, table, 'before', 'truncate');
  for (const { oid } of tables) {
    yield* emptyTable(statement, statement.catalog.get(oid, 'table'));
    for (const sequence of restart_seqs ? catalog.all('sequence') : [])
      if (sequence.ownedBy?.table === oid) yield* restartSequence(statement, sequence);
  }
  for (const table of tables) yield* fireStatementTriggers(statement, table, 'after', 'truncate');
});
