import type { Oid } from '../../catalog/schema/objects.ts';
import type { Timestamp } from './tree.ts';

/** Dropped tables are among them, so there would be no end to it. */
const REMEMBERED = 10_000;

/** When each table's definition last changed, or a later time. */
export class Alterations {
  /** Oldest first. */
  readonly #times = new Map<Oid, Timestamp>();
  /** Which tables changed up to this, or before the store opened, is not known, so all count as changed then. */
  forgottenUpTo: Timestamp = 0;

  of(table: Oid): Timestamp {
    return this.#times.get(table) ?? this.forgottenUpTo;
  }

  note(table: Oid, timestamp: Timestamp): void {
    this.#times.delete(table);
    this.#times.set(table, timestamp);
    for (const [oldest, time] of this.#times) {
      if (this.#times.size <= REMEMBERED) return;
      this.#times.delete(oldest);
      this.forgottenUpTo = Math.max(this.forgottenUpTo, time);
    }
  }
}
