import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import type { Datum } from '../../catalog/types/type.ts';
import type { KeyBounds, PlanOf } from '../algebra/plan.ts';
import { compileValue } from './evaluate.ts';
import type { Frame } from './frame.ts';

export interface BoundValues {
  /** Every combination of the leading columns' values. None if no row can match. */
  readonly prefixes: readonly (readonly Datum[])[];
  readonly lower?: Datum;
  readonly upper?: Datum;
}

/** No comparison with NULL is true, so a NULL bound matches nothing. */
export function compileBounds(
  catalog: Catalog,
  { types, equal, lower, upper }: KeyBounds,
): (frame: Frame) => BoundValues {
  const columns = equal.map((values, i) =>
    values.map((value) => ({
      evaluate: compileValue(catalog, value),
      // For `= ANY`: an array stands for its elements.
      isList: values.length > 1 && !!catalog.type(value.type).element && !catalog.type(types[i] ?? value.type).element,
    })),
  );
  const [low, high] = [lower, upper].map((end) => end && compileValue(catalog, end.value));
  return (frame) => {
    let prefixes: Datum[][] = [[]];
    for (const alternatives of columns) {
      const longer: Datum[][] = [];
      for (const { evaluate, isList } of alternatives) {
        const value = evaluate(frame);
        for (const one of isList && value !== null ? (value as SqlArray).items : [value])
          if (one !== null) for (const prefix of prefixes) longer.push([...prefix, one]);
      }
      prefixes = longer;
    }
    const lower = low?.(frame);
    const upper = high?.(frame);
    return lower === null || upper === null ? { prefixes: [] } : { prefixes, lower, upper };
  };
}

export const isOneKey = ({ index, search, bounds: { equal, types } }: PlanOf<'fragmentScan'>): boolean =>
  index === undefined && !search && equal.length === types.length && equal.every(({ length }) => length === 1);

/** Its bounds leave at most one fragment, whatever the parameters. */
export const isOneFragment = ({ fragments, distribution, bounds: { equal } }: PlanOf<'gather'>): boolean =>
  fragments.length === 1 ||
  distribution.kind === 'replicated' ||
  (equal.length > 0 && equal.every(({ length }) => length === 1));
