// Ways to find definitions by something other than their OID or name. Each version of the catalog shares most of each
// grouping with the one before, so that a change costs the same among any number of objects.
import sortedBtree from 'sorted-btree';
import type { CatalogObject, Oid } from './objects.ts';

export const BTree = sortedBtree.default;
export type BTree<K, V> = InstanceType<typeof BTree<K, V>>;

/** All of one grouping's keys are of one type. */
export type GroupKey = string | number;

/** What an object adds to the groups, which must follow from the object alone. */
export type Grouping<T> = (object: CatalogObject) => readonly (readonly [key: GroupKey, item: T])[];

type Place = readonly [key: GroupKey, oid: Oid, position: number];

export const compareKeys = (a: GroupKey, b: GroupKey): number => (a < b ? -1 : a > b ? 1 : 0);
const comparePlaces = (a: Place, b: Place): number => compareKeys(a[0], b[0]) || a[1] - b[1] || a[2] - b[2];

export const groupings: Grouping<unknown>[] = [];

export function defineGrouping<T>(grouping: Grouping<T>): Grouping<T> {
  groupings.push(grouping);
  return grouping;
}

/** A definition before and after a change. */
export type Replacement = readonly [previous: CatalogObject | undefined, next: CatalogObject | null];

/** One grouping, in one version of the catalog. */
export class Groups<T> {
  #listed: Map<GroupKey, readonly T[]> | undefined;

  constructor(
    private readonly grouping: Grouping<T>,
    private readonly items = new BTree<Place, T>(undefined, comparePlaces),
  ) {}

  /** In the order of their objects' OIDs. */
  get(key: GroupKey): readonly T[] {
    const known = this.#listed?.get(key);
    if (known) return known;
    const found = this.items.getRange([key, -Infinity, 0], [key, Infinity, 0]).map(([, item]) => item);
    if (found.length > 0) this.#listed = (this.#listed ?? new Map()).set(key, found);
    return found;
  }

  with(replacements: readonly Replacement[]): Groups<T> {
    let items: BTree<Place, T> | undefined;
    for (const pair of replacements) {
      for (const [isNext, object] of pair.entries()) {
        if (!object) continue;
        for (const [position, [key, item]] of this.grouping(object).entries()) {
          items ??= this.items.clone();
          if (isNext) items.set([key, object.oid, position], item);
          else items.delete([key, object.oid, position]);
        }
      }
    }
    return items ? new Groups(this.grouping, items) : this;
  }
}
