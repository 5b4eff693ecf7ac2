// Evaluates a JSON path (manual, "The SQL/JSON Path Language").
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { COMPARISON_HOLDS, type Comparison } from '../functions/function.ts';
import { roundToward } from '../functions/numeric-math.ts';
import type { Steps } from '../functions/stepwise.ts';
import { regexOf } from '../regex/regex.ts';
import {
  absDecimal,
  addDecimal,
  type Decimal,
  decimal,
  divideDecimal,
  floatToDecimal,
  formatDecimal,
  multiplyDecimal,
  negateDecimal,
  remainderDecimal,
  subtractDecimal,
  truncateDecimal,
} from '../types/decimal.ts';
import { float8 } from '../types/float.ts';
import { compareJson } from '../types/json.ts';
import { compareMoments, Moment, readMoment } from './path-datetime.ts';
import { type Accessor, type JsonPath, type PathNode, regexLetters } from './path-syntax.ts';
import {
  entriesOf,
  fieldOf,
  isArray,
  isContainer,
  isNumber,
  isObject,
  JSON_NULL,
  type Json,
  type JsonObject,
  kindOf,
  objectOf,
} from './value.ts';

type Item = Json | Moment;
/** Takes each item of a sequence, and returns true once it wants no more. */
type Sink = (item: Item) => boolean;
/** Null is unknown. */
type Truth = boolean | null;

/** An error in the data, which makes a condition unknown and which `silent` hides. Its code is in class 22. */
const isDataError = (error: unknown): error is SqlError => error instanceof SqlError && error.code.startsWith('22');

const ARITHMETIC: Readonly<Record<string, (a: Decimal, b: Decimal) => Decimal>> = {
  '+': addDecimal,
  '-': subtractDecimal,
  '*': multiplyDecimal,
  '/': divideDecimal,
  '%': remainderDecimal,
};

/** Thrown when a regular expression needs more than a step. It is finished outside, and the query starts again. */
class LongMatch {
  constructor(
    readonly key: string,
    readonly steps: Steps<boolean>,
  ) {}
}

export interface PathCall {
  readonly target: Json;
  readonly path: JsonPath;
  readonly variables: Json;
  readonly silent: boolean;
  readonly usesZone: boolean;
  readonly env: Env;
}

class Query {
  readonly #lax: boolean;
  /** A missing key or element gives no item rather than an error. */
  #forgiving: boolean;
  #current: Item = JSON_NULL;
  #lastIndex = 0;
  #objectIds: Map<JsonObject, number> | undefined;
  longMatches: Map<string, boolean> | undefined;

  constructor(private readonly call: PathCall) {
    this.#forgiving = this.#lax = call.path.lax;
  }

  /** In strict mode all of the sequence is read, since an error anywhere in it counts. */
  exists(node: PathNode): boolean {
    // Here PostgreSQL passes over what is not a number.
    if (this.#lax && node.kind === 'sign') return this.#unwrapped(node.operand).some(isNumber);
    return this.#lax ? this.run(node, () => true) : this.#all(node).length > 0;
  }

  #all(node: PathNode): Item[] {
    if (node.kind === '@') return [this.#current];
    if (node.kind === 'literal') return [node.value];
    const items: Item[] = [];
    this.run(node, (item) => items.push(item) < 0);
    return items;
  }

  #unwrapped(node: PathNode): Item[] {
    const items = this.#all(node);
    return this.#lax && items.some(isArray) ? items.flat() : items;
  }

