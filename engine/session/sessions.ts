import { update } from '../cluster/coordinator.ts';
import type { Node } from '../cluster/node.ts';
import type { Session } from './session.ts';

/** Each node numbers its sessions within a range of this size, so that a process id is unique in the cluster. */
const RANGE = 2 ** 22;
const RANGES = 2 ** 31 / RANGE;

/** The sessions on one node, by process id. */
export class Sessions extends Map<number, Session> {
  #first = 1;
  #count = 0;

  constructor(private readonly node: Node) {
    super();
  }

  /** Call it before the first client is served. */
  async reserveIds(): Promise<void> {
    const { name, options } = this.node;
    await update<string[]>(options.coordinator, 'session-ranges', (names = []) => {
      const all = names.includes(name) ? names : [...names, name];
      this.#first = (all.indexOf(name) % RANGES) * RANGE + 1;
      return all;
    });
  }

  nextId(): number {
    for (;;) {
      const id = this.#first + (this.#count++ % (RANGE - 1));
      if (!this.has(id)) return id;
    }
  }
}
