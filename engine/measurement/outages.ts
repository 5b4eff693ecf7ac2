// How often this node has seen each of the others fail, and for how long.
import type { NodeName } from '../../catalog/schema/placement.ts';
import type { Node } from '../cluster/node.ts';

export interface Outage {
  failures: number;
  downMs: number;
}

export class Outages {
  byNode: Record<NodeName, Outage> = {};
  /** For how long it has been looking, over all its runs. */
  watchedMs = 0;
  /** For how many looks in a row each has been absent. One that has not been seen in this run has not failed. */
  readonly #absent = new Map<NodeName, number>();
  #lookedAt: number | undefined;

  constructor(private readonly node: Node) {}

  /** A node counts as failed at the second look, so that a cluster that stops as a whole blames nobody. */
  look(): void {
    const { map, lease, host, name: self } = this.node;
    const now = host.clock.monotonicMs();
    const elapsed = now - (this.#lookedAt ?? now);
    this.#lookedAt = now;
    if (!lease?.held) return;
    this.watchedMs += elapsed;
    for (const name of map.workingNodes()) {
      const before = this.#absent.get(name);
      if (name === self || map.isAlive(name)) this.#absent.set(name, 0);
      else if (before !== undefined) {
        this.#absent.set(name, before + 1);
        if (before === 0) continue;
        const { failures = 0, downMs = 0 } = this.byNode[name] ?? {};
        this.byNode[name] = { failures: failures + Number(before === 1), downMs: downMs + elapsed };
      }
    }
  }
}