  run(node: PathNode, sink: Sink): boolean {
    switch (node.kind) {
      case 'literal':
        return sink(node.value);
      case '$':
        return sink(this.call.target);
      case '@':
        return sink(this.#current);
      case 'last':
        return sink(decimal(this.#lastIndex));
      case 'variable': {
        const value = fieldOf(this.call.variables as JsonObject, node.name);
        if (value === undefined)
          throw new SqlError(SqlState.undefinedObject, `could not find jsonpath variable "${node.name}"`);
        return sink(value);
      }
      case 'access':
        return this.run(node.start, (item) => this.#follow(node.accessors, 0, item, sink));
      case 'sign':
        return this.#unwrapped(node.operand).some((item) => {
          if (isNumber(item)) return sink(node.op === '-' ? negateDecimal(item) : item);
          throw new SqlError(
            SqlState.sqlJsonNumberNotFound,
            `operand of unary jsonpath operator ${node.op} is not a numeric value`,
          );
        });
      case 'arithmetic': {
        const [left, right] = [this.#unwrapped(node.left), this.#unwrapped(node.right)].map(([only, another], i) => {
          if (isNumber(only) && another === undefined) return only;
          const message = `${i === 0 ? 'left' : 'right'} operand of jsonpath operator ${node.op} is not a single numeric value`;
          throw new SqlError(SqlState.singletonSqlJsonItemRequired, message);
        }) as [Decimal, Decimal];
        return sink(ARITHMETIC[node.op]?.(left, right) ?? JSON_NULL);
      }
      default:
        return sink(this.#test(node) ?? JSON_NULL);
    }
  }

  #missing(code: string, message: string): false {
    if (!this.#forgiving) throw new SqlError(code, message);
    return false;
  }

  #follow(accessors: readonly Accessor[], index: number, item: Item, sink: Sink): boolean {
    const accessor = accessors[index];
    if (!accessor) return sink(item);
    const next: Sink = (result) => this.#follow(accessors, index + 1, result, sink);
    const unwraps =
      accessor.kind === 'method'
        ? accessor.name !== 'type' && accessor.name !== 'size'
        : accessor.kind === 'key' || accessor.kind === 'anyKey' || accessor.kind === 'filter';
    if (this.#lax && unwraps && isArray(item)) return item.some((element) => this.#apply(accessor, element, next));
    return this.#apply(accessor, item, next);
  }

  #apply(accessor: Accessor, item: Item, next: Sink): boolean {
    switch (accessor.kind) {
      case 'key': {
        if (!isObject(item))
          return this.#missing(
            SqlState.sqlJsonMemberNotFound,
            'jsonpath member accessor can only be applied to an object',
          );
        const value = fieldOf(item, accessor.key);
        return value === undefined
          ? this.#missing(SqlState.sqlJsonMemberNotFound, `JSON object does not contain key "${accessor.key}"`)
          : next(value);
      }
      case 'anyKey':
        if (isObject(item)) return item.values.some(next);
        return this.#missing(
          SqlState.sqlJsonObjectNotFound,
          'jsonpath wildcard member accessor can only be applied to an object',
        );
      case 'anyElement':
        return this.#asArray(item, 'wildcard array accessor')?.some(next) ?? false;
      case 'elements': {
        const array = this.#asArray(item, 'array accessor');
        return array !== undefined && accessor.ranges.some(([from, to]) => this.#slice(array, from, to).some(next));
      }
      case 'descendants': {
        const forgiving = this.#forgiving;
        this.#forgiving = true;
        try {
          return descend(item, 0, accessor.first, accessor.last, next);
        } finally {
          this.#forgiving = forgiving;
        }
      }
      case 'filter': {
        const outer = this.#current;
        this.#current = item;
        const passes = this.#test(accessor.condition);
        this.#current = outer;
        return passes === true && next(item);
      }
      case 'method':
        return this.#method(accessor, item).some(next);
    }
  }

  #asArray(item: Item, what: string): readonly Item[] | undefined {
    if (isArray(item)) return item;
    if (this.#lax) return [item];
    this.#missing(SqlState.sqlJsonArrayNotFound, `jsonpath ${what} can only be applied to an array`);
    return undefined;
  }

