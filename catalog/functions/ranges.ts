// The manual's "Range/Multirange Functions and Operators".
import { must, SqlError, SqlState } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { anyelement, anymultirange, anyrange } from '../types/pseudo.ts';
import {
  type CompareCuts,
  cutOrder,
  includesLower,
  includesUpper,
  makeRange,
  RANGE_TYPES,
  type Span,
  type Spans,
  unite,
} from '../types/range.ts';
import { text } from '../types/text.ts';
import type { Datum, SqlType, Value } from '../types/type.ts';
import { folding } from './aggregates.ts';
import { defineCast } from './cast.ts';
import { type CallSite, defineComparisons, defineFunction, type ScalarFunction } from './function.ts';

const oids = (types: readonly SqlType[]) => types.map(({ oid }) => oid);
const dataError = (message: string) => new SqlError(SqlState.dataException, message);

function compareAt({ args }: CallSite): CompareCuts {
  const subtypes = args.map((arg) => arg.base ?? arg).map((type) => (type.range ?? type).subtype);
  return cutOrder(must(subtypes.find((subtype) => subtype)));
}

/** The functions that make values of a range type and its multirange. */
export function rangeConstructors(range: SqlType, multirange: SqlType) {
  const subtype = must(range.subtype);
  const union = (ranges: readonly (Spans | null)[]) => {
    if (ranges.includes(null))
      throw new SqlError(SqlState.nullValueNotAllowed, 'multirange values cannot contain null members');
    return unite(
      ranges.flatMap((each) => must(each).spans),
      cutOrder(subtype),
    );
  };
  const bracketed = (lower: Value, upper: Value, brackets: string | null) => {
    if (brackets === null) throw dataError('range constructor flags argument must not be null');
    if (!/^[[(][\])]$/.test(brackets)) throw new SqlError(SqlState.syntaxError, 'invalid range bound flags');
    return makeRange(range, lower, upper, brackets);
  };
  const maker = (
    { name, oid }: SqlType,
    args: SqlType[],
    body: ReturnType<ScalarFunction['implement']>,
    strict = false,
  ) => ({ kind: 'function', name, returns: oid, args: oids(args), strict, implement: () => body }) as const;
  return [
    maker(range, [subtype, subtype], (lower: Value, upper: Value) => makeRange(range, lower, upper, '[)')),
    maker(range, [subtype, subtype, text], bracketed),
    maker(multirange, [], () => union([])),
    {
      ...maker(multirange, [range], (ranges: Spans[]) => (ranges.length === 1 ? (ranges[0] ?? null) : union(ranges))),
      variadic: true,
    },
  ];
}

for (const { range, multirange } of RANGE_TYPES) {
  for (const definition of rangeConstructors(range, multirange)) defineFunction(definition);
  defineCast(range, multirange, 'explicit');
}

function intersect(a: Spans, b: Spans, compare: CompareCuts): Spans {
  const spans: Span[] = [];
  for (let [i, j] = [0, 0]; i < a.spans.length && j < b.spans.length; ) {
    const [left, right] = [a.spans[i] as Span, b.spans[j] as Span];
    const lower = compare(left[0], right[0]) >= 0 ? left[0] : right[0];
    const upper = compare(left[1], right[1]) <= 0 ? left[1] : right[1];
    if (compare(lower, upper) < 0) spans.push([lower, upper]);
    if (upper === left[1]) i++;
    else j++;
  }
  return { spans };
}

function subtract(a: Spans, b: Spans, compare: CompareCuts): Spans {
  const cuts = [{ value: null, after: false }, ...b.spans.flat(), { value: null, after: true }];
  const gaps = Array.from({ length: cuts.length / 2 }, (_, i): Span => [must(cuts[2 * i]), must(cuts[2 * i + 1])]);
  return intersect(a, { spans: gaps }, compare);
}

const contains = (whole: Spans, part: Spans, compare: CompareCuts): boolean =>
  whole.spans.length === 1
    ? part.spans.every(
        ([lower, upper]) =>
          compare(must(whole.spans[0])[0], lower) <= 0 && compare(upper, must(whole.spans[0])[1]) <= 0,
      )
    : subtract(part, whole, compare).spans.length === 0;

const point = (value: Datum): Spans => ({
  spans: [
    [
      { value, after: false },
      { value, after: true },
    ],
  ],
});

/** From the first bound to the last. */
const hullOf = ({ spans }: Spans): Span | undefined => spans[0] && [spans[0][0], must(spans.at(-1))[1]];
const merged = (all: Spans): Spans => ({ spans: all.spans.length > 1 ? [must(hullOf(all))] : all.spans });

type Binary<A = Spans, B = Spans> = (a: A, b: B, compare: CompareCuts) => Value;

/** `name` is also the name of a function. */
function binary<A = Spans, B = Spans>(
  symbol: string | undefined,
  name: string,
  args: readonly SqlType[],
  returns: SqlType,
  body: Binary<A, B>,
): void {
  const implement = (site: CallSite) => {
    const compare = compareAt(site);
    return (a: A, b: B) => body(a, b, compare);
  };
  defineFunction({ kind: 'function', name, args: oids(args), returns: returns.oid, implement });
  if (symbol) defineFunction({ kind: 'operator', name: symbol, args: oids(args), returns: returns.oid, implement });
}

