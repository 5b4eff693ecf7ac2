import type { MaybePromise } from '../../catalog/env.ts';
import { FIRST_USER_OID } from '../../catalog/schema/objects.ts';
import { type NodeName, type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import type { Store } from '../../storage/store/store.ts';
import type { Authority } from './authority.ts';
import { type Channel, Deposed } from './channel.ts';
import { ClusterMap, type NodeRecord } from './cluster-map.ts';
import { type Coordinator, persist, update } from './coordinator.ts';
import { Counter } from './counter.ts';
import type { Host, Listener } from './host.ts';
import { DEFAULT_LEASE_MS, Lease } from './lease.ts';
import { Peers } from './peers.ts';
import { type Procedure, procedureNamed } from './procedure.ts';
import { Copies } from './replication/copies.ts';
import { newRecord, type StoreRecord } from './replication/store-record.ts';
import { routeCall } from './routing.ts';
import { Snapshots } from './snapshots.ts';
import { startUpkeep } from './upkeep.ts';

export interface ClusterOptions {
  readonly id?: string;
  readonly secret: string;
  readonly listen: string;
  /** Where other nodes connect to, if that is not `listen`. */
  readonly advertise?: string;
  readonly leaseMs?: number;
  /** How long a node may be gone before its copies are made again elsewhere. */
  readonly rebuildAfterMs?: number;
}

const DEFAULT_REBUILD_AFTER_MS = 300_000;

export interface NodeOptions {
  readonly name: NodeName;
  readonly host: Host;
  readonly coordinator: Coordinator;
  /** Absent for a node that runs alone. */
  readonly cluster?: ClusterOptions;
  /** Storage options for tables that do not set them. */
  readonly tableDefaults?: Readonly<Record<string, string>>;
}

/** One member of a cluster. A single node is a cluster of one, on the same code. */
export class Node {
  readonly name: NodeName;
  readonly host: Host;
  readonly map: ClusterMap;
  /** Absent for a node that runs alone. */
  readonly lease: Lease | undefined;
  readonly rebuildAfterMs: number;
  readonly peers: Peers;
  /** Those that it is the primary of. They come and go. */
  readonly stores = new Map<StoreId, Store>();
  readonly copies = new Copies(this);
  readonly snapshots = new Snapshots(this);
  readonly oids: Counter;
  readonly rowIds: Counter;
  /** By tree name, as heartbeats last told. */
  readonly remoteRowCounts = new Map<string, number>();
  /** Tells this run of the node from every other run of any node. */
  readonly incarnation: string;
  /** Set while this node is the system store's primary. */
  authority: Authority | undefined;
  stopped = false;
  /** Last writes, made while the stores are still open. */
  readonly beforeStop: (() => Promise<void>)[] = [];
  /** For features that have files of their own to close. */
  readonly afterStop: (() => Promise<unknown>)[] = [];
  readonly #services = new Map<unknown, unknown>();
  #listener: Listener | undefined;

  private constructor(readonly options: NodeOptions) {
    const { name, host, coordinator, cluster } = options;
    this.name = name;
    this.host = host;
    this.incarnation = `${name}:${host.randomBytes(6).toString('base64url')}`;
    this.map = new ClusterMap(host.clock);
    this.lease = cluster && new Lease(host, coordinator, name, cluster.leaseMs ?? DEFAULT_LEASE_MS);
    this.rebuildAfterMs = cluster?.rebuildAfterMs ?? DEFAULT_REBUILD_AFTER_MS;
    this.oids = new Counter(coordinator, 'oids', FIRST_USER_OID + 16, 1024);
    this.rowIds = new Counter(coordinator, 'rows', 1, 2 ** 22);
    const identity = { name, secret: cluster?.secret ?? '', cluster: cluster?.id };
    this.peers = new Peers(host, identity, this.map, (procedure, args, caller) =>
      procedureNamed(procedure).run(this, args, caller),
    );
    this.peers.onCallerGone = (caller) => this.#abortTransactionsOf(caller);
  }

  static async start(options: NodeOptions): Promise<Node> {
    const node = new Node(options);
    const { name, host, coordinator, cluster } = options;
    await persist(host, () => node.map.follow(coordinator));
    const listening = cluster && (await host.network.listen(cluster.listen, (link) => node.peers.accept(link)));
    node.#listener = listening;
    const address = cluster?.advertise ?? listening?.address;
    await persist(host, async () => {
      const fresh = { lacksShare: node.map.nodes.size > 0 && node.map.stores.size > 1 };
      await update<NodeRecord>(coordinator, `nodes/${name}`, (record = fresh) => ({ ...record, address }));
      // The first node to start takes the system store.
      await update<StoreRecord>(coordinator, `stores/${SYSTEM_STORE}`, (record = newRecord([name])) => record);
    });
    await node.lease?.acquire();
    await node.map.changed.until(() => node.map.stores.has(SYSTEM_STORE) && node.map.nodes.has(name), 10_000);
    startUpkeep(node);
    await node.copies.start();
    return node;
  }

  /** Under what it holds its stores. Absent while it has no lease. */
  get term(): string | undefined {
    return this.lease ? this.lease.term : this.incarnation;
  }

  /** The node's one instance of a class, made on first use. Features keep their per-node state this way. */
  service<T>(Service: new (node: Node) => T): T {
    if (!this.#services.has(Service)) this.#services.set(Service, new Service(this));
    return this.#services.get(Service) as T;
  }

  call<Args, Result>(target: NodeName, procedure: Procedure<Args, Result>, args: Args): MaybePromise<Result> {
    return target === this.name
      ? procedure.run(this, args)
      : (this.peers.call(target, procedure.name, args) as Promise<Result>);
  }

  /** Calls the store's primary, and waits for there to be one. `stillWanted` is asked before any repeat. */
  callStore<Args, Result>(
    store: StoreId,
    procedure: Procedure<Args, Result>,
    args: Args,
    stillWanted?: () => boolean,
  ): MaybePromise<Result> {
    if (!this.lease && this.stores.has(store)) return procedure.run(this, args);
    return routeCall(this, { store, procedure, args, stillWanted });
  }

  /** Whether this node may read and write the store at once, as its primary. */
  serves(id: StoreId): boolean {
    return this.stores.has(id) && (!this.lease || (this.lease.held && !this.copies.hasQueue));
  }

  /** This node's copy, which may be a backup. Reach it through `callStore` or `readStore`, which check that. */
  store(id: StoreId): Store {
    const store = this.stores.get(id) ?? this.copies.find(id);
    if (!store) throw new Deposed(this.name, id);
    return store;
  }

  requireAuthority(): Authority {
    if (!this.authority) throw new Deposed(this.name, SYSTEM_STORE);
    return this.authority;
  }

  estimatedRows(store: StoreId, tree: string): number {
    return this.stores.get(store)?.trees.estimatedRows(tree) ?? this.remoteRowCounts.get(tree) ?? 0;
  }

  /** Call it once no client is left, so that everything committed can go to the base. */
  async stop(): Promise<void> {
    for (const work of this.beforeStop) await work();
    this.stopped = true;
    this.#listener?.close();
    this.peers.close();
    await this.copies.close(this.lease ? this.snapshots.horizon : this.snapshots.oldest);
    for (const work of this.afterStop) await work();
    this.options.coordinator.close();
  }

  #abortTransactionsOf({ peer }: Channel): void {
    for (const store of this.stores.values()) {
      for (const id of store.transactions.keys()) if (id.startsWith(`${peer}:`)) store.abort(id);
    }
  }
}
