// Makes a lab node's links slow, narrow or dead, as those between distant sites can be.
import type { Link, Listener, Network } from '../../engine/cluster/host.ts';

export interface LinkShape {
  /** One way. */
  readonly delayMs?: number;
  readonly megabitsPerSecond?: number;
}

export interface Conditions {
  /** Nothing gets in or out, and nobody is told. */
  readonly isolated: boolean;
  /** By the node at the other end. */
  readonly links: Readonly<Record<string, LinkShape>>;
}

export class ShapedNetwork implements Network {
  #conditions: Conditions = { isolated: false, links: {} };
  /** Links that have lost a frame, and so can never be used again. */
  readonly #spoilt = new Set<Link>();
  /** By peer: when all that has been sent so far will have left. All links to a peer share its bandwidth. */
  readonly #freeAt = new Map<string, number>();

  constructor(private readonly network: Network) {}

  impose(conditions: Conditions): void {
    this.#conditions = conditions;
    if (conditions.isolated) return;
    for (const link of this.#spoilt) link.close();
    this.#spoilt.clear();
  }

  async connect(address: string): Promise<Link> {
    return this.#shape(await this.network.connect(address));
  }

  listen(address: string, accept: (link: Link) => void): Promise<Listener> {
    return this.network.listen(address, (link) => accept(this.#shape(link)));
  }

  #shape(real: Link): Link {
    const delayed: { frame: Buffer; dueAt: number }[] = [];
    const passes = () => {
      if (this.#conditions.isolated) this.#spoilt.add(real);
      return !this.#conditions.isolated;
    };
    const sendDue = () => {
      for (let next = delayed[0]; next; next = delayed[0]) {
        if (next.dueAt > performance.now()) return void setTimeout(sendDue, next.dueAt - performance.now());
        if (passes()) real.send(next.frame);
        delayed.shift();
      }
    };
    let isClosed = false;
    const closeQuietly = () => {
      if (isClosed) return;
      isClosed = true;
      link.onClose();
    };
    const link: Link = {
      onFrame: () => {},
      onClose: () => {},
      get maxFrameBytes() {
        return real.maxFrameBytes;
      },
      set maxFrameBytes(bytes) {
        real.maxFrameBytes = bytes;
      },
      close: () => (passes() ? real.close() : closeQuietly()),
      send: (frame) => {
        const { peer = '' } = link;
        const shape = this.#conditions.links[peer];
        if (!shape && delayed.length === 0) return void (passes() && real.send(frame));
        const sendingMs = (frame.length * 8) / (1000 * (shape?.megabitsPerSecond ?? Infinity));
        const leftAt = Math.max(this.#freeAt.get(peer) ?? 0, performance.now()) + sendingMs;
        this.#freeAt.set(peer, leftAt);
        if (delayed.push({ frame: Buffer.from(frame), dueAt: leftAt + (shape?.delayMs ?? 0) }) === 1) sendDue();
      },
    };
    real.onFrame = (frame) => passes() && link.onFrame(frame);
    real.onClose = () => link.onClose();
    return link;
  }
}