/** False if either is empty. */
const byHulls =
  (test: (a: Span, b: Span, compare: CompareCuts) => boolean): Binary =>
  (a, b, compare) => {
    const [left, right] = [hullOf(a), hullOf(b)];
    return left !== undefined && right !== undefined && test(left, right, compare);
  };

const TESTS: [symbol: string, name: string, Binary][] = [
  ['@>', 'contains', contains],
  ['<@', 'contained_by', (a, b, compare) => contains(b, a, compare)],
  ['&&', 'overlaps', (a, b, compare) => intersect(a, b, compare).spans.length > 0],
  ['<<', 'before', byHulls((a, b, compare) => compare(a[1], b[0]) <= 0)],
  ['>>', 'after', byHulls((a, b, compare) => compare(a[0], b[1]) >= 0)],
  ['&<', 'overleft', byHulls((a, b, compare) => compare(a[1], b[1]) <= 0)],
  ['&>', 'overright', byHulls((a, b, compare) => compare(a[0], b[0]) >= 0)],
  ['-|-', 'adjacent', byHulls((a, b, compare) => compare(a[1], b[0]) === 0 || compare(b[1], a[0]) === 0)],
];

const union = (a: Spans, b: Spans, compare: CompareCuts) => unite([...a.spans, ...b.spans], compare);
const KINDS = Object.entries({ range: anyrange, multirange: anymultirange });

function unary(name: string, input: SqlType, returns: SqlType, body: (value: Spans) => Value, more = {}): void {
  defineFunction({ kind: 'function', name, args: [input.oid], returns: returns.oid, implement: () => body, ...more });
}

for (const [kind, type] of KINDS) {
  const pair = [type, type];
  const fitting = (operation: string, result: Spans) => {
    if (type === anyrange && result.spans.length > 1)
      throw dataError(`result of range ${operation} would not be contiguous`);
    return result;
  };
  defineComparisons(type);
  for (const [otherKind, other] of KINDS) {
    const suffix = type === anyrange && other === anyrange ? '' : `_${otherKind}`;
    for (const [symbol, name, test] of TESTS) binary(symbol, `${kind}_${name}${suffix}`, [type, other], bool, test);
  }
  binary<Spans, Datum>('@>', `${kind}_contains_elem`, [type, anyelement], bool, (whole, value, compare) =>
    contains(whole, point(value), compare),
  );
  binary<Datum>('<@', `elem_contained_by_${kind}`, [anyelement, type], bool, (value, whole, compare) =>
    contains(whole, point(value), compare),
  );
  binary('+', `${kind}_union`, pair, type, (a, b, compare) => fitting('union', union(a, b, compare)));
  binary('-', `${kind}_minus`, pair, type, (a, b, compare) => fitting('difference', subtract(a, b, compare)));
  binary('*', `${kind}_intersect`, pair, type, intersect);

  const ofHull = (name: string, returns: SqlType, read: (span: Span) => Value) =>
    unary(name, type, returns, (value) => {
      const hull = hullOf(value);
      return hull ? read(hull) : returns === bool ? false : null;
    });
  ofHull('lower', anyelement, ([lower]) => lower.value);
  ofHull('upper', anyelement, ([, upper]) => upper.value);
  ofHull('lower_inc', bool, includesLower);
  ofHull('upper_inc', bool, includesUpper);
  ofHull('lower_inf', bool, ([lower]) => lower.value === null);
  ofHull('upper_inf', bool, ([, upper]) => upper.value === null);
  unary('isempty', type, bool, ({ spans }) => spans.length === 0);

  defineFunction({
    kind: 'aggregate',
    name: 'range_intersect_agg',
    args: [type.oid],
    returns: type.oid,
    implement(site) {
      const compare = compareAt(site);
      return folding(
        (a: Spans, b: Spans) => intersect(a, b, compare),
        (total) => total,
      );
    },
  });
  defineFunction({
    kind: 'aggregate',
    name: 'range_agg',
    args: [type.oid],
    returns: anymultirange.oid,
    implement: (site) => ({
      init: (): Spans[] => [],
      step(all: Spans[], value: Spans) {
        all.push(value);
        return all;
      },
      merge: (all: Spans[], more: Spans[]) => all.concat(more),
      final: (all: Spans[]) =>
        all.length === 0
          ? null
          : unite(
              all.flatMap(({ spans }) => spans),
              compareAt(site),
            ),
    }),
  });
}

binary(undefined, 'range_merge', [anyrange, anyrange], anyrange, (a, b, compare) => merged(union(a, b, compare)));
unary('range_merge', anymultirange, anyrange, merged);
unary('multirange', anyrange, anymultirange, (range) => range);
unary('unnest', anymultirange, anyrange, ({ spans }) => spans.map((span) => ({ spans: [span] })), { returnsSet: true });
