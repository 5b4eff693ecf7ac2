// How each storage class is written in SQLite.
import { type Decimal, formatDecimal, parseDecimal } from '../../catalog/types/decimal.ts';
import type { Datum, StorageClass, Value } from '../../catalog/types/type.ts';
import { decode, encode } from '../codec.ts';

export interface StoredForm {
  /** The declared type. It names the class, so the file describes itself, and gives the affinity that it needs. */
  readonly declared: string;
  /** SQLite's comparisons agree with those of every type in the class, or at least never lose a row. */
  readonly comparable: boolean;
  /** JSON cannot carry blobs, or floats, whose zero has a sign. */
  readonly holds: 'integer' | 'text' | 'float' | 'blob';
  /** Wraps the column where reading it bare would lose something. */
  select?(column: string): string;
  encode?(value: Datum): unknown;
  decode?(stored: unknown): Datum;
}

const SAFE = Number.MAX_SAFE_INTEGER;

export const STORED_FORMS: Record<StorageClass, StoredForm> = {
  boolean: {
    declared: 'BOOLEAN',
    holds: 'integer',
    comparable: true,
    encode: Number,
    decode: (stored) => stored !== 0,
  },
  integer: { declared: 'INTEGER', holds: 'integer', comparable: true },
  bigint: {
    declared: 'BIGINT',
    holds: 'integer',
    comparable: true,
    // The driver gives all integers as doubles or all as BigInts. Passing the rare large one as text keeps both cheap.
    select: (column) =>
      `iif(${column} BETWEEN -${SAFE} AND ${SAFE} OR typeof(${column}) = 'real', ${column}, ${column} || '')`,
    decode: (stored) => (typeof stored === 'string' ? BigInt(stored) : (stored as number)),
  },
  // REAL affinity would turn -0 into 0, and NaN binds as NULL. As text, NaN sorts last, as it does in PostgreSQL.
  float: {
    declared: 'FLOAT_BLOB',
    holds: 'float',
    comparable: true,
    encode: (value) => (Number.isNaN(value) ? 'NaN' : value),
    decode: Number,
  },
  decimal: {
    declared: 'DECIMAL_TEXT',
    holds: 'text',
    comparable: false,
    encode: (value) => formatDecimal(value as Decimal),
    decode: (stored) => parseDecimal(stored as string),
  },
  text: { declared: 'TEXT', holds: 'text', comparable: true },
  blob: { declared: 'BLOB', holds: 'blob', comparable: true },
  packed: {
    declared: 'PACKED_BLOB',
    holds: 'blob',
    comparable: false,
    encode,
    decode: (stored) => decode(stored as Buffer),
  },
};

export const toStored = (form: StoredForm, value: Value): unknown =>
  value !== null && form.encode ? form.encode(value) : value;

export function formDeclaredAs(declared: string): StoredForm {
  const form = Object.values(STORED_FORMS).find((candidate) => candidate.declared === declared);
  if (!form) throw new Error(`a base table has a column of unknown type ${declared}`);
  return form;
}
