// Which way an aggregate over doubtful input can be wrong, within a group whose key is credible.
import { anyOf, type Belief, type Doubt, flipped, isDoubtful, UNKNOWN } from './belief.ts';
import { ANY_SIGN, type Signs } from './facts.ts';

export interface AggregateTraits {
  /** Empty unless it is built in. */
  readonly name: string;
  readonly distinct: boolean;
  /** Of its argument: in all rows, and in those that are missing or extra. */
  readonly signs: Signs;
  readonly differing: Signs;
}

/** Aggregates whose result does not depend on the order of their input. */
const ORDER_BLIND = ['count', 'sum', 'avg', 'min', 'max', 'bool_and', 'bool_or'];

export function signsOfResult({ name, signs }: AggregateTraits): Signs {
  if (name === 'count') return { positive: true, negative: false };
  return ['sum', 'avg', 'min', 'max'].includes(name) ? signs : ANY_SIGN;
}

function overCredibleValues({ name, signs, differing }: AggregateTraits, rows: Doubt): Doubt {
  if (name === 'count' || name === 'max') return rows;
  if (name === 'min') return flipped(rows);
  // Where the rows that differ can only be 0, either bound holds. All rows' signs choose, as in a coarser model.
  const known = name === 'sum' && [signs, differing].find(({ negative, positive }) => !negative || !positive);
  if (!known) return anyOf([rows]);
  return known.negative ? flipped(rows) : rows;
}

/** A bound on the values carries over only where more rows would move the result the same way. */
function overBoundedValues({ name, distinct, signs }: AggregateTraits, rows: Doubt, values: Doubt): Doubt {
  if (rows.tooHigh || values.vanishes) return UNKNOWN;
  const rises = name === 'max' || (name === 'sum' && !distinct && !signs.negative);
  return (rises && !values.tooHigh) || (name === 'min' && !values.tooLow) ? values : UNKNOWN;
}

export function aggregateDoubt(traits: AggregateTraits, { rows, misordered }: Belief, values: Doubt): Doubt {
  if (misordered && !ORDER_BLIND.includes(traits.name)) return UNKNOWN;
  if (isDoubtful(values)) return overBoundedValues(traits, rows, values);
  return { ...overCredibleValues(traits, rows), vanishes: rows.tooHigh && traits.name !== 'count' };
}
