// COPY's input formats, from bytes to rows of values.
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fittedTo, type SqlType, type Value } from '../../catalog/types/type.ts';
import { csvFields, type Fields, plainFields, textFields } from './fields.ts';
import { hintFor } from './hints.ts';
import { LineReader } from './lines.ts';
import { BINARY_SIGNATURE, badFormat, type CopyOptions } from './options.ts';

export interface InputColumn {
  readonly name: string;
  readonly type: SqlType;
  readonly typmod: number;
  readonly forceNull: boolean;
  readonly forceNotNull: boolean;
}

export interface RowReader {
  /** The line or row that was last read, or that failed. */
  readonly line: number;
  readonly done: boolean;
  /** Takes more input, or undefined at its end. */
  push(chunk: Buffer | undefined): void;
  /** Undefined if more input is needed, or there is no more. An error's `context` is what follows its line number. */
  next(): Value[] | undefined;
}

const SHOWN_CHARACTERS = 100;
const shown = (text: string) => `"${text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}...` : text}"`;

export class TextReader implements RowReader {
  readonly #lines: LineReader;
  readonly #split: typeof textFields;
  #awaitsHeader: boolean;

  constructor(
    private readonly env: Env,
    private readonly columns: readonly InputColumn[],
    private readonly options: CopyOptions,
  ) {
    this.#lines = new LineReader(options);
    this.#split = options.format === 'csv' ? csvFields : textFields;
    this.#awaitsHeader = options.header !== false;
  }

  get line(): number {
    return this.#lines.number;
  }

  get done(): boolean {
    return this.#lines.done;
  }

  push(chunk: Buffer | undefined): void {
    this.#lines.push(chunk);
  }

  next(): Value[] | undefined {
    const { columns, options, env } = this;
    const line = this.#lines.next();
    if (line === undefined) return undefined;
    let column: InputColumn | undefined;
    let field: string | null | undefined;
    try {
      if (this.#awaitsHeader) {
        if (options.header === 'match') this.#matchHeader(this.#split(line, options));
        this.#awaitsHeader = false;
      } else {
        const row: Value[] = this.#lines.isPlain ? plainFields(line, options) : this.#split(line, options);
        if (columns.length === 0 && line === '') return [];
        if (row.length > columns.length) throw badFormat('extra data after last expected column');
        for (let i = 0; i < columns.length; i++) {
          column = columns[i] as InputColumn;
          field = row[i] as string | null | undefined;
          if (field === undefined) throw badFormat(`missing data for column "${column.name}"`);
          if (field === null && column.forceNotNull) field = options.null;
          else if (column.forceNull && field === options.null) field = null;
          row[i] = field === null ? null : fitted(column, column.type.parse(field, env));
        }
        return row;
      }
    } catch (error) {
      if (!(error instanceof SqlError)) throw error;
      error.fields.context =
        column && typeof field === 'string' ? `, column ${column.name}: ${shown(field)}` : `: ${shown(line)}`;
      const names = columns.map(({ name }) => name);
      error.fields.hint =
        hintFor({ line, number: this.line, field, type: column?.type, names, options }) ?? error.fields.hint;
      throw error;
    }
    return this.next();
  }

  #matchHeader(fields: Fields): void {
    const { columns } = this;
    if (fields.length !== columns.length)
      throw badFormat(`wrong number of fields in header line: got ${fields.length}, expected ${columns.length}`);
    for (const [i, { name }] of columns.entries()) {
      if (fields[i] === name) continue;
      const got = fields[i] === null ? `null value ("${this.options.null}")` : `"${fields[i]}"`;
      throw badFormat(`column name mismatch in header line field ${i + 1}: got ${got}, expected "${name}"`);
    }
  }
}

const fitted = ({ type, typmod }: InputColumn, value: Value): Value => fittedTo(type, typmod, value);

const MAX_FIELD_BYTES = 256 * 2 ** 20;

export class BinaryReader implements RowReader {
  line = 0;
  done = false;
  #bytes = Buffer.alloc(0);
  #at = 0;
  #waiting: Buffer[] = [];
  /** How many more bytes must come before another try can get further. */
  #missing = 0;
  #state: 'header' | 'rows' | 'trailer' = 'header';

  constructor(
    private readonly env: Env,
    private readonly columns: readonly InputColumn[],
  ) {
    for (const { type } of columns) {
      if (!type.binary)
        throw new SqlError(
          SqlState.undefinedFunction,
          `no binary input function available for type ${type.displayName}`,
        );
    }
  }

  push(chunk: Buffer | undefined): void {
    if (chunk) {
      this.#waiting.push(chunk);
      this.#missing -= chunk.length;
      if (this.#missing > 0) return;
      this.#bytes = Buffer.concat([this.#bytes.subarray(this.#at), ...this.#waiting.splice(0)]);
      this.#at = 0;
    } else if (this.#state === 'header') throw badFormat('COPY file signature not recognized');
    else if (this.#at < this.#bytes.length || this.#waiting.length > 0) throw badFormat('unexpected EOF in COPY data');
    else this.done = true;
  }

  next(): Value[] | undefined {
    if (this.#missing > 0 || (this.#state === 'header' && !this.#readHeader())) return undefined;
    const { columns } = this;
    const bytes = this.#bytes;
    if (this.#state === 'trailer' && this.#at < bytes.length) throw badFormat('received copy data after EOF marker');
    if (!this.#has(this.#at + 2)) return undefined;
    const count = bytes.readInt16BE(this.#at);
    if (count === -1) {
      this.#state = 'trailer';
      this.#at += 2;
      return this.next();
    }
    const row: Value[] = [];
    let at = this.#at + 2;
    this.line++;
    if (count !== columns.length) throw badFormat(`row field count is ${count}, expected ${columns.length}`);
    for (const column of columns) {
      if (!this.#has(at + 4)) break;
      const length = bytes.readInt32BE(at);
      if (length < -1 || length > MAX_FIELD_BYTES) throw badFormat('invalid field size');
      const start = at + 4;
      at = start + Math.max(length, 0);
      if (!this.#has(at)) break;
      row.push(length < 0 ? null : this.#value(column, bytes.subarray(start, at)));
    }
    if (row.length < count) return void this.line--;
    this.#at = at;
    return row;
  }

  #value(column: InputColumn, bytes: Buffer): Value {
    try {
      return fitted(column, column.type.binary?.read(bytes, this.env) as NonNullable<Value>);
    } catch (error) {
      if (error instanceof SqlError) error.fields.context = `, column ${column.name}`;
      throw error;
    }
  }

  #has(end: number): boolean {
    this.#missing = end - this.#bytes.length;
    return this.#missing <= 0;
  }

  #readHeader(): boolean {
    const flagsAt = BINARY_SIGNATURE.length;
    if (!this.#has(flagsAt + 8)) return false;
    if (!BINARY_SIGNATURE.equals(this.#bytes.subarray(0, flagsAt)))
      throw badFormat('COPY file signature not recognized');
    if (this.#bytes.readUInt16BE(flagsAt) !== 0) throw badFormat('unrecognized critical flags in COPY file header');
    const extension = this.#bytes.readUInt32BE(flagsAt + 4);
    if (extension > MAX_FIELD_BYTES) throw badFormat('invalid COPY file header (wrong length)');
    if (!this.#has(flagsAt + 8 + extension)) return false;
    this.#at = flagsAt + 8 + extension;
    this.#state = 'rows';
    return true;
  }
}
