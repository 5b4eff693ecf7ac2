import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { Clock } from '../../storage/host.ts';
import type { Coordinator } from './coordinator.ts';
import type { GroupRecord } from './parity/group.ts';
import { parseStoreId, type StoreRecord } from './replication/store-record.ts';
import { Signal } from './signal.ts';

export interface NodeRecord {
  /** Absent for a node that runs alone. */
  readonly address?: string;
  /** It is to hold no data. */
  readonly draining?: boolean;
  /** It joined a cluster that had data, and has yet to be given its part of that. */
  readonly lacksShare?: boolean;
}

/** This node's mirror of the coordinator's `nodes/`, `alive/`, `stores/` and `groups/` keys. */
export class ClusterMap {
  readonly nodes = new Map<NodeName, NodeRecord>();
  readonly stores = new Map<StoreId, StoreRecord>();
  readonly groups = new Map<string, GroupRecord>();
  /** The lease term of each node that holds one. */
  readonly terms = new Map<NodeName, string>();
  /** Only their names. */
  readonly counters = new Set<string>();
  readonly changed: Signal;
  onTermEnded: ((node: NodeName) => void) | undefined;
  readonly #lastAliveAt = new Map<NodeName, number>();
  readonly #startedAt: number;

  constructor(private readonly clock: Clock) {
    this.changed = new Signal(clock);
    this.#startedAt = clock.monotonicMs();
  }

  follow(coordinator: Coordinator): Promise<void> {
    return coordinator.watch((key, value) => {
      const [kind, name = ''] = key.split('/');
      if (kind === 'alive') this.#noteTerm(name, value);
      if (kind === 'counters') this.counters.add(name);
      if (kind === 'nodes' && value) this.nodes.set(name, JSON.parse(value));
      if (kind === 'groups' && value) this.groups.set(name, JSON.parse(value));
      if (kind === 'stores' && value) this.noteStore(name, JSON.parse(value));
      this.changed.notify();
    });
  }

  /** A node may learn of a record before its watch does. */
  noteStore(store: StoreId, record: StoreRecord): void {
    if (record.epoch <= (this.stores.get(store)?.epoch ?? -1)) return;
    this.stores.set(store, record);
    this.changed.notify();
  }

  /** In natural order, so that n10 follows n9. */
  nodeNames(): NodeName[] {
    return [...this.nodes.keys()].sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  }

  /** Those that may be given data, whether or not they are up. */
  workingNodes(): NodeName[] {
    return this.nodeNames().filter((name) => !this.nodes.get(name)?.draining);
  }

  isAlive(node: NodeName): boolean {
    return this.terms.has(node);
  }

  /** For how long this node has seen another without a lease. */
  absentMs(node: NodeName): number {
    return this.isAlive(node) ? 0 : this.clock.monotonicMs() - (this.#lastAliveAt.get(node) ?? this.#startedAt);
  }

  /** A store that is too new to be known here starts out on the first node of its name. */
  primaryOf(store: StoreId): NodeName {
    return this.stores.get(store)?.primary ?? (parseStoreId(store).home[0] as NodeName);
  }

  #noteTerm(node: NodeName, term: string | undefined): void {
    const ended = this.terms.has(node) && this.terms.get(node) !== term;
    if (term === undefined) this.terms.delete(node);
    else this.terms.set(node, term);
    if (!ended) return;
    this.#lastAliveAt.set(node, this.clock.monotonicMs());
    this.onTermEnded?.(node);
  }
}
