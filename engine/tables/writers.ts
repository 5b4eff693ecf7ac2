import type { Table } from '../../catalog/schema/objects.ts';
import type { Statement } from '../session/statement.ts';
import { PartitionWriter } from './partition-writer.ts';
import { type Admit, TableWriter, type Writer } from './table-writer.ts';
import { TriggeredWriter } from './triggered-writer.ts';

/** The writer for a statement's own rows. `sets` are the columns that an UPDATE assigns. */
export function writerFor(statement: Statement, table: Table, sets: readonly number[] = [], admit?: Admit): Writer {
  if (table.partitioning) return new PartitionWriter(statement, table, sets, admit);
  const plain = new TableWriter(statement, table, admit);
  return table.triggers?.length ? new TriggeredWriter(statement, plain, sets) : plain;
}
