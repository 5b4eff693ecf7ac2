import { must } from '../../../catalog/errors.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import { Backoff } from '../backoff.ts';
import type { Follower } from './follower.ts';
import type { Primary } from './primary.ts';
import type { Roster, StoreRecord } from './store-record.ts';

export const ROUND_MS = 250;
/** A follower that still holds its lease is busy, or its link is cut. Commits wait this long to see which. */
const SILENT_LEASES = 1.5;

/** What a store's followers of one kind are: its backups, or its parity nodes. */
export interface Role<F extends Follower> {
  rosterIn(record: StoreRecord): Roster;
  withInSync(record: StoreRecord, inSync: readonly NodeName[]): Partial<StoreRecord>;
  /** Whether those that are no longer wanted can be let go. */
  isWhole(): boolean;
  /** Whether commits must wait for a node, whatever becomes of it. */
  mustStay?(name: NodeName): boolean;
  /** Gives none for a node that needs none. */
  follow(name: NodeName, required: boolean): F | undefined;
}

/** A primary's followers of one kind, and their comings and goings in its record. */
export class Crew<F extends Follower> {
  readonly followers = new Map<NodeName, F>();
  /** By lease term, so that a node that has restarted is tried at once. */
  readonly #recruiting = new Map<string | undefined, Backoff>();

  constructor(
    private readonly primary: Primary,
    private readonly role: Role<F>,
  ) {}

  start(): void {
    for (const name of this.#roster.inSync) this.#follow(name, true);
  }

  /** Once a round: counts silence, and starts on those that are missing. */
  tend(): void {
    for (const [name, follower] of this.followers) {
      follower.tick();
      if (follower.required || (!follower.failed && this.#roster.wanted.includes(name))) continue;
      follower.stop();
      this.followers.delete(name);
    }
    this.recruit();
  }

  recruit(): void {
    const { map, host } = this.primary.copy.node;
    for (const name of this.#roster.wanted) {
      if (this.followers.has(name) || !map.isAlive(name)) continue;
      const attempts = this.#recruiting.get(map.terms.get(name)) ?? new Backoff(host.clock);
      this.#recruiting.set(map.terms.get(name), attempts);
      if (!attempts.isDue) continue;
      attempts.postpone();
      if (this.#follow(name, false)) this.primary.store.log.spareSegments = Infinity;
    }
  }

  dropLost(): Promise<void> | undefined {
    const { primary, role } = this;
    const { map, lease } = primary.copy.node;
    const lost = [...this.followers.values()].filter(
      ({ name, required, failed, silentRounds }) =>
        required &&
        !role.mustStay?.(name) &&
        (failed ||
          !map.isAlive(name) ||
          silentRounds * ROUND_MS > SILENT_LEASES * must(lease).ms ||
          (!this.#roster.wanted.includes(name) && role.isWhole())),
    );
    if (lost.length === 0) return undefined;
    for (const follower of lost) follower.stop();
    const stays = (name: NodeName) => !lost.some((follower) => follower.name === name);
    return primary
      .amend((record) => role.withInSync(record, role.rosterIn(record).inSync.filter(stays)))
      .then(() => {
        for (const follower of lost) follower.required = false;
        primary.confirm();
      });
  }

  /** Commits wait for a newcomer first. It joins the set once it also has all that was acknowledged without it. */
  admitReady(): Promise<void> | undefined {
    const { primary, role } = this;
    for (const follower of this.followers.values()) {
      const { name } = follower;
      if (follower.failed || this.#roster.inSync.includes(name)) continue;
      if (!follower.required && follower.isReady) Object.assign(follower, { required: true, silentRounds: 0 });
      if (!follower.required || follower.acked < primary.copy.confirmed.position) continue;
      this.#recruiting.delete(primary.copy.node.map.terms.get(name));
      return primary.amend((record) => role.withInSync(record, [...new Set([...role.rosterIn(record).inSync, name])]));
    }
    return undefined;
  }

  get #roster(): Roster {
    return this.role.rosterIn(this.primary.record);
  }

  #follow(name: NodeName, required: boolean): boolean {
    const follower = this.role.follow(name, required);
    if (!follower) return false;
    this.followers.set(name, follower);
    follower.start();
    return true;
  }
}