  #slice(array: readonly Item[], from: PathNode, to: PathNode | undefined): Item[] {
    const invalid = (problem: string) =>
      new SqlError(SqlState.invalidSqlJsonSubscript, `jsonpath array subscript is ${problem}`);
    const subscript = (node: PathNode) => {
      const [only, another] = this.#all(node);
      if (!isNumber(only) || another !== undefined) throw invalid('not a single numeric value');
      const position = Number(truncateDecimal(only, 0).units);
      if (position !== (position | 0)) throw invalid('out of integer range');
      return position;
    };
    const outer = this.#lastIndex;
    this.#lastIndex = array.length - 1;
    try {
      const first = subscript(from);
      const last = to ? subscript(to) : first;
      if (!this.#forgiving && (first < 0 || first > last || last >= array.length)) throw invalid('out of bounds');
      return array.slice(Math.max(first, 0), Math.max(last + 1, 0));
    } finally {
      this.#lastIndex = outer;
    }
  }

  #method({ name, template }: Extract<Accessor, { kind: 'method' }>, item: Item): Item[] {
    const needs = (code: string, what: string) =>
      new SqlError(code, `jsonpath item method .${name}() can only be applied to ${what}`);
    switch (name) {
      case 'type':
        return [item instanceof Moment ? item.typeName : kindOf(item)];
      case 'size': {
        const array = this.#asArray(item, 'item method .size()');
        return array ? [decimal(array.length)] : [];
      }
      case 'datetime':
        if (typeof item !== 'string') throw needs(SqlState.invalidArgumentForSqlJsonDatetimeFunction, 'a string');
        return [readMoment(item, template)];
      case 'keyvalue': {
        if (!isObject(item)) throw needs(SqlState.sqlJsonObjectNotFound, 'an object');
        const id = decimal(this.#idOf(item));
        return entriesOf(item).map(([key, value]) => objectOf(Object.entries({ id, key, value })));
      }
      case 'double': {
        const value = this.#asFloat(isNumber(item) ? formatDecimal(item) : item);
        if (!Number.isFinite(value))
          throw needs(SqlState.nonNumericSqlJsonItem, 'a string or numeric value within the range of double precision');
        return [isNumber(item) ? item : floatToDecimal(value, 15)];
      }
      default:
        if (!isNumber(item)) throw needs(SqlState.nonNumericSqlJsonItem, 'a numeric value');
        return [name === 'abs' ? absDecimal(item) : roundToward(item, name === 'floor' ? -1 : 1)];
    }
  }

