// A node that joins a cluster with data in it takes its share. The system store's primary moves fragments to it, and
// to no other node, so that what users have placed by hand elsewhere stays.
import { must, SqlError } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { fragmentNumber, type NodeName, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { sleep } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { Backoff } from '../cluster/backoff.ts';
import type { NodeRecord } from '../cluster/cluster-map.ts';
import { update } from '../cluster/coordinator.ts';
import type { Node } from '../cluster/node.ts';
import { groupOfStore } from '../cluster/parity/group.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { oneAtATime, onNodeStart, repeat } from '../cluster/upkeep.ts';
import { placementWaits } from '../routines/await-placement.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import type { Statement } from '../session/statement.ts';
import { type Group, groupsOf, homeOf, spreadOfGroup } from './groups.ts';
import { moveFragment, placeAfresh } from './moves.ts';
import { CUT_OVER_ATTEMPTS } from './relocate.ts';

/** Nodes that are started together should all be there before anything moves. */
const WAIT_MS = 5000;
const LOOK_MS = 500;

function moveTo(statement: Statement, group: Group, newcomer: NodeName): Task<void> | undefined {
  const [table] = group;
  const { fragments, distribution } = table.placement;
  const { nodes } = spreadOfGroup(statement.node, group);
  const byHome = groupBy(fragments, ({ store }) => homeOf(store));
  // Parity groups have their own members and spares. A home that is unknown may yet return, as after a restore.
  if (!nodes.includes(newcomer) || fragments.some(({ store }) => groupOfStore(store))) return undefined;
  if ([...byHome.keys()].some((name) => !statement.node.map.nodes.has(name))) return undefined;
  const held = byHome.get(newcomer)?.length ?? 0;
  if (distribution.kind === 'replicated')
    return held > 0 ? undefined : placeAfresh(statement, group, table.options, table.options, CUT_OVER_ATTEMPTS);
  const [fullest] = [...byHome.values()].sort((a, b) => b.length - a.length);
  if (must(fullest).length - held < 2) return undefined;
  return moveFragment(statement, table, fragmentNumber(must(fullest?.at(-1))), newcomer, CUT_OVER_ATTEMPTS);
}

class Newcomers {
  #retries: Backoff | undefined;

  constructor(private readonly node: Node) {}

  /** The first that can be given its share now. */
  get next(): NodeName | undefined {
    const { map, peers, authority, stopped } = this.node;
    const nodes = map.workingNodes();
    const newcomer = authority && !stopped ? nodes.find((name) => map.nodes.get(name)?.lacksShare) : undefined;
    return newcomer !== undefined && nodes.every((name) => peers.isUp(name)) ? newcomer : undefined;
  }

  /** Makes one move, or notes that the node needs no more. */
  readonly step = oneAtATime(() => this.#step());

  async #step(): Promise<void> {
    const { node, next: newcomer } = this;
    if (newcomer === undefined || this.#retries?.isDue === false) return sleep(node.host.clock, 20);
    try {
      const moved = await runAsSystem(node, function* (statement) {
        for (const group of statement.catalog.derive(groupsOf)) {
          const move = moveTo(statement, group, newcomer);
          if (move) yield* move;
          if (move) return true;
        }
        return false;
      });
      this.#retries = undefined;
      if (moved) return;
      await update<NodeRecord>(node.options.coordinator, `nodes/${newcomer}`, (now) => ({ ...now, lacksShare: false }));
      await node.map.changed.until(() => this.next !== newcomer, LOOK_MS);
    } catch (error) {
      this.#retries ??= new Backoff(node.host.clock);
      this.#retries.postpone();
      if (!(error instanceof SqlError)) throw error;
      node.host.log.info(`a move to node ${newcomer} was put off: ${error.message}`);
    }
  }
}

onNodeStart((node) => {
  if (!node.lease) return;
  const newcomers = node.service(Newcomers);
  repeat(node, LOOK_MS, async () => {
    if (newcomers.next !== undefined) await sleep(node.host.clock, WAIT_MS);
    while (newcomers.next !== undefined) await newcomers.step();
  });
});

/** True if there may be more to do. */
const giveShares = defineProcedure('newcomers.step', async (node, _: null) => {
  const newcomers = node.service(Newcomers);
  if (newcomers.next === undefined) return false;
  await newcomers.step();
  return true;
});

placementWaits.unshift(function* ({ node, transaction }) {
  // The caller's own writes would hold up the cut-over that it is waiting for.
  if (!node.lease || transaction.stores.size > 0) return;
  while (yield* wait(node.callStore(SYSTEM_STORE, giveShares, null)));
});
