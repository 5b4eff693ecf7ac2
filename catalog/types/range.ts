// Ranges and multiranges. Both are lists of spans, so one set of operations serves both.
import { trimAscii } from '../ascii.ts';
import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { checkDate, isInfinite } from './calendar.ts';
import { BinaryReader, int32Bytes, lengthPrefixed } from './container-binary.ts';
import { date, timestamp, timestamptz } from './datetime.ts';
import { addExact, type Exact } from './exact.ts';
import { checkInt4, checkInt8, int4, int8 } from './integer.ts';
import { numeric } from './numeric.ts';
import { type Datum, defineType, type Ordering, orderOf, type SqlType, type Value } from './type.ts';

/** A place just before or just after a value. With no value it is before, or after, all of them. */
export interface Cut {
  readonly value: Value;
  readonly after: boolean;
}

/** `[1,5)` runs from before 1 to before 5, and `(1,5]` from after 1 to after 5. It is never empty. */
export type Span = readonly [lower: Cut, upper: Cut];

/** In order, and with a gap between each two. A range has one span, or none if it is empty. */
export interface Spans {
  readonly spans: readonly Span[];
}

export type CompareCuts = (a: Cut, b: Cut) => number;

const extremeOf = ({ value, after }: Cut): number => (value !== null ? 0 : after ? 1 : -1);

export function cutOrder(subtype: SqlType): CompareCuts {
  const { compare } = orderOf(subtype);
  return (a, b) =>
    a.value === null || b.value === null
      ? extremeOf(a) - extremeOf(b)
      : compare(a.value, b.value) || Number(a.after) - Number(b.after);
}

/** Sorts spans, and joins those that touch. */
export function unite(spans: readonly Span[], compare: CompareCuts): Spans {
  const joined: Span[] = [];
  for (const span of spans.toSorted((a, b) => compare(a[0], b[0]))) {
    const last = joined.at(-1);
    if (!last || compare(span[0], last[1]) > 0) joined.push(span);
    else if (compare(span[1], last[1]) > 0) joined[joined.length - 1] = [last[0], span[1]];
  }
  return { spans: joined };
}

/** The built-in ranges of whole steps, which are always written `[a,b)`, with each one's range check. */
const DISCRETE = new Map<number, (value: Exact) => Exact>([
  [3904, checkInt4],
  [3926, checkInt8],
  [3912, (days) => checkDate(Number(days))],
]);

export function makeRange(type: SqlType, lower: Value, upper: Value, brackets: string): Spans {
  const subtype = must(type.subtype);
  if (lower !== null && upper !== null && orderOf(subtype).compare(lower, upper) > 0) {
    throw new SqlError(SqlState.dataException, 'range lower bound must be less than or equal to range upper bound');
  }
  const check = DISCRETE.get(type.oid);
  const canonical = ({ value, after }: Cut): Cut =>
    check && after && value !== null && !isInfinite(value as Exact)
      ? { value: check(addExact(value as Exact, 1)), after: false }
      : { value, after };
  const nonEmpty = (from: Cut, to: Cut): Span[] => (cutOrder(subtype)(from, to) < 0 ? [[from, to]] : []);
  const written = nonEmpty(
    { value: lower, after: lower !== null && brackets[0] === '(' },
    { value: upper, after: upper === null || brackets[1] === ']' },
  );
  return { spans: written.flatMap(([from, to]) => nonEmpty(canonical(from), canonical(to))) };
}

export const includesLower = ([lower]: Span): boolean => lower.value !== null && !lower.after;
export const includesUpper = ([, upper]: Span): boolean => upper.value !== null && upper.after;

const BOUND = String.raw`((?:[^,)\]"\\]|\\.|"(?:[^"\\]|\\.)*")*)`;
const RANGE = new RegExp(String.raw`[ \t-\r]*(?:empty|([[(])${BOUND},${BOUND}([)\]]))[ \t-\r]*`, 'siy');

/** Reads the range at `at`, and gives where it ends. The bounds are read only once the whole is known to be well formed. */
function scanRange(type: SqlType, text: string, at: number, env: Env): [read: () => Spans, end: number] | undefined {
  RANGE.lastIndex = at;
  const [whole, open, lower = '', upper = '', close] = RANGE.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const unquoted = (bound: string) =>
    bound.replace(
      /\\(.)|"((?:[^"\\]|\\.|"")*)"/gs,
      (_, escaped, inner) => escaped ?? inner.replace(/\\(.)|"(")/gs, '$1$2'),
    );
  const value = (bound: string) => (bound === '' ? null : must(type.subtype).parse(unquoted(bound), env));
  return [() => (open ? makeRange(type, value(lower), value(upper), open + close) : { spans: [] }), RANGE.lastIndex];
}

