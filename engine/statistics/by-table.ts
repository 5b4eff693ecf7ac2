import type { Oid } from '../../catalog/schema/objects.ts';
import type { Node } from '../cluster/node.ts';
import { Sessions } from '../session/sessions.ts';

/** A table that another node has yet to commit looks dropped too, so this many of the newest stay. */
const SPARED = 128;

/** What a node notes about tables, and could do without. Temporary tables alone would make it grow for ever. */
export class ByTable<T> extends Map<Oid, T> {
  #sweepAt = 2 * SPARED;

  /** Call it as entries are added. Each time that they have doubled, it removes dropped tables, and gives them. */
  sweep(node: Node): Oid[] {
    if (this.size < this.#sweepAt || node.snapshots.catalog.version === 0) return [];
    const sessions = node.service(Sessions).values();
    const catalogs = [...new Set([node.snapshots, ...sessions].map(({ catalog }) => catalog))];
    const dropped = [...this.keys()].filter((oid) => !catalogs.some((one) => one.find(oid))).slice(0, -SPARED);
    for (const oid of dropped) this.delete(oid);
    this.#sweepAt = 2 * this.size;
    return dropped;
  }
}
