import { Etcd3, type IKeyValue, type IOptions } from 'etcd3';
import type { Logger } from 'pino';
import {
  type Coordinator,
  CoordinatorUnavailable,
  type LeaseId,
  Mirror,
  type Versioned,
  type Watcher,
} from '../../engine/cluster/coordinator.ts';
import { deferred, sleep } from '../../storage/host.ts';
import { realClock } from '../host/clock.ts';

export interface EtcdOptions {
  readonly endpoints: readonly string[];
  /** Put before every key, so that several clusters can share one etcd. */
  readonly prefix: string;
  /** PEM text. */
  readonly tls?: Readonly<{ ca: string; cert?: string; key?: string }>;
  readonly auth?: Readonly<{ username: string; password: string }>;
}

const CALL_MS = 2000;
/** Short, so that a member that has stopped answering leaves time to renew at another. */
const RENEW_MS = 700;
/** Long enough for etcd to elect a leader. */
const PATIENCE_MS = 4000;
const RETRY_MS = 100;
/** How often a watch is checked against the store, since a member that is cut off just falls silent. */
const WATCH_CHECK_MS = 1000;

/** etcd3 would retry at a random member, with pauses of seconds. Choosing the member is done here instead. */
const NO_POLICY = { execute: async (work: () => unknown) => work() };

function clientOf(endpoint: string, { tls, auth }: EtcdOptions): Etcd3 {
  const bytes = (text?: string) => (text === undefined ? undefined : Buffer.from(text));
  return new Etcd3({
    hosts: endpoint,
    auth,
    credentials: tls && {
      rootCertificate: Buffer.from(tls.ca),
      certChain: bytes(tls.cert),
      privateKey: bytes(tls.key),
    },
    defaultCallOptions: ({ isStream }) => (isStream ? {} : { deadline: Date.now() + CALL_MS }),
    grpcOptions: { 'grpc.initial_reconnect_backoff_ms': 100, 'grpc.max_reconnect_backoff_ms': 500 },
    faultHandling: { host: () => NO_POLICY, global: NO_POLICY } as unknown as IOptions['faultHandling'],
  });
}

/** It stays with one member until that fails, and then goes on to the next. */
export class EtcdCoordinator implements Coordinator {
  readonly #members: Etcd3[];
  #current = 0;
  #closed = false;

  constructor(
    private readonly options: EtcdOptions,
    private readonly log: Logger,
  ) {
    this.#members = options.endpoints.map((endpoint) => clientOf(endpoint, options));
  }

  async get(key: string): Promise<Versioned | undefined> {
    const [found] = (await this.#ask(({ kv }) => kv.range({ key: this.#key(key) }))).kvs;
    return found && { value: found.value.toString(), revision: Number(found.mod_revision) };
  }

  compareAndSwap(key: string, revision: number, value: string): Promise<boolean> {
    return this.#put(key, revision, value);
  }

  async grantLease(key: string, value: string, ms: number): Promise<LeaseId | undefined> {
    if (await this.get(key)) return undefined;
    const { ID } = await this.#ask(({ leaseClient }) => leaseClient.leaseGrant({ TTL: Math.ceil(ms / 1000), ID: 0 }));
    return (await this.#put(key, 0, value, ID)) ? ID : undefined;
  }

  renewLease(id: LeaseId): Promise<boolean> {
    return this.#askOnce(async ({ leaseClient }) => {
      const stream = await leaseClient.leaseKeepAlive({ deadline: Date.now() + RENEW_MS });
      return new Promise<boolean>((resolve, reject) => {
        stream.on('data', ({ TTL }) => resolve(Number(TTL) > 0)).on('error', reject);
        stream.on('end', () => reject(new Error('it gave no answer')));
        stream.write({ ID: id });
        stream.end();
      });
    });
  }

  async revokeLease(id: LeaseId): Promise<void> {
    await this.#askOnce(({ leaseClient }) => leaseClient.leaseRevoke({ ID: id }));
  }

