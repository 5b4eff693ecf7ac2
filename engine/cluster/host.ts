import type { MessagePort } from 'node:worker_threads';
import type { Logger } from 'pino';
import type { Clock, Disk } from '../../storage/host.ts';

/** Delivers whole frames in order, until either end closes it. */
export interface Link {
  send(frame: Buffer): void;
  close(): void;
  /** A longer incoming frame closes the link. */
  maxFrameBytes: number;
  /** Who is at the other end, once it has said. */
  peer?: string;
  onFrame: (frame: Buffer) => void;
  onClose: () => void;
}

export interface Listener {
  readonly address: string;
  close(): void;
}

export interface Network {
  connect(address: string): Promise<Link>;
  listen(address: string, accept: (link: Link) => void): Promise<Listener>;
}

export interface Threads {
  /** Gives a task to up to `most` helper threads that are free, and returns a port to each. Closing one ends its task. */
  start(task: unknown, most: number): MessagePort[];
  /** Gives a task to the thread that has the fewest, free or not. */
  queue(task: unknown): MessagePort;
}

/** Everything outside a node. A simulated cluster runs the same code on hosts of its own making. */
export interface Host {
  readonly clock: Clock;
  readonly disk: Disk;
  readonly network: Network;
  readonly log: Logger;
  readonly threads?: Threads;
  /** An empty folder outside the node's own, for a backup. */
  createFolder?(path: string): Disk;
  randomBytes(length: number): Buffer;
}
