// Numeric arithmetic without objects. Where a value's scale is known when the plan is compiled, as for a
// `numeric(12,2)` column, generated code holds only its units: a double while that is exact, and a bigint past it.
import type { Comparison } from '../../catalog/functions/function.ts';
import { type Decimal, isSpecial } from '../../catalog/types/decimal.ts';
import { type Exact, narrow, powerOfTen } from '../../catalog/types/exact.ts';
import { isIntegerType } from '../../catalog/types/integer.ts';
import { numeric } from '../../catalog/types/numeric.ts';
import type { Expr } from '../algebra/expression.ts';
import { expressionCode } from './expression-code.ts';
import type { Code, Program } from './program.ts';

const MAX_SAFE = Number.MAX_SAFE_INTEGER;
/** Far below where a product's scale would have to be rounded. */
const MAX_SCALE = 100;

const eitherIsNaN = (a: Exact, b: Exact): boolean => Number.isNaN(a) || Number.isNaN(b);

/** Unlike `addExact`, these pass on NaN, which such a column may hold. */
export function addUnits(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number' && !(Math.abs(a + b) > MAX_SAFE)) return a + b;
  return eitherIsNaN(a, b) ? Number.NaN : narrow(BigInt(a) + BigInt(b));
}

function subtractUnits(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number' && !(Math.abs(a - b) > MAX_SAFE)) return a - b;
  return eitherIsNaN(a, b) ? Number.NaN : narrow(BigInt(a) - BigInt(b));
}

function multiplyUnits(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number' && !(Math.abs(a * b) > MAX_SAFE)) return a * b + 0;
  return eitherIsNaN(a, b) ? Number.NaN : narrow(BigInt(a) * BigInt(b));
}

export const decimalOf = (units: Exact | null, scale: number): Decimal | null =>
  units === null ? null : { units, scale: Number.isNaN(units) ? 0 : scale };

const PAIR = `(${numeric.oid},${numeric.oid})`;
const ARITHMETIC: Readonly<Record<string, typeof addUnits>> = {
  [`+${PAIR}`]: addUnits,
  [`-${PAIR}`]: subtractUnits,
  [`*${PAIR}`]: multiplyUnits,
};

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
      const operation = ARITHMETIC[expr.fn];
      const [a, b] = operation ? expr.args.map((arg) => scaleOf(program, arg)) : [];
      if (a === undefined || b === undefined || a + b > MAX_SCALE) return undefined;
      return operation === multiplyUnits ? a + b : Math.max(a, b);
    }
    default:
      return undefined;
  }
}

const literal = (program: Program, units: Exact): Code =>
  typeof units === 'number' ? `(${units})` : program.ref(units);

/** Evaluates two operands at the given scales, and gives NULL if either is. */
function withUnits(
  program: Program,
  operands: readonly Expr[],
  scale: number | undefined,
  use: (a: Code, b: Code) => Code,
): Code {
  const checks: Code[] = [];
  const [a = '', b = ''] = operands.map((operand) => {
    const own = scaleOf(program, operand) as number;
    const factor = powerOfTen((scale ?? own) - own);
    if (operand.kind === 'const') return literal(program, multiplyUnits((operand.value as Decimal).units, factor));
    const name = program.variable();
    checks.push(`(${name} = ${unitsCode(program, operand)}) === null`);
    return factor === 1 ? name : `${program.ref(multiplyUnits)}(${name}, ${literal(program, factor)})`;
  });
  return `(${checks.join(' || ') || false} ? null : ${use(a, b)})`;
}

/** The units, or NULL, of an expression that has a `scaleOf`. */
export function unitsCode(program: Program, expr: Expr): Code {
  if (expr.kind === 'column') return program.binding(expr.id).scaled?.units as Code;
  if (expr.kind === 'const') return literal(program, (expr.value as Decimal).units);
  if (expr.kind === 'cast') return expressionCode(program, expr.args[0]);
  if (expr.kind !== 'call') throw new Error(`${expr.kind} has no units`);
  const operation = ARITHMETIC[expr.fn];
  const common = operation === multiplyUnits ? undefined : scaleOf(program, expr);
  return withUnits(program, expr.args, common, (a, b) => `${program.ref(operation)}(${a}, ${b})`);
}

/** NaN equals itself and is above every number. */
const COMPARISONS: Record<Comparison, (a: Exact, b: Exact) => boolean> = {
  '=': (a, b) => a === b || (Number.isNaN(a) && Number.isNaN(b)),
  '<>': (a, b) => a !== b && !(Number.isNaN(a) && Number.isNaN(b)),
  '<': (a, b) => a < b || (Number.isNaN(b) && !Number.isNaN(a)),
  '<=': (a, b) => a <= b || Number.isNaN(b),
  '>': (a, b) => a > b || (Number.isNaN(a) && !Number.isNaN(b)),
  '>=': (a, b) => a >= b || Number.isNaN(a),
};

/** Code for an arithmetic step or a comparison that can be done in units, and otherwise undefined. */
export function scaledCode(program: Program, expr: Expr): Code | undefined {
  if (expr.kind === 'call') {
    const scale = scaleOf(program, expr);
    return scale === undefined ? undefined : `${program.ref(decimalOf)}(${unitsCode(program, expr)}, ${scale})`;
  }
  if (expr.kind !== 'compare') return undefined;
  const [a, b] = expr.args.map((arg) => scaleOf(program, arg));
  if (a === undefined || b === undefined) return undefined;
  return withUnits(
    program,
    expr.args,
    Math.max(a, b),
    (left, right) => `${program.ref(COMPARISONS[expr.op])}(${left}, ${right})`,
  );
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
