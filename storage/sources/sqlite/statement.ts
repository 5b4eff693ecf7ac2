// Writes the SQLite statement for a query. Values are always bound, and names always quoted.

import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { quoteName } from '../../../catalog/schema/quote.ts';
import type { Value } from '../../../catalog/types/type.ts';
import type { ArgTerm, ColumnTerm, From, OrderTerm, SourceQuery, SourceTable, Term } from '../query.ts';
import { tablesOf } from '../query.ts';
import { isTime, TYPE } from '../types.ts';
import { ColumnSql, type FileFacts } from './column-sql.ts';
import { toWorking } from './forms.ts';
import { identityOf } from './shape.ts';
import { DAY_MICROS, EPOCH_SECONDS, spellInstant, storedRanges } from './times.ts';
import type { Stored } from './values.ts';

const FLIPPED: Readonly<Record<string, string>> = { '=': '=', '<': '>', '<=': '>=', '>': '<', '>=': '<=' };
const FIXED_UNITS: Readonly<Record<string, bigint>> = {
  second: 1_000_000n,
  minute: 60_000_000n,
  hour: 3_600_000_000n,
  day: DAY_MICROS,
};

/** SQLite's division rounds toward zero, so times are first moved past every year that a file can hold. */
const floorDivide = (micros: string, unit: bigint): string => {
  const shift = 800_000n * DAY_MICROS;
  return `((${micros} + ${shift}) / ${unit} - ${shift / unit})`;
};

