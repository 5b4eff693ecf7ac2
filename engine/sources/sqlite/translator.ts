// What SQLite computes as PostgreSQL would. It holds a decimal as a whole number at some scale, or else as a real.

import type { Decimal } from '../../../catalog/types/decimal.ts';
import type { TypeId } from '../../../catalog/types/type.ts';
import { type Operation, someTerm, type Term } from '../../../storage/sources/query.ts';
import { fitsReal, hasWorkingForm, MAX_SCALE } from '../../../storage/sources/sqlite/forms.ts';
import { isInteger, isText, isTime, TYPE } from '../../../storage/sources/types.ts';
import type { Expr } from '../../algebra/expression.ts';
import { Translator } from '../terms.ts';

const isUnscaled = ({ type, scale }: Term): boolean => type === TYPE.numeric && scale === undefined;

export class SqliteTranslator extends Translator {
  override readonly mayOverflow = true;
  /** SQLite's arithmetic overflows into reals. A sum shows that in its result, so only its argument may have any. */
  #summing = false;

  override compares(term: Term): boolean {
    const isLongNumber = term.op === 'column' && isUnscaled(term) && term.column.spelling?.form === 'text';
    return super.compares(term) && hasWorkingForm(term.type) && !isLongNumber;
  }

  override orders(term: Term): boolean {
    const inOtherEncoding = (part: Term) => part.op === 'column' && !!part.column.compares;
    return this.compares(term) && !(isText(term.type) && someTerm(term, inOtherEncoding));
  }

  override takesKeys(column: Term): boolean {
    return !isUnscaled(column) && this.compares(column);
  }

  override summand(expr: Expr): Term | undefined {
    const term = this.#whileSumming(true, () => super.summand(expr));
    return term && !isUnscaled(term) ? term : undefined;
  }

  override aggregate(op: 'count' | 'sum' | 'min' | 'max', type: TypeId, operand?: Term): Term {
    const scale = op === 'sum' ? (operand?.scale ?? 0) : operand?.scale;
    return { ...super.aggregate(op, type, operand), scale: type === TYPE.numeric ? scale : undefined };
  }

  protected override argument(expr: Expr): Term | undefined {
    const term = super.argument(expr);
    if (term?.type !== TYPE.numeric) return term;
    const isWhole = expr.kind === 'cast' && isInteger(expr.args[0].type);
    const scale = isWhole ? 0 : expr.kind === 'const' ? ((expr.value as Decimal | null)?.scale ?? 0) : undefined;
    return { ...term, scale };
  }

  /** A condition hides an overflow, even inside a sum. */
  protected override tested(exprs: readonly Expr[]): Term[] | undefined {
    return this.#whileSumming(false, () => this.each(exprs));
  }

  /** Brings decimals to one scale, so that they can be compared. A value can be brought to any. */
  protected override compared(exprs: readonly Expr[]): Term[] | undefined {
    const terms = this.tested(exprs);
    if (!terms || terms[0]?.type !== TYPE.numeric) return terms;
    const scales = new Set(terms.filter(({ op }) => op !== 'arg').map(({ scale }) => scale));
    const [scale] = scales;
    const isExact = (term: Term) => {
      const expr = term.op === 'arg' ? this.args[term.index] : undefined;
      return !expr || (expr.kind === 'const' && (expr.value === null || fitsReal(expr.value as Decimal)));
    };
    if (scales.size > 1 || (scale === undefined && !terms.every(isExact))) return undefined;
    return terms.map((term) => ({ ...term, scale }));
  }

  protected override testedForNull(expr: Expr): Term[] | undefined {
    return this.tested([expr]);
  }

  /** A decimal shows the scale of the branch that was taken. */
  protected override choice(op: 'case' | 'coalesce', exprs: readonly Expr[], type: TypeId): Term | undefined {
    const term = super.choice(op, exprs, type);
    if (!term || !('args' in term) || type !== TYPE.numeric) return term;
    const isNull = (i: number) => exprs[i]?.kind === 'const' && exprs[i].value === null;
    const scales = new Set(term.args.filter((arg, i) => arg.type === type && !isNull(i)).map(({ scale }) => scale));
    const [scale] = scales;
    return scales.size === 1 && scale !== undefined ? { ...term, scale } : undefined;
  }

  protected override converted(arg: Term, type: TypeId): Term | undefined {
    const from = arg.type;
    const cast: Term = { op: 'cast', type, args: [arg] };
    if (isTime(from) && isTime(type)) return from !== TYPE.date && type !== TYPE.date ? { ...arg, type } : cast;
    if (isInteger(from) && type === TYPE.numeric) return { ...cast, scale: 0 };
    return type === TYPE.float8 && (isInteger(from) || arg.scale !== undefined) ? cast : undefined;
  }

  protected override arithmetic(op: Operation, left: Expr, right: Expr, type: TypeId): Term | undefined {
    const term = super.arithmetic(op, left, right, type);
    if (!term || !('args' in term)) return undefined;
    if (op === '/' || op === '%') {
      // SQLite's division by zero is NULL.
      const divisor = right.kind === 'const' && type !== TYPE.numeric ? Number(right.value) : 0;
      return divisor >= 1 && Number.isFinite(divisor) ? term : undefined;
    }
    if (!this.#summing || (isInteger(type) && type !== TYPE.int8) || term.args.some(isUnscaled)) return undefined;
    if (type !== TYPE.numeric) return term;
    const scales = term.args.map(({ scale = 0 }) => scale) as [number, number];
    const scale = op === '*' ? scales[0] + scales[1] : Math.max(...scales);
    const widened = term.args.map(
      (arg): Term => (op === '*' || arg.scale === scale ? arg : { op: 'cast', type, scale, args: [arg] }),
    );
    return scale <= MAX_SCALE ? { op, type, scale, args: widened } : undefined;
  }

  #whileSumming<T>(summing: boolean, work: () => T): T {
    const before = this.#summing;
    this.#summing = summing;
    const result = work();
    this.#summing = before;
    return result;
  }
}
