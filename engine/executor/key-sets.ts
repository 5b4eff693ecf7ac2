// The keys of the rows that several indexes find, together or any one of them. Both only narrow a scan whose filter
// checks again, so they give up on a set that would pass `work_mem`.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { compareNative } from '../../catalog/types/type.ts';
import { scan } from '../../storage/store/read.ts';
import type { Key } from '../../storage/store/tree.ts';
import type { Task } from '../../storage/stream.ts';
import type { IndexRange, PlanOf } from '../algebra/plan.ts';
import { treeName } from '../tables/layout.ts';
import type { Frame } from './frame.ts';
import { compileRequests, ENTRY } from './scan-requests.ts';

type Scan = PlanOf<'fragmentScan'>;

/** What a key takes in a set. */
const KEY_BYTES = 48;

export const mostKeysInSet = ({ env }: Frame): number => (env.settings.number('work_mem') * 1024) / KEY_BYTES;

/** Adds to `found` the range's keys that are `among` some others. Gives false once that has too many. */
function compileCollector(catalog: Catalog, plan: Scan, { index, bounds }: IndexRange) {
  const requests = compileRequests(catalog, { ...plan, index, bounds, filters: [] });
  const keyed = index === undefined;
  const isWhole = keyed && bounds.equal.length === bounds.types.length;
  return function* (frame: Frame, found: Set<Key>, among?: ReadonlySet<Key>): Task<boolean> {
    if (isWhole) {
      for (const key of requests.keys(frame)) found.add(key);
      return true;
    }
    const { id, store } = must(frame.fragment);
    const most = mostKeysInSet(frame);
    for (const range of requests.ranges(frame)) {
      const request = { tree: treeName(index ?? plan.storage, id), projection: ENTRY, range, keyed };
      for (const item of scan(frame.node.store(store).trees, frame.view, request, frame.control.pace)) {
        if (item instanceof Promise) yield item;
        else for (const row of item) if (among?.has(row.at(-1) as Key) ?? true) found.add(row.at(-1) as Key);
        if (found.size > most) return false;
      }
    }
    return true;
  };
}

export function compileIntersection(catalog: Catalog, plan: Scan) {
  const collectors = plan.intersect?.map((range) => compileCollector(catalog, plan, range));
  if (!collectors) return undefined;
  return function* (frame: Frame): Task<Set<Key> | undefined> {
    let common: Set<Key> | undefined;
    for (const collect of collectors) {
      const found = new Set<Key>();
      if (!(yield* collect(frame, found, common))) break;
      common = found;
    }
    return common;
  };
}

/** In the scan's order. */
export function compileUnion(catalog: Catalog, plan: Scan) {
  const collectors = plan.union?.map((range) => compileCollector(catalog, plan, range));
  if (!collectors) return undefined;
  return function* (frame: Frame): Task<Key[] | undefined> {
    const found = new Set<Key>();
    for (const collect of collectors) if (!(yield* collect(frame, found))) return undefined;
    return [...found].sort((a, b) => (plan.reverse ? compareNative(b, a) : compareNative(a, b)));
  };
}
