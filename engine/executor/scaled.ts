// Numeric arithmetic without objects. Where a value's scale is known when the plan is compiled, as for a
// `numeric(12,2)` column, generated code holds only its units: a double while that is exact, and a bigint past it.
import type { Comparison } from '../../catalog/functions/function.ts';
import { type Decimal, isSpecial } from '../../catalog/types/decimal.ts';
import { addExact, type Exact, multiplyExact, powerOfTen, subtractExact } from '../../catalog/types/exact.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import type { Call, Expr } from '../algebra/expression.ts';
import { wholeArithmetic } from './inline-arithmetic.ts';
import type { Code, CodeOf, Program } from './program.ts';

/** Far below where a product's scale would have to be rounded. */
const MAX_SCALE = 100;

/** Passes on NaN, which such a column may hold. */
const orNaN = (operation: (a: Exact, b: Exact) => Exact) => (a: Exact, b: Exact) =>
  Number.isNaN(a) || Number.isNaN(b) ? Number.NaN : operation(a, b);

export const addUnits = orNaN(addExact);
const OPERATIONS = { '+': addUnits, '-': orNaN(subtractExact), '*': orNaN(multiplyExact) };
type Operator = keyof typeof OPERATIONS;

const arithmeticCode = (program: Program, operator: Operator, a: Code, b: Code): Code =>
  wholeArithmetic(program, operator, a, b, `${program.ref(OPERATIONS[operator])}(${a}, ${b})`);

export const decimalOf = (units: Exact | null, scale: number): Decimal | null =>
  units === null ? null : { units, scale: Number.isNaN(units) ? 0 : scale };

const operatorOf = ({ fn }: Call): Operator | undefined =>
  fn.slice(1) === `(${numeric.oid},${numeric.oid})` && fn.charAt(0) in OPERATIONS ? (fn[0] as Operator) : undefined;

/** The scale of every value of the expression, if it can be computed in units. */
export function scaleOf(program: Program, expr: Expr): number | undefined {
  if (expr.type !== numeric.oid) return undefined;
  switch (expr.kind) {
    case 'column':
      return program.binding(expr.id).scaled?.scale;
    case 'const':
      return expr.value === null || isSpecial(expr.value as Decimal) ? undefined : (expr.value as Decimal).scale;
    case 'cast':
      return isIntegerType(expr.args[0].type) && (expr.typmod ?? -1) < 0 ? 0 : undefined;
    case 'call': {
      const operator = operatorOf(expr);
      const [a, b] = operator ? expr.args.map((arg) => scaleOf(program, arg)) : [];
      if (a === undefined || b === undefined || a + b > MAX_SCALE) return undefined;
      return operator === '*' ? a + b : Math.max(a, b);
    }
    default:
      return undefined;
  }
}

/** Evaluates two operands at the given scales, and gives NULL if either is. */
function withUnits(
  program: Program,
  operands: readonly Expr[],
  scale: number | undefined,
  codeOf: CodeOf,
  use: (a: Code, b: Code) => Code,
): Code {
  const checks: Code[] = [];
  const [a = '', b = ''] = operands.map((operand) => {
    const own = scaleOf(program, operand) as number;
    const factor = powerOfTen((scale ?? own) - own);
    if (operand.kind === 'const') return program.constant(multiplyExact((operand.value as Decimal).units, factor));
    const name = program.variable();
    checks.push(`(${name} = ${inUnits(program, operand, codeOf)}) === null`);
    if (factor !== 1) checks.push(`(${name} = ${arithmeticCode(program, '*', name, program.constant(factor))}, false)`);
    return name;
  });
  return `(${checks.join(' || ') || false} ? null : ${use(a, b)})`;
}

/** The units, or NULL, of an expression that has a `scaleOf`. */
export function inUnits(program: Program, expr: Expr, codeOf: CodeOf): Code {
  if (expr.kind === 'column') return program.binding(expr.id).scaled?.units as Code;
  if (expr.kind === 'const') return program.constant((expr.value as Decimal).units);
  if (expr.kind === 'cast') return codeOf(program, expr.args[0]);
  if (expr.kind !== 'call') throw new Error(`${expr.kind} has no units`);
  const operator = operatorOf(expr) as Operator;
  const common = operator === '*' ? undefined : scaleOf(program, expr);
  return withUnits(program, expr.args, common, codeOf, (a, b) => arithmeticCode(program, operator, a, b));
}

/** NaN equals itself and is above every number. */
export const UNIT_COMPARISONS: Record<Comparison, (a: Code, b: Code) => Code> = {
  '=': (a, b) => `(${a} === ${b} || (${a} !== ${a} && ${b} !== ${b}))`,
  '<>': (a, b) => `!${UNIT_COMPARISONS['='](a, b)}`,
  '<': (a, b) => `!${UNIT_COMPARISONS['<='](b, a)}`,
  '<=': (a, b) => `(${a} <= ${b} || ${b} !== ${b})`,
  '>': (a, b) => `!${UNIT_COMPARISONS['<='](a, b)}`,
  '>=': (a, b) => UNIT_COMPARISONS['<='](b, a),
};

/** Code for an arithmetic step or a comparison that can be done in units, and otherwise undefined. */
export function scaledCode(program: Program, expr: Expr, codeOf: CodeOf): Code | undefined {
  if (expr.kind === 'call') {
    const scale = scaleOf(program, expr);
    return scale === undefined ? undefined : `${program.ref(decimalOf)}(${inUnits(program, expr, codeOf)}, ${scale})`;
  }
  if (expr.kind !== 'compare') return undefined;
  const [a, b] = expr.args.map((arg) => scaleOf(program, arg));
  if (a === undefined || b === undefined) return undefined;
  return withUnits(program, expr.args, Math.max(a, b), codeOf, UNIT_COMPARISONS[expr.op]);
}

/** A column's value in its cheapest form, for an operator that keeps it and later gives it to `bindKept`. */
export function keptForm(program: Program, id: number): { code: Code; scale?: number } {
  const { scaled, code } = program.binding(id);
  return scaled ? { code: scaled.units, scale: scaled.scale } : { code };
}

export function bindKept(program: Program, id: number, code: Code, scale?: number): void {
  if (scale === undefined) program.rebind(id, { code });
  else program.rebind(id, { code: `${program.ref(decimalOf)}(${code}, ${scale})`, scaled: { units: code, scale } });
}
