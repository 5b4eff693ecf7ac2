import type { Statement } from 'better-sqlite3';
import type { Value } from '../../catalog/types/type.ts';
import type { StoredForm } from './stored-values.ts';

/** Past this, escaping and parsing a text cost more than a call for it, and a chunk of them might not fit in a string. */
const LONG_TEXT_BYTES = 1024;
const MAX_CONDITIONS = 32;

/** A column that the table does not have yet has no form. */
export type StoredColumn = readonly [name: string, form: StoredForm | undefined];

/** A WHERE clause, with its parameters. */
export type Condition = readonly [sql: string, bound: readonly unknown[]];

export const selectOf = ([name, form]: StoredColumn): string => (form ? (form.select?.(name) ?? name) : 'NULL');

const fitsJson = ([, form]: StoredColumn): boolean => form?.holds !== 'opaque';
const isText = ([, form]: StoredColumn): boolean => form?.holds === 'text';

/** A long text leaves a 0 in its place. */
const asJson = (column: StoredColumn): string =>
  `json_group_array(${isText(column) ? `iif(octet_length(${column[0]}) > ${LONG_TEXT_BYTES}, 0, ${column[0]})` : selectOf(column)})`;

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

  read(condition: Condition): Value[][] {
    const texts = this.columns.some(fitsJson) ? (this.#statementFor(condition[0]).get(condition[1]) as string[]) : [];
    const columns: Value[][] = [];
    let next = 0;
    this.bytes = 0;
    for (const column of this.columns) {
      const json = fitsJson(column) ? texts[next++] : undefined;
      let values: unknown[] | undefined = json === undefined ? undefined : JSON.parse(json);
      this.bytes += json?.length ?? 0;
      if (!values || (isText(column) && values.includes(0))) values = this.#oneByOne(column, condition);
      const decode = column[1]?.decode;
      if (decode) for (let i = 0; i < values.length; i++) if (values[i] !== null) values[i] = decode(values[i]);
      columns.push(values as Value[]);
    }
    return columns;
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
      statement = this.prepare(`SELECT ${this.columns.filter(fitsJson).map(asJson)} FROM ${this.table} ${where}`);
      this.#byCondition.set(where, statement);
    }
    return statement;
  }
}
