import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { ForeignTable, Oid, Table } from '../../catalog/schema/objects.ts';
import { isWritable } from './servers.ts';

/** A write to a source is bound as one to a table would be. Only the parts that both kinds have are read. */
export function writableSource(catalog: Catalog, table: ForeignTable): Table {
  const server = catalog.get(table.server, 'server');
  if (!isWritable(server)) {
    throw new SqlError(SqlState.insufficientPrivilege, `permission denied: "${table.name}" is read-only`, {
      hint: `To write to the source, use ALTER SERVER ${server.name} OPTIONS (ADD writable 'true').`,
    });
  }
  // Several files could not be made to commit together.
  if (server.files) throw unsupported('writing to a glob');
  return table as unknown as Table;
}

export function canChangeAtSource(catalog: Catalog, relation: Oid): boolean {
  const table = catalog.find(relation);
  return table?.kind === 'foreignTable' && isWritable(catalog.get(table.server, 'server'));
}
