import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { arrayType } from './array.ts';

/**
 * A value is plain data that is never changed once made: no classes, Maps or closures. It can therefore be
 * logged, sent to another node or put in a plan as it is. SQL's NULL is `null`.
 */
export type Datum = boolean | number | bigint | string | object;
export type Value = Datum | null;
export type Row = readonly Value[];
export type TypeId = number;

/** How a store keeps a value in SQLite. `packed` takes any value, as a blob that SQLite cannot filter on. */
export type StorageClass = 'boolean' | 'integer' | 'bigint' | 'float' | 'decimal' | 'text' | 'blob' | 'packed';

export interface Ordering<T> {
  compare(a: T, b: T): number;
  /** A string that sorts as the value does, and is equal for equal values. See `key.ts` for the contract. */
  key(value: T): string;
  /** Something that `===` finds equal exactly for equal values. Leave it out if the value itself does. */
  identity?(value: T): string | number | bigint;
  /** JavaScript's `<` gives this order, so generated code can inline it. */
  readonly native?: boolean;
}

export interface TypeModifier<T> {
  /** Packs the numbers of `numeric(10, 2)` into PostgreSQL's typmod. */
  parse(args: readonly number[]): number;
  /** The whole type name, as `format_type` prints it. */
  describe(typmod: number): string;
  /** Fits a value to the modifier. An explicit cast may truncate where an assignment must fail. */
  apply(value: T, typmod: number, explicit: boolean): T;
  /** Set if the modifier changes what a literal means, as in `interval '1' year`. */
  read?(text: string, typmod: number, env: Env): T;
}

export interface Field {
  readonly name: string;
  readonly type: SqlType;
  readonly typmod?: number;
  readonly dropped?: boolean;
}

export interface SqlType<T extends Datum = Datum> {
  readonly oid: TypeId;
  readonly arrayOid?: TypeId;
  /** As in `pg_type`, such as `int4`. */
  readonly name: string;
  /** As in messages, such as `integer`. */
  readonly displayName: string;
  /** `pg_type.typcategory`, which guides implicit casts. */
  readonly category: string;
  readonly preferred?: boolean;
  /** `pg_type.typlen`: -1 if it varies. */
  readonly byteLength: number;
  readonly storage: StorageClass;
  /** It exists only where this extension has been created, and in that extension's schema. */
  readonly extension?: string;
  /** What stands between such values in an array's text, if not a comma. */
  readonly delimiter?: ';';
  /** Set for an array type. */
  readonly element?: SqlType;
  /** Set for a composite type. */
  readonly fields?: readonly Field[];
  /** Set for the row type of a table that was made `OF` a composite type. */
  readonly ofType?: TypeId;
  /** Set for a range type. */
  readonly subtype?: SqlType;
  readonly multirangeOid?: TypeId;
  /** Set for a multirange type. */
  readonly range?: SqlType;
  /** Set for a domain: the type below all domains. */
  readonly base?: SqlType;
  readonly baseTypmod?: number;
  /** Set for a domain. It fits a value of the base type to the domain, or throws. */
  constrain?<V extends Value>(value: V, env: Env): V;
  parse(text: string, env: Env): T;
  format(value: T, env: Env): string;
  readonly binary?: { read(bytes: Buffer, env: Env): T; write(value: T, env: Env): Buffer };
  /** Without it the type cannot be compared, sorted, grouped or indexed. Its operators come from `defineComparisons`. */
  readonly order?: Ordering<T>;
  readonly modifier?: TypeModifier<T>;
}

const byOid = new Map<TypeId, SqlType>();
const byName = new Map<string, SqlType>();

export function defineType<T extends Datum>(type: SqlType<T>): SqlType<T> {
  byOid.set(type.oid, type);
  byName.set(type.name, type);
  if (type.arrayOid !== undefined) defineType(arrayType(type));
  return type;
}

export const builtinTypes = (): ReadonlyMap<TypeId, SqlType> => byOid;
export const builtinTypeNamed = (name: string): SqlType | undefined => byName.get(name);

export const extensionOfType = (oid: TypeId): string | undefined => {
  const type = byOid.get(oid);
  return (type?.element ?? type)?.extension;
};

export function describeType(type: SqlType, typmod = -1): string {
  return typmod >= 0 && type.modifier ? type.modifier.describe(typmod) : type.displayName;
}

export function orderOf(type: SqlType, purpose: 'equality' | 'ordering' = 'ordering'): Ordering<Datum> {
  if (type.order) return type.order;
  throw new SqlError(
    SqlState.undefinedFunction,
    `could not identify an ${purpose} operator for type ${type.displayName}`,
  );
}

/** As an assignment to a column of this type and modifier does. */
export const fittedTo = (type: SqlType, typmod: number, value: Value): Value =>
  value !== null && typmod >= 0 && type.modifier ? type.modifier.apply(value, typmod, false) : value;

export const compareNative = <T>(a: T, b: T): number => (a < b ? -1 : a > b ? 1 : 0);

/** The binary form of a type that always takes `size` bytes. */
export function fixedBinary<T>(size: number, read: (bytes: Buffer) => T, write: (bytes: Buffer, value: T) => void) {
  return {
    read(bytes: Buffer): T {
      if (bytes.length < size) throw new SqlError(SqlState.protocolViolation, 'insufficient data left in message');
      if (bytes.length > size) throw new SqlError(SqlState.invalidBinaryRepresentation, 'incorrect binary data format');
      return read(bytes);
    },
    write(value: T): Buffer {
      const bytes = Buffer.allocUnsafe(size);
      write(bytes, value);
      return bytes;
    },
  };
}