  /** After any break it lists the keys afresh, so it needs no history, and compaction cannot stop it. */
  async watch(watcher: Watcher): Promise<void> {
    const mirror = new Mirror(watcher);
    const list = async () => {
      const { kvs, header } = await this.#ask(({ kv }) => kv.range(this.#everything));
      mirror.replace(kvs.map((found) => [this.#nameOf(found), found.value.toString()]));
      return Number(header.revision);
    };
    const first = await list();
    void (async () => {
      for (let revision: number | undefined = first; !this.#closed; revision = undefined) {
        try {
          const from = revision ?? (await list());
          await this.#askOnce((member) => this.#follow(member, from, mirror));
        } catch (error) {
          this.log.debug(`watching etcd again: ${(error as Error).message}`);
          await sleep(realClock, RETRY_MS);
        }
      }
    })();
  }

  close(): void {
    this.#closed = true;
    for (const member of this.#members) member.close();
  }

  /** Passes on each change after `revision`, and rejects when the stream breaks or is found to lag. */
  async #follow(member: Etcd3, revision: number, mirror: Mirror): Promise<never> {
    const stream = await member.watchClient.watch();
    const broken = deferred<never>();
    let seen = revision;
    let following = true;
    stream.on('error', broken.reject).on('end', () => broken.reject(new Error('the watch ended')));
    stream.on('data', ({ events, canceled }) => {
      if (canceled) broken.reject(new Error('the watch was cancelled'));
      for (const { type, kv } of following ? events : []) {
        seen = Number(kv.mod_revision);
        mirror.set(this.#nameOf(kv), type === 'Delete' ? undefined : kv.value.toString());
      }
    });
    stream.write({ create_request: { ...this.#everything, start_revision: revision + 1 } });
    const check = setInterval(() => {
      if (member !== this.#members[this.#current]) return broken.reject(new Error('its member has failed'));
      const since = seen;
      member.kv.range({ ...this.#everything, min_mod_revision: since + 1, keys_only: true }).then(({ kvs }) => {
        if (kvs.length > 0) setTimeout(() => seen === since && broken.reject(new Error('it lags')), WATCH_CHECK_MS);
      }, broken.reject);
    }, WATCH_CHECK_MS);
    return broken.promise.finally(() => {
      following = false;
      clearInterval(check);
      stream.cancel();
    });
  }

  /** A repeat of a swap that had worked finds its own value, and so reports a loss. Callers then read again. */
  async #put(name: string, revision: number, value: string, lease?: string): Promise<boolean> {
    const key = this.#key(name);
    const { succeeded } = await this.#ask(({ kv }) =>
      kv.txn({
        compare: [{ key, target: 'Mod', result: 'Equal', mod_revision: revision }],
        success: [{ request_put: { key, value: Buffer.from(value), lease } }],
      }),
    );
    return succeeded;
  }

  async #ask<T>(request: (member: Etcd3) => Promise<T>): Promise<T> {
    for (const deadline = performance.now() + PATIENCE_MS; ; await sleep(realClock, RETRY_MS)) {
      try {
        return await this.#askOnce(request);
      } catch (error) {
        if (this.#closed || performance.now() > deadline) throw error;
      }
    }
  }

  async #askOnce<T>(request: (member: Etcd3) => Promise<T>): Promise<T> {
    const current = this.#current;
    try {
      return await request(this.#members[current] as Etcd3);
    } catch (error) {
      if (this.#current === current) this.#current = (current + 1) % this.#members.length;
      throw new CoordinatorUnavailable(`etcd at ${this.options.endpoints[current]}: ${(error as Error).message}`);
    }
  }

  get #everything(): { key: Buffer; range_end: Buffer } {
    const key = this.#key('');
    return { key, range_end: Buffer.concat([key.subarray(0, -1), Buffer.of((key.at(-1) as number) + 1)]) };
  }

  #key(name: string): Buffer {
    return Buffer.from(`${this.options.prefix}/${name}`);
  }

  #nameOf({ key }: IKeyValue): string {
    return key.subarray(this.#key('').length).toString();
  }
}
