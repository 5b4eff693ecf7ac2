import { availableParallelism } from 'node:os';
import { MessageChannel, type MessagePort, Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import type { Threads } from '../../engine/cluster/host.ts';

const MAX_THREADS = Math.min(7, availableParallelism() - 1);
/** A thread that has had no work for this long ends, and its memory goes with it. */
const IDLE_MS = 120_000;

interface Thread {
  readonly worker: Worker;
  readonly idle: NodeJS.Timeout;
  /** Tasks that it has been given and has not finished. */
  tasks: number;
  /** The node's end of its latest task is still open. */
  wanted: boolean;
}

/** Helper threads for large scans and long calls, started when first needed. */
export class RealThreads implements Threads {
  readonly #threads = new Set<Thread>();

  constructor(
    private readonly folder: string,
    private readonly log: Logger,
  ) {}

  start(task: unknown, most: number): MessagePort[] {
    while (this.#threads.size < Math.min(most, MAX_THREADS)) this.#spawn();
    const free = [...this.#threads].filter(({ tasks, wanted }) => tasks === 0 || !wanted).slice(0, most);
    return free.map((thread) => this.#give(thread, task));
  }

  queue(task: unknown): MessagePort {
    if (this.#threads.size === 0) this.#spawn();
    return this.#give(
      [...this.#threads].reduce((a, b) => (b.tasks < a.tasks ? b : a)),
      task,
    );
  }

  #give(thread: Thread, task: unknown): MessagePort {
    const { port1, port2 } = new MessageChannel();
    thread.worker.postMessage({ task, port: port2 }, [port2]);
    thread.tasks++;
    thread.wanted = true;
    thread.idle.refresh();
    return port1.once('close', () => {
      thread.wanted = false;
    });
  }

  #spawn(): void {
    const worker = new Worker(new URL('./scan.worker.js', import.meta.url), {
      workerData: { folder: this.folder, level: this.log.level },
    });
    const retire = () =>
      thread.tasks > 0 ? thread.idle.refresh() : this.#threads.delete(thread) && worker.terminate();
    const thread: Thread = { worker, idle: setTimeout(retire, IDLE_MS), tasks: 0, wanted: false };
    worker.on('message', () => thread.tasks--);
    worker.on('error', (error) => this.log.error({ err: error }, 'a helper thread failed'));
    worker.on('exit', () => this.#threads.delete(thread));
    this.#threads.add(thread);
  }
}