function formatSpan(subtype: SqlType, span: Span, env: Env): string {
  const bounds = span.map(({ value }) => {
    const text = value === null ? undefined : subtype.format(value, env);
    return text !== undefined && /^$|["\\()[\], \t-\r]/.test(text) ? `"${text.replace(/["\\]/g, '$&$&')}"` : text;
  });
  return `${includesLower(span) ? '[' : '('}${bounds.join(',')}${includesUpper(span) ? ']' : ')'}`;
}

function spansOrder(subtype: SqlType): Ordering<Spans> {
  const [compare, order] = [cutOrder(subtype), orderOf(subtype)];
  const cutKey = (cut: Cut) =>
    `${extremeOf(cut) + 1}${cut.value === null ? '' : order.key(cut.value)}${Number(cut.after)}`;
  const key = ({ spans }: Spans) => `${spans.flat().map(cutKey).join('')}!`;
  return {
    key,
    identity: key,
    compare(a, b) {
      for (const [i, [lower, upper]] of a.spans.entries()) {
        const other = b.spans[i];
        const found = other ? compare(lower, other[0]) || compare(upper, other[1]) : 1;
        if (found !== 0) return found;
      }
      return a.spans.length - b.spans.length;
    },
  };
}

const FLAGS = { empty: 1, lowerIncluded: 2, upperIncluded: 4, noLower: 8, noUpper: 16 };

type Identity = Pick<SqlType, 'oid' | 'arrayOid' | 'name' | 'displayName' | 'multirangeOid'>;

const malformed = (kind: string, text: string) =>
  new SqlError(SqlState.invalidTextRepresentation, `malformed ${kind} literal: "${text}"`);
const common = (subtype: SqlType) =>
  ({ category: 'R', byteLength: -1, storage: 'packed', order: spansOrder(subtype) }) as const;

export function rangeType(identity: Identity, subtype: SqlType): SqlType<Spans> {
  const { binary } = subtype;
  const type: SqlType<Spans> = {
    ...identity,
    ...common(subtype),
    subtype,
    parse(text, env) {
      const found = scanRange(type, text, 0, env);
      if (found?.[1] !== text.length) throw malformed('range', text);
      return found[0]();
    },
    format: ({ spans: [span] }, env) => (span ? formatSpan(subtype, span, env) : 'empty'),
    binary: binary && {
      read(bytes, env) {
        const [flags = 0] = bytes;
        const reader = new BinaryReader(bytes.subarray(1));
        const bound = (absent: number) => {
          const member = flags & (absent | FLAGS.empty) ? null : reader.member();
          return member && binary.read(member, env);
        };
        const [lower, upper] = [bound(FLAGS.noLower), bound(FLAGS.noUpper)];
        reader.end();
        const brackets = (flags & FLAGS.lowerIncluded ? '[' : '(') + (flags & FLAGS.upperIncluded ? ']' : ')');
        return flags & FLAGS.empty ? { spans: [] } : makeRange(type, lower, upper, brackets);
      },
      write({ spans: [span] }, env) {
        if (!span) return Buffer.of(FLAGS.empty);
        const lower = span[0].value === null ? FLAGS.noLower : includesLower(span) ? FLAGS.lowerIncluded : 0;
        const upper = span[1].value === null ? FLAGS.noUpper : includesUpper(span) ? FLAGS.upperIncluded : 0;
        const bounds = span.flatMap(({ value }) => (value === null ? [] : lengthPrefixed(binary.write(value, env))));
        return Buffer.concat([Buffer.of(lower | upper), ...bounds]);
      },
    },
  };
  return type;
}

export function multirangeType(identity: Identity, range: SqlType<Spans>): SqlType<Spans> {
  const subtype = must(range.subtype);
  const { binary } = range;
  const unionOf = (ranges: readonly Spans[]) =>
    unite(
      ranges.flatMap(({ spans }) => spans),
      cutOrder(subtype),
    );
  return {
    ...identity,
    ...common(subtype),
    range,
    parse(text, env) {
      const body = /^[ \t-\r]*\{(.*)\}[ \t-\r]*$/s.exec(text)?.[1];
      if (body === undefined) throw malformed('multirange', text);
      const ranges: Spans[] = [];
      for (let at = trimAscii(body) === '' ? Infinity : 0; at <= body.length; ) {
        const found = scanRange(range, body, at, env);
        if (!found || (body[found[1]] ?? ',') !== ',') throw malformed('multirange', text);
        ranges.push(found[0]());
        at = found[1] + 1;
      }
      return unionOf(ranges);
    },
    format: ({ spans }, env) => `{${spans.map((span) => formatSpan(subtype, span, env))}}`,
    binary: binary && {
      read(bytes, env) {
        const reader = new BinaryReader(bytes);
        const ranges: Spans[] = [];
        for (let left = reader.int32(); left > 0; left--)
          ranges.push(binary.read(reader.member() ?? Buffer.alloc(0), env));
        reader.end();
        return unionOf(ranges);
      },
      write: ({ spans }, env) =>
        Buffer.concat([
          int32Bytes(spans.length),
          ...spans.flatMap((span) => lengthPrefixed(binary.write({ spans: [span] }, env))),
        ]),
    },
  };
}

const BUILT_IN: [
  prefix: string,
  subtype: SqlType<Datum>,
  oid: number,
  multirangeOid: number,
  multirangeArrayOid: number,
][] = [
  ['int4', int4, 3904, 4451, 6150],
  ['num', numeric, 3906, 4532, 6151],
  ['ts', timestamp, 3908, 4533, 6152],
  ['tstz', timestamptz, 3910, 4534, 6153],
  ['date', date, 3912, 4535, 6155],
  ['int8', int8, 3926, 4536, 6157],
];

export const RANGE_TYPES = BUILT_IN.map(([prefix, subtype, oid, multirangeOid, multirangeArrayOid]) => {
  const named = (name: string) => ({ name, displayName: name });
  const range = defineType(rangeType({ oid, arrayOid: oid + 1, multirangeOid, ...named(`${prefix}range`) }, subtype));
  const multirange = defineType(
    multirangeType({ oid: multirangeOid, arrayOid: multirangeArrayOid, ...named(`${prefix}multirange`) }, range),
  );
  return { range, multirange };
});
