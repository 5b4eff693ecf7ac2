// Translates expressions for a source, but only those for which it gives PostgreSQL's answer.

import type { Env } from '../../catalog/env.ts';
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Decimal } from '../../catalog/types/decimal.ts';
import { builtinTypes, extensionOfType, type TypeId } from '../../catalog/types/type.ts';
import { type Operation, someTerm, type Term } from '../../storage/sources/query.ts';
import { fitsReal, hasWorkingForm, MAX_SCALE } from '../../storage/sources/sqlite/forms.ts';
import { TRUNCATION_UNITS } from '../../storage/sources/sqlite/statement.ts';
import { isInteger, isText, isTime, TYPE } from '../../storage/sources/types.ts';
import { type Call, type ColumnId, type Expr, someExpr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { canShip } from '../optimizer/cost.ts';

const MAX_LIST = 1000;
const MAX_DEPTH = 100;
const ORDERED_AT_POSTGRES: readonly TypeId[] = [
  TYPE.float4,
  TYPE.bpchar,
  TYPE.uuid,
  TYPE.bytea,
  TYPE.time,
  TYPE.interval,
];

const isNumber = (type: TypeId): boolean => isInteger(type) || type === TYPE.numeric || type === TYPE.float8;
const each = (terms: readonly (Term | undefined)[]): Term[] | undefined =>
  terms.includes(undefined) ? undefined : (terms as Term[]);

export class Translator {
  readonly #isSqlite: boolean;
  #depth = 0;
  /** SQLite's arithmetic overflows into reals. A sum shows that in its result, so only its argument may have any. */
  #summing = false;

  /** `args` collects the expressions that the engine evaluates before it sends the query. */
  constructor(
    private readonly env: Env,
    server: Server,
    private readonly columns: ReadonlyMap<ColumnId, Term>,
    private readonly args: Expr[],
  ) {
    this.#isSqlite = server.wrapper === 'sqlite';
  }

  /** Whether the source can tell equal values of it, as grouping needs. */
  compares(term: Term): boolean {
    if (term.op === 'column' && term.column.compares === 'never') return false;
    if (!this.#isSqlite) return hasWorkingForm(term.type) || ORDERED_AT_POSTGRES.includes(term.type);
    const isLongNumber = term.op === 'column' && term.type === TYPE.numeric && term.column.spelling?.form === 'text';
    return hasWorkingForm(term.type) && !(isLongNumber && term.scale === undefined);
  }

  orders(term: Term): boolean {
    const inOtherEncoding = (part: Term) => part.op === 'column' && !!part.column.compares;
    return this.compares(term) && !(this.#isSqlite && isText(term.type) && someTerm(term, inOtherEncoding));
  }

  summand(expr: Expr): Term | undefined {
    this.#summing = true;
    const term = this.term(expr);
    this.#summing = false;
    if (!term || !isNumber(term.type)) return undefined;
    return this.#isSqlite && this.#isUnscaled(term) ? undefined : term;
  }

  term(expr: Expr): Term | undefined {
    if (++this.#depth > MAX_DEPTH) return void this.#depth--;
    const term = this.#isArgument(expr) ? this.#argument(expr) : this.#translate(expr);
    this.#depth--;
    return term && this.compares(term) ? term : undefined;
  }

  #isArgument(expr: Expr): boolean {
    return ![...columnsIn(expr)].some((id) => this.columns.has(id));
  }

  #argument(expr: Expr): Term | undefined {
    if (!canShip(this.env.catalog, expr) || !builtinTypes().has(expr.type) || extensionOfType(expr.type))
      return undefined;
    const isWhole = expr.kind === 'cast' && isInteger(expr.args[0].type);
    const scale = isWhole ? 0 : expr.kind === 'const' ? ((expr.value as Decimal | null)?.scale ?? 0) : undefined;
    const scaled = this.#isSqlite && expr.type === TYPE.numeric;
    return { op: 'arg', index: this.args.push(expr) - 1, type: expr.type, scale: scaled ? scale : undefined };
  }

  #isUnscaled({ type, scale }: Term): boolean {
    return type === TYPE.numeric && scale === undefined;
  }

  /** Brings decimals to one scale, so that they can be compared. A value can be brought to any. */
  #aligned(terms: Term[] | undefined): Term[] | undefined {
    if (!terms || !this.#isSqlite || terms[0]?.type !== TYPE.numeric) return terms;
    const scales = new Set(terms.filter(({ op }) => op !== 'arg').map(({ scale }) => scale));
    const [scale] = scales;
    const isExact = (term: Term) => {
      const expr = term.op === 'arg' ? this.args[term.index] : undefined;
      return !expr || (expr.kind === 'const' && (expr.value === null || fitsReal(expr.value as Decimal)));
    };
    if (scales.size > 1 || (scale === undefined && !terms.every(isExact))) return undefined;
    return terms.map((term) => ({ ...term, scale }));
  }

  #translate(expr: Expr): Term | undefined {
    const { type } = expr;
    if (expr.kind === 'column') return this.columns.get(expr.id);
    const operands = () => ('args' in expr ? each(expr.args.map((arg) => this.term(arg))) : undefined);
    const make = (op: Operation, args: Term[] | undefined) => args && { op, type, args };
    switch (expr.kind) {
      case 'and':
      case 'or':
      case 'not':
        return expr.args.length <= MAX_DEPTH ? make(expr.kind, this.#plainly(operands)) : undefined;
      case 'isNull': {
        const column = expr.args[0].kind === 'column' ? this.columns.get(expr.args[0].id) : undefined;
        return make('isNull', column && !this.#isSqlite ? [column] : this.#plainly(operands));
      }
      case 'compare': {
        const args = this.#aligned(this.#plainly(operands));
        return expr.op === '=' || expr.op === '<>' || args?.every((arg) => this.orders(arg))
          ? make(expr.op, args)
          : undefined;
      }
      case 'in':
        return expr.args.length > 1 && expr.args.length <= MAX_LIST
          ? make('in', this.#aligned(this.#plainly(operands)))
          : undefined;
      case 'case':
      case 'coalesce':
        return this.#choice(expr.kind, expr.args, type);
      case 'cast':
        return (expr.typmod ?? -1) < 0 ? this.#cast(this.term(expr.args[0]), type) : undefined;
      case 'call':
        return this.#call(expr);
      default:
        return undefined;
    }
  }

  /** A condition hides an overflow, even inside a sum. */
  #plainly<T>(work: () => T): T {
    const summing = this.#summing;
    this.#summing = false;
    const result = work();
    this.#summing = summing;
    return result;
  }

  #choice(op: 'case' | 'coalesce', exprs: readonly Expr[], type: TypeId): Term | undefined {
    // Arguments are computed beforehand, which must not raise an error that the choice would have avoided.
    const canFail = (part: Expr) => part.kind === 'call' && this.#isArgument(part);
    const args = exprs.some((expr) => someExpr(expr, canFail)) ? undefined : each(exprs.map((expr) => this.term(expr)));
    if (!args || args.length < 2) return undefined;
    if (!this.#isSqlite || type !== TYPE.numeric) return { op, type, args };
    // A decimal shows the scale of the branch that was taken.
    const isNull = (i: number) => exprs[i]?.kind === 'const' && exprs[i].value === null;
    const scales = new Set(args.filter((arg, i) => arg.type === type && !isNull(i)).map(({ scale }) => scale));
    const [scale] = scales;
    return scales.size === 1 && scale !== undefined ? { op, type, args, scale } : undefined;
  }

  #cast(arg: Term | undefined, type: TypeId): Term | undefined {
    if (!arg) return undefined;
    const from = arg.type;
    const cast: Term = { op: 'cast', type, args: [arg] };
    if (from === type || (isText(from) && isText(type)) || (isInteger(from) && type === TYPE.int8)) return arg;
    if (isTime(from) && isTime(type)) {
      if ((from === TYPE.timestamptz || type === TYPE.timestamptz) && !this.#inUtc) return undefined;
      return this.#isSqlite && from !== TYPE.date && type !== TYPE.date ? { ...arg, type } : cast;
    }
    if (!this.#isSqlite) return (isNumber(from) || from === TYPE.float4) && isNumber(type) ? cast : undefined;
    if (isInteger(from) && type === TYPE.numeric) return { ...cast, scale: 0 };
    return type === TYPE.float8 && (isInteger(from) || arg.scale !== undefined) ? cast : undefined;
  }

  get #inUtc(): boolean {
    return /^(etc\/)?(utc|gmt)$/i.test(this.env.settings.text('timezone'));
  }

  #call({ fn, args: exprs, type }: Call): Term | undefined {
    const { name, schema } = this.env.catalog.function(fn);
    const [first, second] = exprs;
    if (schema !== 'pg_catalog' || !first) return undefined;
    if (['+', '-', '*', '/', '%'].includes(name))
      return second && this.#arithmetic(name as Operation, first, second, type);
    if (name === 'date_trunc' && exprs.length === 2 && second) {
      const unit = first.kind === 'const' ? String(first.value).toLowerCase() : '';
      const isPlain = second.type === TYPE.timestamp || (second.type === TYPE.timestamptz && this.#inUtc);
      const arg = isPlain && TRUNCATION_UNITS.includes(unit) ? this.term(second) : undefined;
      return arg && { op: 'truncate', unit, type, args: [arg] };
    }
    const args = isText(first.type) ? each(exprs.map((expr) => this.term(expr))) : undefined;
    if (!args) return undefined;
    if (exprs.length === 1 && (name === 'lower' || name === 'upper' || name === 'length'))
      return { op: name, type, args };
    if (!/^!?~~\*?$/.test(name) || second?.kind !== 'const' || typeof second.value !== 'string') return undefined;
    // PostgreSQL refuses a pattern that ends in its escape character, and SQLite a very long one.
    if (second.value.replace(/\\./gs, '').endsWith('\\') || second.value.length > MAX_LIST) return undefined;
    const like: Term = { op: name.endsWith('*') ? 'ilike' : 'like', type, args };
    return name.startsWith('!') ? { op: 'not', type, args: [like] } : like;
  }

  #arithmetic(op: Operation, left: Expr, right: Expr, type: TypeId): Term | undefined {
    if (![left.type, right.type, type].every(isNumber)) return undefined;
    const divides = op === '/' || op === '%';
    const translate = () => each([this.term(left), this.term(right)]);
    const args = divides ? this.#plainly(translate) : translate();
    if (!args || !this.#isSqlite) return args && { op, type, args };
    if (divides) {
      // SQLite's division by zero is NULL.
      const divisor = right.kind === 'const' && type !== TYPE.numeric ? Number(right.value) : 0;
      return divisor >= 1 && Number.isFinite(divisor) ? { op, type, args } : undefined;
    }
    if (!this.#summing || (isInteger(type) && type !== TYPE.int8) || args.some((arg) => this.#isUnscaled(arg)))
      return undefined;
    if (type !== TYPE.numeric) return { op, type, args };
    const scales = args.map(({ scale = 0 }) => scale) as [number, number];
    const scale = op === '*' ? scales[0] + scales[1] : Math.max(...scales);
    const widened = args.map(
      (arg): Term => (op === '*' || arg.scale === scale ? arg : { op: 'cast', type, scale, args: [arg] }),
    );
    return scale <= MAX_SCALE ? { op, type, scale, args: widened } : undefined;
  }
}
