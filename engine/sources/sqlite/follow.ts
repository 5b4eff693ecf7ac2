// Notices changes to attached files, in the background or when asked. Each node follows its own files, and changes
// the catalog in a transaction of its own.

import type { Server } from '../../../catalog/schema/foreign.ts';
import type { CatalogObject, Oid } from '../../../catalog/schema/objects.ts';
import { sleep } from '../../../storage/host.ts';
import type { Node } from '../../cluster/node.ts';
import { implement } from '../../cluster/procedure.ts';
import { changeCatalog } from '../../session/bootstrap.ts';
import { follow } from '../freshness.ts';
import { reconcile } from '../reconcile.ts';
import { locationsOf } from '../servers.ts';
import { Site } from './site.ts';

const POLL_MS = 1000;
/** A large glob is looked over less often, and a statement looks only for its new files. */
const POLL_MS_PER_FILE = 5;
const FEW_FILES = 32;
/** A file that is locked is looked at again later. */
const LOCK_WAIT_MS = 20;

const isOfFiles = (object?: CatalogObject): object is Server =>
  object?.kind === 'server' && object.wrapper === 'sqlite';

interface Followed {
  surveyed: number;
  /** The catalog's version after the last change that this node made for the server. */
  changedAt: number;
  polledAt: number;
  reconciling?: Promise<void>;
}

class Follower {
  readonly #servers = new Map<Oid, Followed>();

  constructor(private readonly node: Node) {}

  async follow(oid: Oid, thorough: boolean): Promise<number> {
    const { node } = this;
    const server = node.snapshots.catalog.find(oid);
    const location = isOfFiles(server) ? locationsOf(server).find((place) => place.node === node.name) : undefined;
    if (!server || !location) return 0;
    const state = this.#stateOf(oid);
    const survey = node.service(Site).survey(location);
    await survey.update({ scope: thorough || survey.size <= FEW_FILES ? 'changed' : 'new', timeoutMs: LOCK_WAIT_MS });
    for (const { version } = survey; state.surveyed < version; ) {
      state.reconciling ??= this.#reconcile(oid, server.parent, state, survey.version).finally(() => {
        state.reconciling = undefined;
      });
      await state.reconciling;
    }
    return state.changedAt;
  }

  async poll(): Promise<void> {
    const { clock, log } = this.node.host;
    while (!this.node.stopped) {
      for (const server of this.node.snapshots.catalog.all('server')) {
        const state = this.#stateOf(server.oid);
        const files = server.files?.[this.node.name]?.length ?? 0;
        if (!isOfFiles(server) || clock.monotonicMs() - state.polledAt < files * POLL_MS_PER_FILE) continue;
        state.polledAt = Infinity;
        void this.follow(server.oid, true)
          .catch((error) => log.debug(`cannot follow the files of server ${server.name}: ${error.message}`))
          .finally(() => {
            state.polledAt = clock.monotonicMs();
          });
      }
      await sleep(clock, POLL_MS);
    }
  }

  #stateOf(oid: Oid): Followed {
    const state = this.#servers.get(oid) ?? { surveyed: 0, changedAt: 0, polledAt: this.node.host.clock.monotonicMs() };
    this.#servers.set(oid, state);
    return state;
  }

  async #reconcile(oid: Oid, database: Oid, state: Followed, version: number): Promise<void> {
    const changed = await changeCatalog(this.node, database, function* (statement) {
      const before = statement.catalog;
      yield* reconcile(statement, before.get(oid, 'server'), 'follow');
      return statement.catalog !== before;
    });
    if (changed) {
      (await this.node.snapshots.take()).release();
      state.changedAt = this.node.snapshots.catalog.version;
    }
    state.surveyed = version;
  }
}

implement(follow, (node, [server, thorough]) => node.service(Follower).follow(server, thorough));

export const followSources = (node: Node): void => void node.service(Follower).poll();
