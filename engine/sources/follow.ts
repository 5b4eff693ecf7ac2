// Notices changes to attached files: in the background, before a statement reads them, and when a name is unknown.
// Each node follows its own files, and changes the catalog in a transaction of its own.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Profile } from '../partial/profile.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import type { Statement } from '../session/statement.ts';
import { StaleCatalog } from '../transactions/transaction.ts';
import { reconcile, widenedColumns } from './reconcile.ts';
import { locationsOf, serversIn } from './servers.ts';
import { isReachable, Site } from './site.ts';

const POLL_MS = 1000;
/** A large glob is looked over less often, and a statement looks only for its new files. */
const POLL_MS_PER_FILE = 5;
const FEW_FILES = 32;
/** A file that is locked is looked at again later. */
const LOCK_WAIT_MS = 20;
/** A statement goes on with the definitions that it has, sooner than wait longer for new ones. */
const MAX_DELAY_MS = 5000;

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
    const location =
      server?.kind === 'server' ? locationsOf(server).find((place) => place.node === node.name) : undefined;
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
        if (server.wrapper !== 'sqlite' || clock.monotonicMs() - state.polledAt < files * POLL_MS_PER_FILE) continue;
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

/** Runs the node's own DDL, again if another node changed the same definitions meanwhile. */
export async function changeCatalog<T>(node: Node, database: Oid, work: (statement: Statement) => Task<T>): Promise<T> {
  for (;;) {
    try {
      return await runAsSystem(node, work, database);
    } catch (error) {
      if (!(error instanceof StaleCatalog)) throw error;
    }
  }
}

export const followSources = (node: Node): void => void node.service(Follower).poll();

const follow = defineProcedure('source.follow', (node, [server, thorough]: [Oid, boolean]) =>
  node.service(Follower).follow(server, thorough),
);

/** Whether the files have changed the definitions since the statement read them. */
function* isOvertaken(statement: Statement, servers: readonly Server[], thorough = false): Task<boolean> {
  const { node, catalog, transaction } = statement;
  // A transaction that holds locks on definitions, or on the file, would only wait for itself.
  if (transaction.isolation !== 'read committed' || transaction.outside || catalog !== statement.snapshot.catalog)
    return false;
  if (node.lease?.held === false) return false;
  const places = servers.flatMap((server) =>
    locationsOf(server).map((place) => ({ server: server.oid, target: place.node })),
  );
  const asked = places
    .filter(({ target }) => isReachable(node, target))
    .map(({ server, target }) => (async () => node.call(target, follow, [server, thorough]))().catch(() => 0));
  if (asked.length === 0) return false;
  let cancel = () => {};
  const late = new Promise<number[]>((resolve) => {
    cancel = node.host.clock.after(MAX_DELAY_MS, () => resolve([]));
  });
  const versions = yield* wait(Promise.race([Promise.all(asked), late]).finally(cancel));
  return versions.some((version) => version > catalog.version);
}

/** An unknown table or column may be one that a file has just gained. If so, the statement should start again. */
export function* hasGainedName(statement: Statement, error: unknown): Task<boolean> {
  const isUnknown =
    error instanceof SqlError && (error.code === SqlState.undefinedTable || error.code === SqlState.undefinedColumn);
  if (!isUnknown || !(yield* isOvertaken(statement, serversIn(statement), true))) return false;
  statement.transaction.rollBackTo(statement.number);
  return true;
}

const told = new WeakMap<Statement['session'], Set<string>>();

/** Also tells each session once of the columns whose types are not the declared ones. */
export function* beforeReading(statement: Statement, { tables, written, readsCatalog }: Profile): Task<void> {
  const { catalog, session } = statement;
  const foreign = [...tables, ...written.map((oid) => catalog.find(oid))].filter(
    (table) => table?.kind === 'foreignTable',
  );
  const servers = readsCatalog
    ? serversIn(statement)
    : [...new Set(foreign.map(({ server }) => catalog.get(server, 'server')))];
  if (yield* isOvertaken(statement, servers)) throw new StaleCatalog();
  for (const remark of foreign.flatMap((table) => widenedColumns(statement, table))) {
    const known = told.get(session) ?? new Set();
    if (!known.has(remark)) statement.notice(remark);
    told.set(session, known.add(remark));
  }
}