  #asFloat(item: Item): number {
    return (typeof item === 'string' ? orUnknown(() => float8.parse(item, this.call.env)) : null) ?? Number.NaN;
  }

  /** As in PostgreSQL, an object's offset in the stored form of the document. Any other object gets a fresh number. */
  #idOf(object: JsonObject): number {
    if (!this.#objectIds) {
      this.#objectIds = new Map();
      layOut(this.call.target, 0, this.#objectIds);
    }
    const id = this.#objectIds.get(object) ?? this.#objectIds.size * 1e10;
    this.#objectIds.set(object, id);
    return id;
  }

  #test(node: PathNode): Truth {
    switch (node.kind) {
      case 'logic': {
        const decisive = node.op === '||';
        const left = this.#test(node.left);
        if (left === decisive) return left;
        const right = this.#test(node.right);
        return right === !decisive ? left : right;
      }
      case 'not': {
        const truth = this.#test(node.operand);
        return truth === null ? null : !truth;
      }
      case 'isUnknown':
        return this.#test(node.operand) === null;
      case 'exists':
        return orUnknown(() => this.exists(node.operand));
      case 'regex':
        return this.#any(
          orUnknown(() => this.#unwrapped(node.operand)),
          (item) => (typeof item === 'string' ? this.#matches(item, node.source, node.flags) : null),
        );
      case 'comparison': {
        const left = orUnknown(() => this.#unwrapped(node.left));
        const right =
          left && orUnknown(() => (node.op === 'starts with' ? this.#all(node.right) : this.#unwrapped(node.right)));
        return right && this.#any(left, (a) => this.#any(right, (b) => this.#compare(node.op, a, b)));
      }
      default:
        return null;
    }
  }

  /** In lax mode one true item settles it, and in strict mode one unknown item. */
  #any(items: readonly Item[] | null, test: (item: Item) => Truth): Truth {
    let result: Truth = items && false;
    for (const item of items ?? []) {
      const truth = test(item);
      if (truth === (this.#lax ? true : null)) return truth;
      if (truth !== false) result = truth;
    }
    return result;
  }

  #compare(op: string, a: Item, b: Item): Truth {
    if (op === 'starts with') return typeof a === 'string' && typeof b === 'string' ? a.startsWith(b) : null;
    if ((a === JSON_NULL) !== (b === JSON_NULL)) return op === '!=';
    let order: number | undefined;
    if (a instanceof Moment || b instanceof Moment) {
      order =
        a instanceof Moment && b instanceof Moment
          ? compareMoments(a, b, this.call.usesZone, this.call.env)
          : undefined;
    } else if (kindOf(a) === kindOf(b) && !isContainer(a)) order = compareJson(a, b);
    return order === undefined
      ? null
      : COMPARISON_HOLDS[op === '==' ? '=' : op === '!=' ? '<>' : (op as Comparison)](order);
  }

  #matches(text: string, source: string, flags: string): boolean {
    const key = () => `${flags}\0${source}\0${text}`;
    const known = this.longMatches?.get(key());
    if (known !== undefined) return known;
    const steps = regexOf(source, regexLetters(flags)).test(text);
    const step = steps.next();
    if (!step.done) throw new LongMatch(key(), steps);
    return step.value;
  }
}

function orUnknown<T>(compute: () => T): T | null {
  try {
    return compute();
  } catch (error) {
    if (isDataError(error)) return null;
    throw error;
  }
}

/** `{last}` alone means the leaves. */
function descend(item: Item, level: number, first: number, last: number, sink: Sink): boolean {
  const isWanted = level >= first || (first === Infinity && last === Infinity && level > 0 && !isContainer(item));
  if (isWanted && sink(item)) return true;
  const members = isObject(item) ? item.values : isArray(item) ? item : [];
  return level < last && members.some((member) => descend(member, level + 1, first, last, sink));
}

/** Notes where each object would lie in PostgreSQL's stored form, and returns where the value would end. */
function layOut(value: Json, offset: number, offsets: Map<JsonObject, number>): number {
  if (typeof value !== 'object') return offset + (typeof value === 'string' ? Buffer.byteLength(value) : 0);
  const start = Math.ceil(offset / 4) * 4;
  if (isNumber(value)) {
    const [whole = '', fraction = ''] = formatDecimal(absDecimal(value)).split('.');
    const digits =
      whole.padStart(Math.ceil(whole.length / 4) * 4, '0') + fraction.padEnd(Math.ceil(fraction.length / 4) * 4, '0');
    const groups = (digits.match(/.{4}/g) ?? []).map((group) => Number(group) > 0);
    return start + 6 + (value.units === 0 ? 0 : 2 * (groups.lastIndexOf(true) - groups.indexOf(true) + 1));
  }
  if (isObject(value)) offsets.set(value, start);
  const members = isObject(value) ? [...value.keys, ...value.values] : value;
  return members.reduce<number>((end, member) => layOut(member, end, offsets), start + 4 + 4 * members.length);
}

/** Null if an error was silenced. */
function* evaluate<T>(call: PathCall, read: (query: Query) => T): Steps<T | null> {
  if (!isObject(call.variables)) throw new SqlError(SqlState.invalidParameterValue, '"vars" argument is not an object');
  for (let longMatches: Query['longMatches']; ; ) {
    const query = new Query(call);
    query.longMatches = longMatches;
    try {
      return read(query);
    } catch (error) {
      if (call.silent && isDataError(error)) return null;
      if (!(error instanceof LongMatch)) throw error;
      longMatches = (longMatches ?? new Map()).set(error.key, yield* error.steps);
    }
  }
}

export const pathExists = (call: PathCall): Steps<boolean | null> =>
  evaluate(call, (query) => query.exists(call.path.root));

/** A silenced error leaves the items that came before it. */
export function* pathItems(call: PathCall): Steps<Json[]> {
  let items: Json[] = [];
  yield* evaluate(call, (query) => {
    items = [];
    query.run(call.path.root, (item) => items.push(item instanceof Moment ? String(item) : item) < 0);
  });
  return items;
}
