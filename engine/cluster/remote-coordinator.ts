import { sleep } from '../../storage/host.ts';
import { Channel, type Identity } from './channel.ts';
import {
  type Coordinator,
  CoordinatorUnavailable,
  type LeaseId,
  Mirror,
  type Versioned,
  type Watcher,
} from './coordinator.ts';
import type { Host } from './host.ts';

const CALL_MS = 5000;
const RECONNECT_MS = 100;

/** The embedded coordinator of another process. It connects again whenever the link breaks. */
export class RemoteCoordinator implements Coordinator {
  #channel: Promise<Channel> | undefined;
  #mirror: Mirror | undefined;
  #closed = false;

  constructor(
    private readonly host: Host,
    private readonly address: string,
    private readonly self: Identity,
  ) {}

  get = (key: string) => this.#call<Versioned | undefined>('get', [key]);
  compareAndSwap = (...args: [string, number, string]) => this.#call<boolean>('compareAndSwap', args);
  grantLease = (...args: [string, string, number]) => this.#call<LeaseId | undefined>('grantLease', args);
  renewLease = (id: LeaseId) => this.#call<boolean>('renewLease', [id]);
  revokeLease = (id: LeaseId) => this.#call<void>('revokeLease', [id]);

  async watch(watcher: Watcher): Promise<void> {
    this.#mirror = new Mirror(watcher);
    await this.#call('watch', []);
    void (async () => {
      while (!this.#closed) {
        await this.#channel?.then(({ closed }) => closed.promise).catch(() => {});
        await sleep(this.host.clock, RECONNECT_MS);
        if (!this.#closed) await this.#call('watch', []).catch(() => {});
      }
    })();
  }

  close(): void {
    this.#closed = true;
    this.#channel?.then((channel) => channel.close()).catch(() => {});
  }

  async #call<T>(method: string, args: unknown[]): Promise<T> {
    try {
      this.#channel ??= this.#connect();
      const channel = await this.#channel;
      const cancelTimeout = this.host.clock.after(CALL_MS, () => channel.close());
      return (await channel.call(method, args).finally(cancelTimeout)) as T;
    } catch (error) {
      throw new CoordinatorUnavailable((error as Error).message);
    }
  }

  async #connect(): Promise<Channel> {
    const forget = () => {
      this.#channel = undefined;
    };
    const opening = this.host.network.connect(this.address).then((link) =>
      Channel.open(this.host, link, 'dialer', this.self, (event, args) => {
        if (event === 'listed') this.#mirror?.replace(args as [string, string][]);
        else this.#mirror?.set(...(args as Parameters<Watcher>));
      }),
    );
    opening.then(({ closed }) => closed.promise).then(forget, forget);
    return opening;
  }
}
