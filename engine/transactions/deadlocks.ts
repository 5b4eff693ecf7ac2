// Finds deadlocks on the merged wait-for graph of all nodes. A cycle's victim is its latest wait. Every node picks
// the same one, and only the node that has that wait ends it, so a deadlock costs exactly one transaction.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import { sleep } from '../../storage/host.ts';
import type { LockWait } from '../../storage/store/lock-wait.ts';
import { sessionOf } from '../../storage/store/tree.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';

const CHECK_MS = 100;
/** A node that takes longer to answer is left out of this round. */
const ANSWER_MS = 400;

/** One wait. The graph's vertices are sessions, since an advisory lock can outlive its transaction. */
interface Edge {
  readonly id: string;
  /** On its node's wall clock. Any order would do, so long as all nodes use the same. */
  readonly since: number;
  readonly session: string;
  readonly blockers: readonly string[];
}

function waitsOn(node: Node): Map<string, LockWait> {
  const waits = new Map<string, LockWait>();
  for (const store of node.stores.values())
    for (const { id, waiting } of store.transactions.values())
      if (waiting) waits.set(`${store.id} ${id} ${waiting.since}`, waiting);
  return waits;
}

const listEdges = defineProcedure('locks.waits', (node, _: null) =>
  [...waitsOn(node)].map(
    ([id, wait]): Edge => ({
      id,
      since: wait.sinceWall,
      session: sessionOf(wait.waiter.id),
      // A commit that is under way waits for no lock.
      blockers: wait.blockers().flatMap(({ state, id }) => (state === 'active' ? sessionOf(id) : [])),
    }),
  ),
);

/** A cycle in which `last` is the latest wait. */
function cycleClosedBy(last: Edge, bySession: ReadonlyMap<string, Edge[]>): Edge[] | undefined {
  const isEarlier = ({ since, id }: Edge) => since < last.since || (since === last.since && id < last.id);
  const paths = new Map(last.blockers.map((session) => [session, [last]]));
  for (const [session, path] of paths) {
    if (session === last.session) return path;
    for (const edge of (bySession.get(session) ?? []).filter(isEarlier))
      for (const blocker of edge.blockers) if (!paths.has(blocker)) paths.set(blocker, [...path, edge]);
  }
  return undefined;
}

export const processOf = (session: string): number => Number(session.split(':')[2]);

function deadlock(cycle: readonly Edge[]): SqlError {
  const line = ({ session }: Edge, i: number) =>
    `Process ${processOf(session)} waits for a lock; blocked by process ${processOf(cycle[(i + 1) % cycle.length]?.session ?? '')}.`;
  return new SqlError(SqlState.deadlockDetected, 'deadlock detected', { detail: cycle.map(line).join('\n') });
}

export class DeadlockDetector {
  #watching = false;

  constructor(private readonly node: Node) {}

  /** Call it when a request begins to wait. It goes on until nothing here is waiting. */
  watch(): void {
    if (this.#watching) return;
    this.#watching = true;
    this.node.host.clock.after(CHECK_MS, async () => {
      await this.#check();
      this.#watching = false;
      if (!this.node.stopped && waitsOn(this.node).size > 0) this.watch();
    });
  }

  async #check(): Promise<void> {
    const now = this.node.host.clock.monotonicMs();
    const due = [...waitsOn(this.node)].filter(([, { since, waiter }]) => now - since >= waiter.patience.deadlockMs);
    if (due.length === 0) return;
    const edges = await this.#collect();
    const bySession = groupBy(edges.values(), ({ session }) => session);
    for (const [id, wait] of due.sort(([, a], [, b]) => a.since - b.since)) {
      const edge = edges.get(id);
      const cycle = edge && cycleClosedBy(edge, bySession);
      if (!cycle) continue;
      // The nodes answered at different moments. A true deadlock is still there, wait for wait, when they are asked again.
      const again = await this.#collect();
      const holds = ({ id }: Edge, i: number) =>
        again.get(id)?.blockers.includes(cycle[(i + 1) % cycle.length]?.session ?? '');
      if (cycle.every(holds)) wait.interrupt(deadlock(cycle));
    }
  }

  async #collect(): Promise<Map<string, Edge>> {
    const { node } = this;
    const late = sleep(node.host.clock, ANSWER_MS).then(() => []);
    const ask = async (name: string) => node.call(name, listEdges, null);
    const answers = await Promise.all(
      node.map.nodeNames().map((name) => Promise.race([ask(name).catch(() => []), late])),
    );
    return new Map(answers.flat().map((edge) => [edge.id, edge]));
  }
}
