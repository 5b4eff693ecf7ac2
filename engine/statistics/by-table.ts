import type { Oid } from '../../catalog/schema/objects.ts';
import { SweptMap } from '../../catalog/swept-map.ts';
import type { Node } from '../cluster/node.ts';
import { Sessions } from '../session/sessions.ts';

/** A table that another node has yet to commit looks dropped too, so this many of the newest stay. */
const SPARED = 128;

/** What a node notes about tables, and could do without. Temporary tables alone would make it grow for ever. */
export class ByTable<T> extends SweptMap<Oid, T> {
  constructor() {
    super(2 * SPARED);
  }

  /** Call it as entries are added. Now and then it removes dropped tables, and gives them. */
  sweepDropped(node: Node): Oid[] {
    if (node.snapshots.catalog.version === 0) return [];
    return this.sweep((entries) => {
      const sessions = node.service(Sessions).values();
      const catalogs = [...new Set([node.snapshots, ...sessions].map(({ catalog }) => catalog))];
      return entries.filter(([oid]) => !catalogs.some((one) => one.find(oid))).slice(0, -SPARED);
    });
  }
}
