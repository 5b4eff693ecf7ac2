import { Worker } from 'node:worker_threads';
import { CoordinatorUnavailable, type LeaseId, type Watcher } from '../../engine/cluster/coordinator.ts';
import { RelayedCoordinator } from '../../engine/cluster/relayed-coordinator.ts';
import { type Deferred, deferred } from '../../storage/host.ts';
import type { EtcdOptions } from './etcd.ts';

export interface ThreadOptions {
  readonly name: string;
  readonly logLevel: string;
  readonly target: Readonly<{ etcd: EtcdOptions }> | Readonly<{ address: string; secret: string }>;
}

export type Request = [id: number, method: string, ...args: unknown[]];
export type Reply = [id: number, kind: 'result' | 'error' | 'event', payload: unknown];

/** Threads need not share the origin of `performance.now()`, but they do share this clock. */
export const machineMs = (): number => Number(process.hrtime.bigint()) / 1e6;

/**
 * Talks to the coordinator from a thread of its own. So a node that is merely busy, with a long parse or a garbage
 * collection, keeps its lease, while one that is dead, frozen or cut off loses it.
 */
export class ThreadedCoordinator extends RelayedCoordinator {
  readonly #worker: Worker;
  readonly #calls = new Map<number, Deferred<unknown>>();
  readonly #listeners = new Map<number, (event: never) => void>();
  #lastId = 0;

  constructor(options: ThreadOptions) {
    super();
    const workerData = { ...options, origin: machineMs() - performance.now() };
    this.#worker = new Worker(new URL('./coordinator.worker.js', import.meta.url), { workerData });
    this.#worker.on('message', ([id, kind, payload]: Reply) => {
      if (kind === 'event') return this.#listeners.get(id)?.(payload as never);
      const call = this.#calls.get(id);
      this.#calls.delete(id);
      if (kind === 'result') call?.resolve(payload);
      else call?.reject(new CoordinatorUnavailable(String(payload)));
    });
  }

  watch = (watcher: Watcher) => this.call<void>('watch', [], (change: Parameters<Watcher>) => watcher(...change));
  /** For the lab: behaves as if the coordinator could not be reached. */
  cutOff = (isCut: boolean) => this.call<void>('cutOff', [isCut]);

  keepAlive(lease: Readonly<{ id: LeaseId; ms: number }>, onRenewed: (sentAt: number) => void): Promise<void> {
    return this.call('keepAlive', [lease], (sentAt: number) => {
      onRenewed(sentAt);
      void this.call('heard', []);
    });
  }

  close(): void {
    void this.#worker.terminate();
  }

  protected call<T>(method: string, args: unknown[], onEvent?: (event: never) => void): Promise<T> {
    const id = ++this.#lastId;
    const answer = deferred<unknown>();
    this.#calls.set(id, answer);
    if (onEvent) this.#listeners.set(id, onEvent);
    this.#worker.postMessage([id, method, ...args] satisfies Request);
    return answer.promise as Promise<T>;
  }
}
