// The common case of arithmetic, written into the loop. V8 then learns each site's own kinds of number, and keeps them
// out of the heap. Every other case, errors included, is left to the operator's one definition.

import { float8 } from '../../catalog/types/float.ts';
import { int4, int8, isIntegerType } from '../../catalog/types/integer.ts';
import type { Call } from '../algebra/expression.ts';
import type { Code, Program } from './program.ts';

/** Adding zero turns -0 into 0. A remainder by zero is NaN, and so is refused with the rest. */
const WHOLE: Readonly<Record<string, (a: Code, b: Code) => Code>> = {
  '+': (a, b) => `${a} + ${b}`,
  '-': (a, b) => `${a} - ${b}`,
  '*': (a, b) => `${a} * ${b} + 0`,
  '%': (a, b) => `${a} % ${b} + 0`,
  '/': (a, b) => `(${a} - ${a} % ${b}) / ${b} + 0`,
};

/** `a` and `b` are names. `otherwise` gives the result when that is no double within `limit`. */
export function wholeArithmetic(
  program: Program,
  operator: string,
  a: Code,
  b: Code,
  otherwise: Code,
  limit = Number.MAX_SAFE_INTEGER,
): Code {
  const result = program.variable();
  return `(typeof ${a} === 'number' && typeof ${b} === 'number' && Math.abs(${result} = ${WHOLE[operator]?.(a, b)}) <= ${limit} ? ${result} : ${otherwise})`;
}

/** Wraps `call`, the code that calls the operator on `names`, if there is a faster way. */
export function inlineArithmetic(
  program: Program,
  { fn, args, type }: Call,
  [a, b]: readonly Code[],
  call: Code,
): Code {
  const { kind, name } = program.catalog.function(fn);
  if (kind !== 'operator' || !WHOLE[name] || !a || !b) return call;
  if ((type === int4.oid || type === int8.oid) && args.every((arg) => isIntegerType(arg.type))) {
    return wholeArithmetic(program, name, a, b, call, type === int4.oid ? 2 ** 31 - 1 : undefined);
  }
  if (name === '%' || !args.every((arg) => arg.type === float8.oid)) return call;
  const result = program.variable();
  return `(Math.abs(${result} = ${a} ${name} ${b}) < Infinity && ${result} !== 0 ? ${result} : ${call})`;
}
