import type { NodeName } from '../../catalog/schema/placement.ts';
import { deferred } from '../../storage/host.ts';
import { Channel, type Dispatch, type Identity, Unreachable } from './channel.ts';
import type { ClusterMap } from './cluster-map.ts';
import type { Host, Link } from './host.ts';

/** A link that is silent for this many heartbeats, to a node that still holds its lease, has been cut on its own. */
const MAX_SILENT_ROUNDS = 120;

/** This node's channels. It calls out on those that it dials, so one peer sees its calls in order. */
export class Peers {
  /** Called when a peer's channel to this node ends, and with it all that the peer had open here. */
  onCallerGone: ((channel: Channel) => void) | undefined;
  readonly #dialed = new Map<NodeName, Channel | Promise<Channel>>();
  readonly #hangUps = new Map<NodeName, (why: Error) => void>();
  readonly #callers = new Map<NodeName, Channel>();
  readonly #all = new Set<Channel>();
  readonly #down = new Set<NodeName>();
  #closed = false;

  constructor(
    private readonly host: Host,
    private readonly self: Identity,
    private readonly map: ClusterMap,
    private readonly dispatch: Dispatch,
  ) {
    map.onTermEnded = (name) => {
      this.#hangUps.get(name)?.(new Error('its lease has lapsed'));
      for (const channel of this.#all) if (channel.peer === name) channel.close();
    };
  }

  isUp(name: NodeName): boolean {
    return name === this.self.name || (this.map.isAlive(name) && !this.#down.has(name));
  }

  call(name: NodeName, procedure: string, args: unknown): Promise<unknown> {
    const channel = this.#dialed.get(name) ?? this.#dial(name);
    return channel instanceof Promise
      ? channel.then((open) => open.call(procedure, args))
      : channel.call(procedure, args);
  }

  accept(link: Link): void {
    const dispatch: Dispatch = (procedure, args, channel) => {
      // A peer may repeat a call on a new channel, so what it left behind on the old one must go first.
      const known = this.#callers.get(channel.peer);
      if (known !== channel) {
        if (known) this.#dismiss(known);
        this.#callers.set(channel.peer, channel);
      }
      return this.dispatch(procedure, args, channel);
    };
    Channel.open(this.host, link, 'listener', this.self, dispatch).then(
      (channel) => this.#track(channel, () => this.#dismiss(channel)),
      (error) => this.host.log.warn(`refused a connection from another node: ${error.message}`),
    );
  }

  /** Once a heartbeat. Counting rounds, and not time, keeps a stall of this node's own from closing anything. */
  closeSilent(): void {
    for (const channel of this.#all) if (++channel.silentRounds > MAX_SILENT_ROUNDS) channel.close();
  }

  close(): void {
    this.#closed = true;
    for (const channel of this.#all) channel.close();
  }

  #dismiss(channel: Channel): void {
    if (this.#callers.get(channel.peer) !== channel) return;
    this.#callers.delete(channel.peer);
    channel.close();
    this.onCallerGone?.(channel);
  }

  #dial(name: NodeName): Promise<Channel> {
    const hungUp = deferred<never>();
    this.#hangUps.set(name, hungUp.reject);
    const connecting = this.#connect(name);
    const dialing = Promise.race([connecting, hungUp.promise]).then(
      (channel) => {
        this.#dialed.set(name, channel);
        this.#down.delete(name);
        this.#track(channel, () => this.#dialed.delete(name));
        return channel;
      },
      (error) => {
        connecting.then((late) => late.close()).catch(() => {});
        if (this.isUp(name) && !this.#closed) this.host.log.warn(`cannot reach node ${name}: ${error.message}`);
        this.#dialed.delete(name);
        this.#down.add(name);
        throw new Unreachable(name, undefined, false);
      },
    );
    this.#dialed.set(name, dialing);
    return dialing;
  }

  async #connect(name: NodeName): Promise<Channel> {
    const address = this.map.nodes.get(name)?.address;
    if (!address || !this.map.isAlive(name) || this.#closed) throw new Error('it is not running');
    const link = await this.host.network.connect(address);
    const channel = await Channel.open(this.host, link, 'dialer', this.self, this.dispatch);
    if (channel.peer === name) return channel;
    channel.close();
    throw new Error(`node ${channel.peer} now has its address`);
  }

  #track(channel: Channel, onClose: () => void): void {
    this.#all.add(channel);
    channel.closed.promise.then(() => {
      this.#all.delete(channel);
      onClose();
    });
    if (this.#closed) channel.close();
  }
}