/** SQLite's LIKE ignores case, and its GLOB does not. */
const globOf = (like: string): string =>
  like.replace(/\\(.)|[%_*?[]/gsu, (token, escaped: string | undefined) => {
    if (token === '%' || token === '_') return token === '%' ? '*' : '?';
    return /[*?[]/.test(escaped ?? token) ? `[${escaped ?? token}]` : (escaped ?? token);
  });

export class SqliteStatement {
  readonly sql: string;
  readonly bindings: Record<string, Stored | null> = {};
  /** By the first argument of `skerry_read`. */
  readonly columns: ColumnSql[] = [];
  readonly #names: ReadonlyMap<number, string>;
  #bound = 0;

  constructor(
    private readonly query: SourceQuery,
    private readonly args: readonly Value[],
    private readonly facts?: FileFacts,
    /** Leaves out the checks, and shows values in place. It is not for running. */
    private readonly show?: (arg: ArgTerm) => string,
  ) {
    const { select, groups, order, limit } = query;
    this.#names = new Map(tablesOf(query.from).map(({ id, name }) => [id, name]));
    const where = query.where.map((term) => this.#condition(term));
    if (facts?.part) where.push(facts.part);
    const from = this.#from(query.from, where);
    const list = select.flatMap((term) => (groups === undefined ? this.#output(term) : this.#value(term)));
    const keys = select.slice(0, groups ?? 0).flatMap(({ op }, i) => (op === 'source' ? [] : i + 1));
    this.sql = [
      `SELECT ${list.join(', ') || '1'} FROM ${from}`,
      where.length > 0 && `WHERE ${where.join(' AND ')}`,
      keys.length > 0 && `GROUP BY ${keys.join(', ')}`,
      // Grouping by the file alone needs no sort.
      !!groups && keys.length === 0 && (select.length > groups ? 'HAVING count(*) > 0' : 'LIMIT 1'),
      order.length > 0 && `ORDER BY ${order.map((key) => this.#orderKey(key)).join(', ')}`,
      limit !== undefined && `LIMIT ${limit}`,
    ]
      .filter(Boolean)
      .join(' ');
  }

  columnOf(term: ColumnTerm): ColumnSql {
    const known = this.columns.find((c) => c.term.table === term.table && c.term.column.number === term.column.number);
    if (known) return known;
    const column = new ColumnSql(term, this.#names.get(term.table) ?? '', this.columns.length, this.facts);
    this.columns.push(column);
    return column;
  }

  #table({ name, id }: SourceTable): string {
    return `${this.facts && !this.facts.shapeOf(name) ? '(SELECT 1 WHERE 0)' : quoteName(name)} t${id}`;
  }

  #from(from: From, where: string[]): string {
    if (!('join' in from)) return this.#table(from);
    const left = this.#from(from.left, where);
    const on = from.on.map((term) => this.#condition(term)).join(' AND ') || '1';
    if (from.join === 'inner' || from.join === 'left')
      return `${left} ${from.join === 'left' ? 'LEFT ' : ''}JOIN ${this.#table(from.right)} ON ${on}`;
    where.push(`${from.join === 'anti' ? 'NOT ' : ''}EXISTS (SELECT 1 FROM ${this.#table(from.right)} WHERE ${on})`);
    return left;
  }

  /** Columns come as they are stored, and are converted outside SQLite. */
  #output(term: Term): string | string[] {
    if (term.op === 'column') {
      const { raw } = this.columnOf(term);
      // As a string, text that is not UTF-8 would lose its bytes.
      const asBytes = term.type === TYPE.bytea && !term.column.compares && !this.show;
      return asBytes ? `iif(typeof(${raw}) = 'text', CAST(nullif(${raw}, '') AS BLOB), ${raw})` : raw;
    }
    if (term.op !== 'identity') return this.#value(term);
    const name = this.#names.get(term.table) ?? '';
    const shape = this.facts?.shapeOf(name);
    const parts = shape ? identityOf(shape) : ['rowid'];
    if (parts.length === 0)
      throw new SqlError(SqlState.featureNotSupported, `cannot change rows of "${name}", as nothing identifies them`);
    return parts.map((part) => `t${term.table}.${part}`);
  }

  #orderKey({ term, descending, nullsFirst }: OrderTerm): string {
    const sql = (term.op === 'column' && this.columnOf(term).ordered) || this.#value(term);
    return `${sql}${descending ? ' DESC' : ''} NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`;
  }

  #bind(value: Stored | null): string {
    const name = `p${++this.#bound}`;
    this.bindings[name] = value;
    return `@${name}`;
  }

  #working(term: ArgTerm): Stored | null {
    return toWorking(this.args[term.index] ?? null, term);
  }

  #members(term: Term & { args: readonly Term[] }): string {
    const [, first] = term.args;
    if (term.op !== 'keys' || first?.op !== 'arg' || this.show)
      return `(${term.args.slice(1).map((arg) => this.#value(arg))})`;
    return `(${(this.args[first.index] as Value[]).map((key) => this.#bind(toWorking(key, first)))})`;
  }

  /** A conjunct, with any plain forms of it that an index can serve. */
  #condition(term: Term): string {
    const exact = this.#value(term);
    const plain = this.facts ? this.#plainForm(term) : undefined;
    return plain ? `${plain} AND ${exact}` : exact;
  }

  /** Holds for every row that `term` holds for. */
  #plainForm(term: Term): string | undefined {
    if (!('args' in term)) return undefined;
    const [a, b] = term.args as [Term, Term];
    if (term.op === 'and' || term.op === 'or') {
      const parts = term.args.map((arg) => this.#plainForm(arg) ?? (term.op === 'or' ? this.#value(arg) : '1'));
      return `(${parts.join(` ${term.op.toUpperCase()} `)})`;
    }
    const flipped = FLIPPED[term.op];
    if (flipped)
      return [this.#bounded(a, term.op, b), this.#bounded(b, flipped, a)].filter(Boolean).join(' AND ') || undefined;
    const column = a.op === 'column' ? this.columnOf(a) : undefined;
    if (!column?.isIndexed || isTime(a.type) || a.scale !== undefined || a.type === TYPE.bool) return undefined;
    if (term.op === 'in' || term.op === 'keys')
      return column.orStray(`${column.raw}${column.collation} IN ${this.#members(term)}`);
    if (term.op !== 'like' || b.op !== 'arg' || a.op !== 'column' || a.column.compares) return undefined;
    const prefix = /^[^%_\\]*/.exec(String(this.args[b.index]))?.[0];
    const raw = column.raw + column.bytewise;
    // No UTF-8 text holds the byte F8.
    const end = (bound: string) => `${raw} >= ${bound} AND ${raw} < ${bound} || CAST(x'f8' AS TEXT)`;
    return prefix ? column.orStray(`(${end(this.#bind(prefix))})`) : undefined;
  }

  #bounded(side: Term, op: string, other: Term): string | undefined {
    const column = side.op === 'column' ? this.columnOf(side) : undefined;
    if (!column?.isIndexed || side.type === TYPE.bool) return undefined;
    const { raw } = column;
    if (side.scale === undefined && !isTime(side.type)) {
      const collation = op === '=' ? column.collation : column.bytewise;
      return column.orStray(`${raw}${collation} ${op} ${this.#value(other)}`);
    }
    const working = other.op === 'arg' ? this.#working(other) : undefined;
    if (typeof working !== 'bigint' && typeof working !== 'number') return undefined;
    const [low, high] = [op[0] === '<' ? -Infinity : Number(working), op[0] === '>' ? Infinity : Number(working)];
    const between = ([from, to]: readonly [Stored, Stored]) =>
      `${raw} BETWEEN ${this.#bind(from)} AND ${this.#bind(to)}`;
    if (side.scale !== undefined) {
      const slack = Math.abs(Number(working)) * 1e-14 + 1;
      const range = [(low - slack) / 10 ** side.scale, (high + slack) / 10 ** side.scale] as const;
      return Number.isFinite(slack) ? column.orStray(between(range)) : undefined;
    }
    const unit = side.type === TYPE.date ? Number(DAY_MICROS) : 1;
    const ranges = storedRanges(low * unit, high * unit);
    // Only text is in order where a number may be stored as text too, and only if it is all spelled alike.
    if (!column.storesNumbersAsNumbers) return column.ordered && between(ranges[3] as [string, string]);
    return `(${ranges.map(between).join(' OR ')})`;
  }

  /** Times that are all spelled alike compare as text, which saves parsing each. */
  #asText(op: string, side: Term, other: Term | undefined): string | undefined {
    if (!Object.hasOwn(FLIPPED, op) || side.op !== 'column' || other?.op !== 'arg' || !isTime(side.type))
      return undefined;
    const { like = '', form } = side.column.spelling ?? {};
    const [column, working] = [this.columnOf(side), this.#working(other)];
    if (
      form !== 'text' ||
      typeof working !== 'bigint' ||
      !column.isClean ||
      !/^0000-00-00([ T]00:00:00(\.000)?Z?)?$/.test(like)
    )
      return undefined;
    const text = spellInstant(side.type === TYPE.date ? working * DAY_MICROS : working, { form, like });
    const isAlike =
      typeof text === 'string' && text.length === like.length && (side.type !== TYPE.date || like.length === 10);
    return isAlike ? `(${column.raw} ${op} ${this.#bind(text)})` : undefined;
  }

  #cast(target: Term, arg: Term): string {
    const value = this.#value(arg);
    if (target.type === TYPE.float8) return `(${value} / 1e${arg.scale ?? 0})`;
    if (target.type === TYPE.date) return floorDivide(value, DAY_MICROS);
    if (arg.type === TYPE.date) return `(${value} * ${DAY_MICROS})`;
    const digits = (target.scale ?? 0) - (arg.scale ?? 0);
    return digits > 0 ? `(${value} * ${10 ** digits})` : value;
  }

  #value(term: Term): string {
    if (term.op === 'column') return this.show ? this.columnOf(term).raw : this.columnOf(term).value;
    if (term.op === 'arg') return this.show?.(term) ?? this.#bind(this.#working(term));
    if (term.op === 'source') return '@source';
    if (term.op === 'identity') throw new Error('a row identity is only ever selected');
    const [first, second] = term.args as [Term, Term];
    const all = () => term.args.map((arg) => this.#value(arg));
    switch (term.op) {
      case 'not':
        return `(NOT ${this.#value(first)})`;
      case 'isNull':
        return `(${this.#value(first)} IS NULL)`;
      case 'in':
      case 'keys':
        return `(${this.#value(first)} IN ${this.#members(term)})`;
      case 'case': {
        const keyword = (i: number) => (i === term.args.length - 1 ? 'ELSE' : i % 2 === 0 ? 'WHEN' : 'THEN');
        return `CASE ${all()
          .map((part, i) => `${keyword(i)} ${part}`)
          .join(' ')} END`;
      }
      case 'cast':
        return this.#cast(term, first);
      case 'like': {
        const pattern = globOf(String(this.args[(second as ArgTerm).index]));
        return `(${this.#value(first)} GLOB ${this.show ? `'${pattern.replaceAll("'", "''")}'` : this.#bind(pattern)})`;
      }
      case 'ilike':
        return `(${all().join(' LIKE ')} ESCAPE '\\')`;
      case 'truncate': {
        const [unit, value] = [FIXED_UNITS[term.unit], this.#value(first)];
        if (unit) return `(${floorDivide(value, unit)} * ${unit})`;
        const seconds = `${floorDivide(value, 1_000_000n)} + ${EPOCH_SECONDS}`;
        const start = term.unit === 'year' ? 'start of year' : 'start of month';
        return `((unixepoch(${seconds}, 'unixepoch', '${start}') - ${EPOCH_SECONDS}) * 1000000)`;
      }
      case 'min':
      case 'max': {
        // SQLite finds a lone minimum or maximum at one end of an index.
        const column = first.op === 'column' && this.query.select.length === 1 ? this.columnOf(first) : undefined;
        return column?.ordered ? column.checked(`${term.op}(${column.ordered})`) : `${term.op}(${all()})`;
      }
      case 'count':
        return `count(${all().join() || '*'})`;
      case 'sum':
      case 'coalesce':
      case 'lower':
      case 'upper':
      case 'length':
        return `${term.op}(${all().join(', ')})`;
      default:
        return this.#asText(term.op, first, second) ?? `(${all().join(` ${term.op.toUpperCase()} `)})`;
    }
  }
}
