import { sleep } from '../../storage/host.ts';
import { Channel, type Identity } from './channel.ts';
import { CoordinatorUnavailable, Mirror, type Watcher } from './coordinator.ts';
import type { Host } from './host.ts';
import { RelayedCoordinator } from './relayed-coordinator.ts';

const CALL_MS = 5000;
const RECONNECT_MS = 100;

/** The embedded coordinator of another process. It connects again whenever the link breaks. */
export class RemoteCoordinator extends RelayedCoordinator {
  #channel: Promise<Channel> | undefined;
  #mirror: Mirror | undefined;
  #closed = false;

  constructor(
    private readonly host: Host,
    private readonly address: string,
    private readonly self: Identity,
  ) {
    super();
  }

  async watch(watcher: Watcher): Promise<void> {
    this.#mirror = new Mirror(watcher);
    await this.call('watch', []);
    void (async () => {
      while (!this.#closed) {
        await this.#channel?.then(({ closed }) => closed.promise).catch(() => {});
        await sleep(this.host.clock, RECONNECT_MS);
        if (!this.#closed) await this.call('watch', []).catch(() => {});
      }
    })();
  }

  close(): void {
    this.#closed = true;
    this.#channel?.then((channel) => channel.close()).catch(() => {});
  }

  protected async call<T>(method: string, args: unknown[]): Promise<T> {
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
