// The statistical aggregates. Floats use the Youngs-Cramer recurrences, as PostgreSQL does, and so round alike.
import {
  addDecimal,
  type Decimal,
  decimal,
  divideDecimal,
  exactProduct,
  isSpecial,
  subtractDecimal,
} from '../types/decimal.ts';
import { sqrtDecimal } from '../types/decimal-math.ts';
import { addExact, type Exact, multiplyExact } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { int2, int4, int8 } from '../types/integer.ts';
import { numeric } from '../types/numeric.ts';
import type { SqlType } from '../types/type.ts';
import { checkFloat } from './float.ts';
import { aggregate } from './function.ts';

/** The count, the sums, and the sums of products of deviations from the mean. */
interface Moments {
  n: number;
  x: number;
  y: number;
  xx: number;
  yy: number;
  xy: number;
}

function addPoint(sums: Moments, y: number, x: number): Moments {
  const [finiteX, finiteY] = [
    Number.isFinite(x) && Number.isFinite(sums.x),
    Number.isFinite(y) && Number.isFinite(sums.y),
  ];
  const n = ++sums.n;
  sums.x = checkFloat(sums.x + x, !finiteX, true);
  sums.y = checkFloat(sums.y + y, !finiteY, true);
  const [dx, dy] = [x * n - sums.x, y * n - sums.y];
  const grown = (total: number, product: number, finite: boolean) =>
    finite ? checkFloat(n > 1 ? total + product * (1 / (n * (n - 1))) : 0, false, true) : Number.NaN;
  sums.xx = grown(sums.xx, dx * dx, finiteX);
  sums.yy = grown(sums.yy, dy * dy, finiteY);
  sums.xy = grown(sums.xy, dx * dy, finiteX && finiteY);
  return sums;
}

function mergeMoments(a: Moments, b: Moments): Moments {
  if (a.n === 0 || b.n === 0) return a.n === 0 ? { ...b } : a;
  const n = a.n + b.n;
  const [dx, dy] = [a.x / a.n - b.x / b.n, a.y / a.n - b.y / b.n];
  const joined = (key: keyof Moments, between = 0) =>
    checkFloat(a[key] + b[key] + (a.n * b.n * between) / n, !Number.isFinite(a[key]) || !Number.isFinite(b[key]), true);
  return {
    n,
    x: joined('x'),
    y: joined('y'),
    xx: joined('xx', dx * dx),
    yy: joined('yy', dy * dy),
    xy: joined('xy', dx * dy),
  };
}

const moments = {
  init: (): Moments => ({ n: 0, x: 0, y: 0, xx: 0, yy: 0, xy: 0 }),
  step: addPoint,
  merge: mergeMoments,
};

const REGRESSIONS: Record<string, (sums: Moments) => number | null> = {
  regr_sxx: ({ xx }) => xx,
  regr_syy: ({ yy }) => yy,
  regr_sxy: ({ xy }) => xy,
  regr_avgx: ({ x, n }) => x / n,
  regr_avgy: ({ y, n }) => y / n,
  regr_slope: ({ xx, xy }) => (xx === 0 ? null : xy / xx),
  regr_intercept: ({ n, x, y, xx, xy }) => (xx === 0 ? null : (y - (x * xy) / xx) / n),
  regr_r2: ({ xx, yy, xy }) => (xx === 0 ? null : yy === 0 ? 1 : (xy * xy) / (xx * yy)),
  corr: ({ xx, yy, xy }) => (xx === 0 || yy === 0 ? null : xy / Math.sqrt(xx * yy)),
  covar_pop: ({ n, xy }) => xy / n,
  covar_samp: ({ n, xy }) => (n < 2 ? null : xy / (n - 1)),
};
for (const [name, result] of Object.entries(REGRESSIONS))
  aggregate(name, [float8, float8], float8, { ...moments, final: (sums) => (sums.n === 0 ? null : result(sums)) });
aggregate('regr_count', [float8, float8], int8, {
  ...moments,
  step: (sums) => addPoint(sums, 0, 0),
  final: ({ n }) => n,
});

interface ExactSums {
  n: number;
  sum: Decimal;
  squares: Decimal;
}

const addSums = (a: ExactSums, b: ExactSums): ExactSums => ({
  n: a.n + b.n,
  sum: addDecimal(a.sum, b.sum),
  squares: addDecimal(a.squares, b.squares),
});
const addValue = (sums: ExactSums, value: Decimal) =>
  addSums(sums, { n: 1, sum: value, squares: exactProduct(value, value) });

function addInteger(sums: ExactSums, value: Exact): ExactSums {
  sums.n++;
  sums.sum = decimal(addExact(sums.sum.units, value));
  sums.squares = decimal(addExact(sums.squares.units, multiplyExact(value, value)));
  return sums;
}

/** `lost` is 1 for a sample, which has one degree of freedom fewer. */
const SPREADS = [
  ['var_pop', 0, false],
  ['var_samp', 1, false],
  ['variance', 1, false],
  ['stddev_pop', 0, true],
  ['stddev_samp', 1, true],
  ['stddev', 1, true],
] as const;

for (const [name, lost, isRoot] of SPREADS) {
  for (const type of [float4, float8]) {
    aggregate(name, [type], float8, {
      ...moments,
      step: (sums, value) => addPoint(sums, 0, value),
      final: ({ n, xx }) => (n <= lost ? null : isRoot ? Math.sqrt(xx / (n - lost)) : xx / (n - lost)),
    });
  }
  const exact = {
    init: (): ExactSums => ({ n: 0, sum: decimal(0), squares: decimal(0) }),
    merge: addSums,
    final({ n, sum, squares }: ExactSums) {
      if (n <= lost) return null;
      if (isSpecial(squares)) return decimal(Number.NaN);
      const numerator = subtractDecimal(exactProduct(decimal(n), squares), exactProduct(sum, sum));
      if (numerator.units <= 0) return decimal(0);
      const variance = divideDecimal(numerator, exactProduct(decimal(n), decimal(n - lost)));
      return isRoot ? sqrtDecimal(variance, variance.scale) : variance;
    },
  };
  aggregate(name, [numeric], numeric, { ...exact, step: addValue });
  for (const type of [int2, int4, int8] as SqlType<Exact>[])
    aggregate(name, [type], numeric, { ...exact, step: addInteger });
}
