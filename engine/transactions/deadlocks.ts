// Finds cycles in the merged wait-for graph of all nodes, and ends each at one of its waits. Every node picks the same
// one, and only the node that has that wait acts. Two kinds of cycle come of the order in which locks happened to be
// granted, and are no deadlock: one that a wait can leave by passing a queue, and one between single statements that
// reached a table's stores in different orders, of which one starts again. Any other fails at its latest wait.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import { sleep } from '../../storage/host.ts';
import { Crossed, type LockWait } from '../../storage/store/lock-wait.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import { sessionOf } from '../../storage/store/tree.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { type Edge, sessionAfter, WaitGraph } from './wait-graph.ts';

const CHECK_MS = 100;
/** A node that takes longer to answer is left out of this round. */
const ANSWER_MS = 400;

function waitsOn(node: Node): Map<string, LockWait> {
  const waits = new Map<string, LockWait>();
  for (const store of node.stores.values())
    for (const { id, waiting } of store.transactions.values())
      if (waiting) waits.set(`${store.id} ${id} ${waiting.since}`, waiting);
  return waits;
}

function edgeOf([id, wait]: [string, LockWait]): Edge {
  // A commit that is under way waits for no lock.
  const isOpen = ({ state }: StoreTransaction) => state === 'active';
  const sessionsOf = (all: readonly StoreTransaction[]) => all.map((blocker) => sessionOf(blocker.id));
  const firm = wait.firmBlockers.filter(isOpen);
  const { target } = wait;
  const firstStatementOf = ({ tableHolds }: StoreTransaction) =>
    tableHolds.find(({ table }) => table === target.name)?.statement ?? 0;
  return {
    id,
    // One that does not put up with a deadlock at all is the one to end it.
    since: wait.waiter.patience.deadlockMs === 0 ? Infinity : wait.sinceWall,
    firstSince: wait.waiter.firstWaited ?? 0,
    session: sessionOf(wait.waiter.id),
    blockers: sessionsOf(firm),
    passable: sessionsOf(wait.blockers().filter((blocker) => isOpen(blocker) && !firm.includes(blocker))),
    ...(target.key !== undefined && {
      row: { table: target.name, statement: target.statement, firstStatements: firm.map(firstStatementOf) },
    }),
  };
}

const listEdges = defineProcedure('locks.waits', (node, _: null) => [...waitsOn(node)].map(edgeOf));

export const processOf = (session: string): number => Number(session.split(':')[2]);

function deadlock(cycle: readonly Edge[]): SqlError {
  const line = ({ session }: Edge, i: number) =>
    `Process ${processOf(session)} waits for a lock; blocked by process ${processOf(sessionAfter(cycle, i))}.`;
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
    const due = [...waitsOn(this.node)].filter(([, { since }]) => now - since >= CHECK_MS / 2);
    if (due.length === 0) return;
    const graph = new WaitGraph(await this.#collect());
    for (const [id, wait] of due.sort(([, a], [, b]) => a.since - b.since)) {
      const edge = graph.edges.get(id);
      if (!edge) continue;
      if (graph.mayPass(edge)) wait.pass();
      const crossing = graph.crossingAt(edge);
      const cycle = crossing ?? (now - wait.since >= wait.waiter.patience.deadlockMs && graph.deadlockAt(edge));
      if (!cycle) continue;
      // The nodes answered at different moments. A true cycle is still there, wait for wait, when they are asked again.
      const again = await this.#collect();
      if (cycle.every(({ id }, i) => again.get(id)?.blockers.includes(sessionAfter(cycle, i))))
        wait.interrupt(crossing ? new Crossed() : deadlock(cycle));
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
