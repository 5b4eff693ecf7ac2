import type { MaybePromise } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { FIRST_USER_OID } from '../../catalog/schema/objects.ts';
import { type NodeName, type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { Store } from '../../storage/store/store.ts';
import { Authority } from './authority.ts';
import type { Channel } from './channel.ts';
import { ClusterMap, type NodeRecord, type StoreRecord } from './cluster-map.ts';
import { type Coordinator, update } from './coordinator.ts';
import { Counter } from './counter.ts';
import type { Host, Listener } from './host.ts';
import { Peers } from './peers.ts';
import { type Procedure, procedureNamed } from './procedure.ts';
import { Snapshots } from './snapshots.ts';
import { startUpkeep } from './upkeep.ts';

export interface NodeOptions {
  readonly name: NodeName;
  readonly host: Host;
  readonly coordinator: Coordinator;
  /** Absent for a node that runs alone. */
  readonly cluster?: { readonly listen: string; readonly secret: string };
  /** Storage options for tables that do not set them. */
  readonly tableDefaults?: Readonly<Record<string, string>>;
}

/** One member of a cluster. A single node is a cluster of one, on the same code. */
export class Node {
  readonly name: NodeName;
  readonly host: Host;
  readonly map = new ClusterMap();
  readonly peers: Peers;
  readonly stores = new Map<StoreId, Store>();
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
  readonly #services = new Map<unknown, unknown>();
  #listener: Listener | undefined;

  private constructor(readonly options: NodeOptions) {
    const { name, host, coordinator, cluster } = options;
    this.name = name;
    this.host = host;
    this.incarnation = `${name}:${host.randomBytes(6).toString('base64url')}`;
    this.oids = new Counter(coordinator, 'oids', FIRST_USER_OID + 16, 1024);
    this.rowIds = new Counter(coordinator, 'rows', 1, 2 ** 22);
    this.peers = new Peers(host, { name, secret: cluster?.secret ?? '' }, this.map, (procedure, args, caller) =>
      procedureNamed(procedure).run(this, args, caller),
    );
    this.peers.onCallerGone = (caller) => this.#abortTransactionsOf(caller);
  }

  static async start(options: NodeOptions): Promise<Node> {
    const node = new Node(options);
    const { name, host, coordinator, cluster } = options;
    await node.map.follow(coordinator);
    // The first node to start takes the system store.
    for (const id of [SYSTEM_STORE, name]) await node.#openStore(id);
    const system = node.stores.get(SYSTEM_STORE);
    if (system) node.authority = await Authority.start(system, coordinator);
    if (cluster) node.#listener = await host.network.listen(cluster.listen, (link) => node.peers.accept(link));
    await update<NodeRecord>(coordinator, `nodes/${name}`, () => ({ address: node.#listener?.address }));
    startUpkeep(node);
    return node;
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

  /** Calls the store's primary. */
  callStore<Args, Result>(store: StoreId, procedure: Procedure<Args, Result>, args: Args): MaybePromise<Result> {
    return this.call(this.map.primaryOf(store), procedure, args);
  }

  /** Whether this node may read and write the store at once, as its primary. */
  serves(id: StoreId): boolean {
    return this.stores.has(id);
  }

  store(id: StoreId): Store {
    const store = this.stores.get(id);
    if (!store) throw new SqlError(SqlState.systemError, `node ${this.name} has no copy of store ${id}`);
    return store;
  }

  requireAuthority(): Authority {
    if (!this.authority) throw new SqlError(SqlState.systemError, `node ${this.name} does not hand out timestamps`);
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
    for (const store of this.stores.values()) {
      await store.checkpoint();
      store.settle(this.map.nodes.size === 1 ? this.snapshots.oldest : this.snapshots.horizon, Infinity);
      await store.close();
    }
    this.options.coordinator.close();
  }

  async #openStore(id: StoreId): Promise<void> {
    const { disk, clock, log } = this.host;
    const known = this.map.stores.get(id);
    if (known && known.primary !== this.name) return;
    if (known && !disk.list(`stores/${id}`).includes('base.sqlite')) {
      // Serving it as empty would give shorter answers.
      log.error(`the files of store ${id} are missing from the data folder, so its tables cannot be read`);
      return;
    }
    const store = new Store(id, disk, clock);
    const fresh: StoreRecord = { primary: this.name, epoch: 1, inSync: [this.name] };
    const earlier = await update<StoreRecord>(this.options.coordinator, `stores/${id}`, (record = fresh) => record);
    if ((earlier ?? fresh).primary === this.name) this.stores.set(id, store);
    else await store.close();
  }

  #abortTransactionsOf({ peer }: Channel): void {
    for (const store of this.stores.values()) {
      for (const id of store.transactions.keys()) if (id.startsWith(`${peer}:`)) store.abort(id);
    }
  }
}
