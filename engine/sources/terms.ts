// Translates expressions for a source, but only those for which it gives PostgreSQL's answer.

import type { Env } from '../../catalog/env.ts';
import { builtinTypes, extensionOfType, type TypeId } from '../../catalog/types/type.ts';
import { type Operation, type Term, TRUNCATION_UNITS } from '../../storage/sources/query.ts';
import { isInteger, isText, isTime, TYPE } from '../../storage/sources/types.ts';
import { type Call, type ColumnId, type Expr, someExpr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { canShip } from '../optimizer/cost.ts';

const MAX_LIST = 1000;
const MAX_DEPTH = 100;
const OTHER_ORDERED_TYPES: readonly TypeId[] = [
  TYPE.bool,
  TYPE.float4,
  TYPE.bpchar,
  TYPE.uuid,
  TYPE.bytea,
  TYPE.time,
  TYPE.interval,
];

const isNumber = (type: TypeId): boolean => isInteger(type) || type === TYPE.numeric || type === TYPE.float8;

/** For a source that computes as PostgreSQL does. Any other overrides what it computes otherwise. */
export class Translator {
  /** Whether it may find that an aggregate cannot be exact, and leave that to the engine. */
  readonly mayOverflow: boolean = false;
  #depth = 0;

  /** `args` collects the expressions that the engine evaluates before it sends the query. */
  constructor(
    private readonly env: Env,
    private readonly columns: ReadonlyMap<ColumnId, Term>,
    protected readonly args: Expr[],
  ) {}

  /** Whether the source can tell equal values of it, as grouping needs. */
  compares(term: Term): boolean {
    if (term.op === 'column' && term.column.compares === 'never') return false;
    return isNumber(term.type) || isText(term.type) || isTime(term.type) || OTHER_ORDERED_TYPES.includes(term.type);
  }

  orders(term: Term): boolean {
    return this.compares(term);
  }

  /** Whether a column can be looked up in a list of join keys. */
  takesKeys(column: Term): boolean {
    return this.compares(column);
  }

  summand(expr: Expr): Term | undefined {
    const term = this.term(expr);
    return term && isNumber(term.type) ? term : undefined;
  }

  aggregate(op: 'count' | 'sum' | 'min' | 'max', type: TypeId, operand?: Term): Term {
    return { op, type, args: operand ? [operand] : [] };
  }

  term(expr: Expr): Term | undefined {
    if (++this.#depth > MAX_DEPTH) return void this.#depth--;
    const term = this.#isArgument(expr) ? this.argument(expr) : this.#translate(expr);
    this.#depth--;
    return term && this.compares(term) ? term : undefined;
  }

  #isArgument(expr: Expr): boolean {
    return ![...columnsIn(expr)].some((id) => this.columns.has(id));
  }

  protected argument(expr: Expr): Term | undefined {
    if (!canShip(this.env.catalog, expr) || !builtinTypes().has(expr.type) || extensionOfType(expr.type))
      return undefined;
    return { op: 'arg', index: this.args.push(expr) - 1, type: expr.type };
  }

  /** The operands of a test, or of a division. */
  protected tested(exprs: readonly Expr[]): Term[] | undefined {
    return this.each(exprs);
  }

  /** The operands of a comparison. */
  protected compared(exprs: readonly Expr[]): Term[] | undefined {
    return this.tested(exprs);
  }

  /** A column of any type can be tested for NULL. */
  protected testedForNull(expr: Expr): Term[] | undefined {
    const column = expr.kind === 'column' ? this.columns.get(expr.id) : undefined;
    return column ? [column] : this.tested([expr]);
  }

  protected each(exprs: readonly Expr[]): Term[] | undefined {
    const terms = exprs.map((expr) => this.term(expr));
    return terms.includes(undefined) ? undefined : (terms as Term[]);
  }

  #translate(expr: Expr): Term | undefined {
    const { type } = expr;
    if (expr.kind === 'column') return this.columns.get(expr.id);
    const make = (op: Operation, args: Term[] | undefined) => args && { op, type, args };
    switch (expr.kind) {
      case 'and':
      case 'or':
      case 'not':
        return expr.args.length <= MAX_DEPTH ? make(expr.kind, this.tested(expr.args)) : undefined;
      case 'isNull':
        return make('isNull', this.testedForNull(expr.args[0]));
      case 'compare': {
        const args = this.compared(expr.args);
        return expr.op === '=' || expr.op === '<>' || args?.every((arg) => this.orders(arg))
          ? make(expr.op, args)
          : undefined;
      }
      case 'in':
        return expr.args.length > 1 && expr.args.length <= MAX_LIST ? make('in', this.compared(expr.args)) : undefined;
      case 'case':
      case 'coalesce':
        return this.choice(expr.kind, expr.args, type);
      case 'cast':
        return (expr.typmod ?? -1) < 0 ? this.#cast(this.term(expr.args[0]), type) : undefined;
      case 'call':
        return this.#call(expr);
      default:
        return undefined;
    }
  }

  protected choice(op: 'case' | 'coalesce', exprs: readonly Expr[], type: TypeId): Term | undefined {
    // Arguments are computed beforehand, which must not raise an error that the choice would have avoided.
    const canFail = (part: Expr) => part.kind === 'call' && this.#isArgument(part);
    const args = exprs.some((expr) => someExpr(expr, canFail)) ? undefined : this.each(exprs);
    return args && args.length >= 2 ? { op, type, args } : undefined;
  }

  #cast(arg: Term | undefined, type: TypeId): Term | undefined {
    if (!arg) return undefined;
    const from = arg.type;
    if (from === type || (isText(from) && isText(type)) || (isInteger(from) && type === TYPE.int8)) return arg;
    const isZoned = isTime(from) && isTime(type) && (from === TYPE.timestamptz || type === TYPE.timestamptz);
    return isZoned && !this.#inUtc ? undefined : this.converted(arg, type);
  }

  /** A cast that changes how a value is held. */
  protected converted(arg: Term, type: TypeId): Term | undefined {
    const from = arg.type;
    const isKnown = isTime(type) ? isTime(from) : isNumber(type) && (isNumber(from) || from === TYPE.float4);
    return isKnown ? { op: 'cast', type, args: [arg] } : undefined;
  }

  get #inUtc(): boolean {
    return /^(etc\/)?(utc|gmt)$/i.test(this.env.settings.text('timezone'));
  }

  #call({ fn, args: exprs, type }: Call): Term | undefined {
    const { name, schema } = this.env.catalog.function(fn);
    const [first, second] = exprs;
    if (schema !== 'pg_catalog' || !first) return undefined;
    if (['+', '-', '*', '/', '%'].includes(name))
      return second && this.arithmetic(name as Operation, first, second, type);
    if (name === 'date_trunc' && exprs.length === 2 && second) {
      const unit = first.kind === 'const' ? String(first.value).toLowerCase() : '';
      const isPlain = second.type === TYPE.timestamp || (second.type === TYPE.timestamptz && this.#inUtc);
      const arg = isPlain && TRUNCATION_UNITS.includes(unit) ? this.term(second) : undefined;
      return arg && { op: 'truncate', unit, type, args: [arg] };
    }
    const args = isText(first.type) ? this.each(exprs) : undefined;
    if (!args) return undefined;
    if (exprs.length === 1 && (name === 'lower' || name === 'upper' || name === 'length'))
      return { op: name, type, args };
    if (!/^!?~~\*?$/.test(name) || second?.kind !== 'const' || typeof second.value !== 'string') return undefined;
    // PostgreSQL refuses a pattern that ends in its escape character, and SQLite a very long one.
    if (second.value.replace(/\\./gs, '').endsWith('\\') || second.value.length > MAX_LIST) return undefined;
    const like: Term = { op: name.endsWith('*') ? 'ilike' : 'like', type, args };
    return name.startsWith('!') ? { op: 'not', type, args: [like] } : like;
  }

  protected arithmetic(op: Operation, left: Expr, right: Expr, type: TypeId): Term | undefined {
    if (![left.type, right.type, type].every(isNumber)) return undefined;
    const args = op === '/' || op === '%' ? this.tested([left, right]) : this.each([left, right]);
    return args && { op, type, args };
  }
}
