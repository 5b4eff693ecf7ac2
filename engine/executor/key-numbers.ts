// Hash tables hold their keys as doubles in typed arrays. An integer stands for itself, and any other value for the
// number that an `Interner` gave it.
import { integerOrder } from '../../catalog/types/integer.ts';
import { orderOf, type TypeId } from '../../catalog/types/type.ts';
import type { Expr } from '../algebra/expression.ts';
import { expressionCode, perWord } from './expression-code.ts';
import type { Code, Program } from './program.ts';

/** Stands for no value at all. It is no integer, and so no key. */
export const NO_KEY = -0.5;

export class Interner {
  /** Once set, a new value gets NO_KEY. */
  frozen = false;
  bytes = 0;
  #numbers: Map<unknown, number> | undefined;

  number(identity: unknown): number {
    this.#numbers ??= new Map();
    const known = this.#numbers.get(identity);
    if (known !== undefined || this.frozen) return known ?? NO_KEY;
    const number = this.#numbers.size;
    this.#numbers.set(identity, number);
    this.bytes += 64 + (typeof identity === 'string' ? identity.length : 0);
    return number;
  }

  /** For NULL or a bigint among keys that stand for themselves. */
  fraction(value: unknown): number {
    const number = this.number(value);
    return number === NO_KEY ? NO_KEY : number + 0.5;
  }
}

export const isWhole = (program: Program, type: TypeId): boolean =>
  orderOf(program.catalog.type(type), 'equality').key === integerOrder.key;

/** The number for an expression's value. With `nullIsKey` false, as in a join, NULL gives NO_KEY. */
export function keyNumberCode(program: Program, interner: Code, expr: Expr, nullIsKey: boolean): Code {
  return perWord(program, expr, () => {
    const value = program.variable();
    const assign = `${value} = ${expressionCode(program, expr)}`;
    const interned = `${nullIsKey ? '' : `${value} === null ? ${NO_KEY} : `}${interner}.${isWhole(program, expr.type) ? 'fraction' : 'number'}(${program.identity(expr.type, value)})`;
    return isWhole(program, expr.type)
      ? `(typeof (${assign}) === 'number' ? ${value} : ${interned})`
      : `(${assign}, ${interned})`;
  });
}

/** Neighbouring keys get neighbouring buckets, so that a scan in key order walks the table in order too. */
export function hashNumber(hash: number, key: number): number {
  const low = key | 0;
  const high = low === key ? 0 : (key / 2 ** 32) | 0;
  return (Math.imul(hash, 0x2c1b3c6d) + low + (Math.imul((low >> 8) ^ high, 0x9e3779b1) >>> 6)) | 0;
}

export const hashCode = (program: Program, keys: readonly Code[]): Code =>
  keys.reduce((hash, key) => `${program.ref(hashNumber)}(${hash}, ${key})`, '0');

export function grown<A extends Int32Array | Float64Array>(array: A, length: number): A {
  const larger = new (array.constructor as new (length: number) => A)(length);
  larger.set(array);
  return larger;
}
