import type { NodeName } from '../../catalog/schema/placement.ts';
import { Channel, type Dispatch, type Identity, Unreachable } from './channel.ts';
import type { ClusterMap } from './cluster-map.ts';
import type { Host, Link } from './host.ts';

/** A peer that sends nothing for this long, though asked, is taken for dead. */
export const SILENCE_MS = 10_000;

/** This node's channels. It calls out on those that it dials, so one peer sees its calls in order. */
export class Peers {
  /** Called when a peer's channel to this node ends, and with it all that the peer had open here. */
  onCallerGone: ((channel: Channel) => void) | undefined;
  readonly #dialed = new Map<NodeName, Channel | Promise<Channel>>();
  readonly #all = new Set<Channel>();
  readonly #down = new Set<NodeName>();
  #closed = false;

  constructor(
    private readonly host: Host,
    private readonly self: Identity,
    private readonly map: ClusterMap,
    private readonly dispatch: Dispatch,
  ) {}

  isUp(name: NodeName): boolean {
    return !this.#down.has(name);
  }

  call(name: NodeName, procedure: string, args: unknown): Promise<unknown> {
    const channel = this.#dialed.get(name) ?? this.#dial(name);
    return channel instanceof Promise
      ? channel.then((open) => open.call(procedure, args))
      : channel.call(procedure, args);
  }

  accept(link: Link): void {
    Channel.open(this.host, link, 'listener', this.self, this.dispatch).then(
      (channel) => this.#track(channel, () => this.onCallerGone?.(channel)),
      (error) => this.host.log.warn(`refused a connection from another node: ${error.message}`),
    );
  }

  /** Heartbeats keep a healthy channel talking, so a silent one leads to a frozen or cut-off node. */
  closeSilent(): void {
    const now = this.host.clock.monotonicMs();
    for (const channel of this.#all) if (now - channel.heardAt > SILENCE_MS) channel.close();
  }

  close(): void {
    this.#closed = true;
    for (const channel of this.#all) channel.close();
  }

  #dial(name: NodeName): Promise<Channel> {
    const lose = () => {
      this.#dialed.delete(name);
      this.#down.add(name);
    };
    const dialing = this.#connect(name).then(
      (channel) => {
        this.#dialed.set(name, channel);
        this.#down.delete(name);
        this.#track(channel, lose);
        return channel;
      },
      (error) => {
        if (this.isUp(name)) this.host.log.warn(`cannot reach node ${name}: ${error.message}`);
        lose();
        throw new Unreachable(name);
      },
    );
    this.#dialed.set(name, dialing);
    return dialing;
  }

  async #connect(name: NodeName): Promise<Channel> {
    const address = this.map.nodes.get(name)?.address;
    if (!address) throw new Error('it has no address');
    const channel = await Channel.open(
      this.host,
      await this.host.network.connect(address),
      'dialer',
      this.self,
      this.dispatch,
    );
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
