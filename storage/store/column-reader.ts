import type { Statement } from 'better-sqlite3';
import { claimMemory } from '../../catalog/memory.ts';
import type { Value } from '../../catalog/types/type.ts';
import { BATCH_BYTES } from '../footprint.ts';
import type { StoredForm } from './stored-values.ts';

/** Past this, escaping and parsing a text cost more than a call for it, and a chunk of them might not fit in a string. */
const LONG_TEXT_BYTES = 1024;
const MAX_CONDITIONS = 32;
/** Twice what readers aim for, so that a guess from earlier rows is seldom refused. */
const MAX_LONG_BYTES = 2 * BATCH_BYTES;

/** A column that the table does not have yet has no form. */
export type StoredColumn = readonly [name: string, form: StoredForm | undefined];

/** A WHERE clause, with its parameters. */
export type Condition = readonly [sql: string, bound: readonly unknown[]];

export const selectOf = ([name, form]: StoredColumn): string => (form ? (form.select?.(name) ?? name) : 'NULL');

/** What the first pass brings: a column as JSON, in which a long text leaves its length, or else its blobs' size. */
function summaryOf(column: StoredColumn): string {
  const [name, form] = column;
  const length = `octet_length(${name})`;
  if (form?.holds === 'float') return '0';
  if (form?.holds === 'blob') return `total(${length})`;
  return `json_group_array(${form?.holds === 'text' ? `iif(${length} > ${LONG_TEXT_BYTES}, ${length}, ${name})` : selectOf(column)})`;
}

function longTextBytes(values: readonly unknown[]): number {
  let bytes = 0;
  for (const value of values) if (typeof value === 'number') bytes += value;
  return bytes;
}

/**
 * Reads some columns of a bounded range of a base table, in key order. One JSON array for a whole column crosses into
 * JavaScript in half the time that its values do. The table has no index but its key, so SQLite scans in that order.
 */
export class ColumnReader {
  /** About how many bytes the last read brought. */
  bytes = 0;
  readonly #byCondition = new Map<string, Statement>();
  constructor(
    private readonly table: string,
    private readonly columns: readonly StoredColumn[],
    private readonly prepare: (sql: string) => Statement,
  ) {}

  /** Undefined if the range has several rows, and they take too much memory together. */
  read(condition: Condition): Value[][] | undefined {
    const summaries = this.#statementFor(condition[0]).get(...condition[1]) as (string | number)[];
    let longBytes = 0;
    this.bytes = 0;
    const parsed = this.columns.map(([, form], i): unknown[] | undefined => {
      const summary = summaries[i] as string | number;
      const values = typeof summary === 'string' ? JSON.parse(summary) : undefined;
      const long = !values ? (summary as number) : form?.holds === 'text' ? longTextBytes(values) : 0;
      if (values) this.bytes += (summary as string).length;
      longBytes += long;
      return long > 0 ? undefined : values;
    });
    if (longBytes > MAX_LONG_BYTES && summaries.at(-1) !== 1) return undefined;
    if (longBytes > BATCH_BYTES) claimMemory(2 * longBytes);
    return this.columns.map((column, position) => {
      const values = parsed[position] ?? this.#oneByOne(column, condition);
      const decode = column[1]?.decode;
      if (decode) for (let i = 0; i < values.length; i++) if (values[i] !== null) values[i] = decode(values[i]);
      return values as Value[];
    });
  }

  #oneByOne(column: StoredColumn, [where, bound]: Condition): unknown[] {
    const values = this.prepare(`SELECT ${selectOf(column)} AS lone FROM ${this.table} ${where} ORDER BY key`)
      .pluck()
      .all(bound);
    for (const value of values) this.bytes += (value as { length?: number } | null)?.length ?? 8;
    return values;
  }

  #statementFor(where: string): Statement {
    let statement = this.#byCondition.get(where);
    if (!statement) {
      if (this.#byCondition.size >= MAX_CONDITIONS) this.#byCondition.clear();
      statement = this.prepare(`SELECT ${this.columns.map(summaryOf)}, count(*) FROM ${this.table} ${where}`);
      this.#byCondition.set(where, statement);
    }
    return statement;
  }
}
