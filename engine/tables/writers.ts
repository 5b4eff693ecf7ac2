import type { Table } from '../../catalog/schema/objects.ts';
import type { Statement } from '../session/statement.ts';
import { PartitionWriter } from './partition-writer.ts';
import type { Admit, Writer } from './table-writer.ts';
import { leafWriter } from './triggered-writer.ts';

/** The writer for a statement's own rows. `sets` are the columns that an UPDATE assigns. */
export function writerFor(statement: Statement, table: Table, sets: readonly number[] = [], admit?: Admit): Writer {
  return table.partitioning
    ? new PartitionWriter(statement, table, sets, admit)
    : leafWriter(statement, table, sets, admit);
}
