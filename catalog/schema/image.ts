// An image is a state that a growing table has been in: what a node, or a store, last learned of its fragments.
import { isDeepStrictEqual } from 'node:util';
import type { Datum } from '../types/type.ts';
import type { CatalogObject, Oid, Table } from './objects.ts';
import type { Distribution, Fragment } from './placement.ts';

export interface Image {
  /** Those that split together. */
  readonly tables: readonly Oid[];
  readonly fragments: readonly Fragment[];
  /** For ranges. */
  readonly bounds?: readonly Datum[];
}

export const canSplit = ({ kind }: Distribution): boolean =>
  kind === 'hash' || kind === 'round_robin' || kind === 'range';

const generations = new WeakMap<readonly Fragment[], number>();

/** Orders the states of one table, since each split or move takes ids above all earlier ones. */
export function generationOf(fragments: readonly Fragment[]): number {
  const generation = generations.get(fragments) ?? Math.max(...fragments.map(({ id }) => id));
  generations.set(fragments, generation);
  return generation;
}

export const boundsOf = (distribution: Distribution): readonly Datum[] | undefined =>
  'bounds' in distribution ? distribution.bounds : undefined;

export function withImage(table: Table, { fragments, bounds }: Omit<Image, 'tables'>): Table {
  const { placement } = table;
  const distribution = bounds ? { ...placement.distribution, bounds } : placement.distribution;
  return { ...table, placement: { ...placement, distribution, fragments } };
}

/** Whether all that tells the two apart is that the second has more fragments. */
export function isSplitOf(before: CatalogObject | undefined, after: CatalogObject | null): after is Table {
  if (before?.kind !== 'table' || after?.kind !== 'table') return false;
  const { fragments, distribution } = after.placement;
  return (
    fragments.length > before.placement.fragments.length &&
    isDeepStrictEqual(withImage(before, { fragments, bounds: boundsOf(distribution) }), after)
  );
}
