// Hash tables hold their keys as doubles in typed arrays. An integer stands for itself, and any other value for the
// number that an `Interner` gave it.
import { integerOrder } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import { hashOfKey, ordersOf } from '../tables/keys.ts';
import { expressionCode, unitsCode } from './expression-code.ts';
import { NO_KEY } from './interner.ts';
import { perWord } from './per-word.ts';
import type { Code, Program } from './program.ts';
import { scaleOf } from './scaled.ts';

export const isWhole = (program: Program, type: TypeId): boolean =>
  program.catalog.type(type).order?.key === integerOrder.key;

/**
 * The number for an expression's value. In a join NULL gives NO_KEY. In a group it is a key like any other, and a
 * numeric of known scale goes by its units.
 */
export function keyNumberCode(program: Program, interner: Code, expr: Expr, isGroup: boolean): Code {
  const compute = () => {
    const value = program.variable();
    const interned = (method: Code) =>
      `${isGroup ? '' : `${value} === null ? ${NO_KEY} : `}${interner}.${method}(${value})`;
    const unlessWhole = (code: Code) => `(Number.isInteger(${value} = ${code}) ? ${value} : ${interned('fraction')})`;
    if (isGroup && scaleOf(program, expr) !== undefined) return unlessWhole(unitsCode(program, expr));
    const code = expressionCode(program, expr);
    if (isWhole(program, expr.type))
      return `(typeof (${value} = ${code}) === 'number' ? ${value} : ${interned('fraction')})`;
    const identity = `(${value} = ${code}, ${program.identity(expr.type, value)})`;
    return expr.type === numeric.oid ? unlessWhole(identity) : `(${value} = ${identity}, ${interned('number')})`;
  };
  // A number that is remembered for a word holds only for the interner that gave it.
  return program.repeats ? compute() : perWord(program, expr, compute);
}

export function hashNumber(hash: number, key: number): number {
  const low = key | 0;
  const high = low === key ? 0 : (key / 2 ** 32) | 0;
  return (Math.imul(hash, 0x2c1b3c6d) + low + Math.imul(high, 0x9e3779b1)) | 0;
}

/**
 * Neighbouring keys get neighbouring buckets, so that a scan in key order walks the table in order too, and keys that
 * span no more than the table hardly collide. The bits that do not fit choose where in it such a span begins.
 */
export function bucketFor(hash: number, mask: number): number {
  const spare = Math.clz32(mask);
  return (hash + (Math.imul(hash >>> (32 - spare), 0x9e3779b1) >>> spare)) & mask;
}

/** The first entry of a hash's bucket, or -1. */
export const firstCode = (program: Program, table: Code, hash: Code): Code =>
  `${table}.heads[${program.ref(bucketFor)}(${hash}, ${table}.mask)] - 1`;

export const hashCode = (program: Program, keys: readonly Code[]): Code =>
  keys.reduce((hash, key) => `${program.ref(hashNumber)}(${hash}, ${key})`, '0');

/** Declares `entry` as the one in a `GroupTable` that has these keys, running `onNew` if it had to be added. */
export function findCode(
  program: Program,
  table: Code,
  width: number,
  entry: Code,
  keys: readonly Code[],
  onNew: Code,
): Code {
  const names = keys.map(() => program.name('k'));
  const hash = program.name('hash');
  const slot = (i: number) => `${table}.numbers[${entry} * ${width} + ${i}]`;
  return `const ${names.map((name, i) => `${name} = ${keys[i]}`)}, ${hash} = ${hashCode(program, names)};
    let ${entry} = ${firstCode(program, table, hash)};
    while (${entry} >= 0 && (${names.map((name, i) => `${slot(i)} !== ${name}`).join(' || ')})) ${entry} = ${table}.links[2 * ${entry}] - 1;
    if (${entry} < 0 && (${entry} = ${table}.add(${hash})) >= 0) { ${names.map((name, i) => `${slot(i)} = ${name};`).join(' ')} ${onNew} }`;
}

/** A hash of the columns' values that does not depend on an interner, and so holds from one table to the next. */
export function spillHashCode(program: Program, columns: readonly ColumnRef[]): Code {
  const orders = ordersOf(
    program.catalog,
    columns.map(({ type }) => type),
  );
  return `${program.ref(hashOfKey)}(${program.ref(orders)}, ${program.row(columns)})`;
}

export function grown<A extends Int32Array | Float64Array>(array: A, length: number): A {
  const larger = new (array.constructor as new (length: number) => A)(length);
  larger.set(array);
  return larger;
}
