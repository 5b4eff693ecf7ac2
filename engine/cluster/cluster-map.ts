import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { NodeName, StoreId } from '../../catalog/schema/placement.ts';
import type { Coordinator } from './coordinator.ts';

export interface NodeRecord {
  /** Absent for a node that runs alone. */
  readonly address?: string;
}

export interface StoreRecord {
  readonly primary: NodeName;
  readonly epoch: number;
  readonly inSync: readonly NodeName[];
}

/** This node's mirror of the coordinator's `nodes/` and `stores/` keys. */
export class ClusterMap {
  readonly nodes = new Map<NodeName, NodeRecord>();
  readonly stores = new Map<StoreId, StoreRecord>();

  follow(coordinator: Coordinator): Promise<void> {
    return coordinator.watch((key, value) => {
      const [kind, name = ''] = key.split('/');
      if (kind === 'nodes') this.nodes.set(name, JSON.parse(value));
      if (kind === 'stores') this.stores.set(name, JSON.parse(value));
    });
  }

  /** In natural order, so that n10 follows n9. */
  nodeNames(): NodeName[] {
    return [...this.nodes.keys()].sort((a, b) => a.length - b.length || (a < b ? -1 : 1));
  }

  primaryOf(store: StoreId): NodeName {
    const record = this.stores.get(store);
    if (!record) throw new SqlError(SqlState.systemError, `store ${store} is not part of this cluster`);
    return record.primary;
  }
}
