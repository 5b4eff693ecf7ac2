import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { checkDimensions, itemCount } from './array-shape.ts';
import { formatArray, parseArray } from './array-text.ts';
import { BinaryReader, int32Bytes, lengthPrefixed } from './container-binary.ts';
import { integerKey } from './key.ts';
import type { Datum, Ordering, SqlType, Value } from './type.ts';

/** `items` are in row-major order. An empty array has no dimensions. */
export interface SqlArray<T extends Datum = Datum> {
  readonly dims: readonly number[];
  /** Each dimension's first subscript. */
  readonly lower: readonly number[];
  readonly items: readonly (T | null)[];
}

export const EMPTY_ARRAY: SqlArray<never> = { dims: [], lower: [], items: [] };

export const arrayOf = <T extends Datum>(items: readonly (T | null)[], lower = 1): SqlArray<T> =>
  items.length === 0 ? EMPTY_ARRAY : { dims: [items.length], lower: [lower], items };

export const mapArray = (array: SqlArray, change: (item: Datum) => Value): SqlArray => ({
  ...array,
  items: array.items.map((item) => (item === null ? null : change(item))),
});

/** Inside an array or a row, NULL equals NULL and sorts last. */
export const compareMembers = (order: Ordering<Datum>, a: Value, b: Value): number =>
  a === null || b === null ? Number(a === null) - Number(b === null) : order.compare(a, b);

/** Both marks sort after the `!` that ends a list of members. */
export const memberKey = (order: Ordering<Datum>, value: Value): string =>
  value === null ? '~' : `:${order.key(value)}`;

const shapeOf = ({ dims, lower }: SqlArray): number[] => [dims.length, ...dims, ...lower];

function arrayOrder(order: Ordering<Datum>): Ordering<SqlArray> {
  const key = (array: SqlArray) =>
    `[${array.items.map((item) => memberKey(order, item)).join('')}!${shapeOf(array).map(integerKey).join('')}`;
  return {
    key,
    identity: key,
    compare(a, b) {
      for (let i = 0; i < a.items.length && i < b.items.length; i++) {
        const found = compareMembers(order, a.items[i] as Value, b.items[i] as Value);
        if (found !== 0) return found;
      }
      if (a.items.length !== b.items.length) return a.items.length - b.items.length;
      const other = shapeOf(b);
      return shapeOf(a).reduce((found, part, i) => found || part - (other[i] as number), 0);
    },
  };
}

function arrayBinary(element: SqlType, binary: NonNullable<SqlType['binary']>) {
  return {
    read(bytes: Buffer, env: Env): SqlArray {
      const reader = new BinaryReader(bytes);
      const [count, flags, type] = [reader.int32(), reader.int32(), reader.int32() >>> 0];
      if (count < 0 || flags >>> 1 !== 0)
        throw new SqlError(SqlState.invalidBinaryRepresentation, 'invalid array header');
      checkDimensions(count);
      if (type !== element.oid) {
        const message = `binary data has array element type ${type} instead of expected ${element.oid} (${element.displayName})`;
        throw new SqlError(SqlState.datatypeMismatch, message);
      }
      const bounds = Array.from({ length: count }, () => [reader.int32(), reader.int32()] as const);
      const [dims, lower] = [bounds.map(([length]) => length), bounds.map(([, first]) => first)];
      const items: Value[] = [];
      for (let left = itemCount(dims, lower); left > 0; left--) {
        const item = reader.member();
        items.push(item && binary.read(item, env));
      }
      reader.end();
      return items.length === 0 ? EMPTY_ARRAY : { dims, lower, items };
    },
    write: ({ dims, lower, items }: SqlArray, env: Env): Buffer =>
      Buffer.concat([
        int32Bytes(
          dims.length,
          Number(items.includes(null)),
          element.oid,
          ...dims.flatMap((length, i) => [length, lower[i] as number]),
        ),
        ...items.flatMap((item) => lengthPrefixed(item === null ? null : binary.write(item, env))),
      ]),
  };
}

const made = new WeakMap<SqlType, SqlType>();

/** The array type of any type that has an `arrayOid`. Its modifier is that of its elements. */
export function arrayType<T extends Datum>(element: SqlType<T>): SqlType<SqlArray<T>> {
  if (!made.has(element)) made.set(element, makeArrayType(element));
  return made.get(element) as SqlType<SqlArray<T>>;
}

function makeArrayType(element: SqlType): SqlType<SqlArray> {
  const { arrayOid, modifier, order, binary, delimiter } = element;
  if (arrayOid === undefined)
    throw new SqlError(SqlState.undefinedObject, `could not find array type for data type ${element.displayName}`);
  return {
    oid: arrayOid,
    name: `_${element.name}`,
    displayName: `${element.displayName}[]`,
    category: element.category === 'P' ? 'P' : 'A',
    byteLength: -1,
    storage: 'packed',
    element,
    parse(text, env) {
      const array = mapArray(parseArray(text, delimiter), (item) => element.parse(item as string, env));
      if (element.constrain && array.items.includes(null)) element.constrain(null, env);
      return array;
    },
    format: (array, env) => formatArray(array, (item) => element.format(item, env), delimiter),
    binary: binary && arrayBinary(element, binary),
    order: order && arrayOrder(order),
    modifier: modifier && {
      parse: modifier.parse,
      describe: (typmod) => `${modifier.describe(typmod)}[]`,
      apply: (array, typmod, explicit) => mapArray(array, (item) => modifier.apply(item, typmod, explicit)),
    },
  };
}
