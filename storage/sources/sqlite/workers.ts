// A node's worker processes. Each serves one statement or transaction at a time, so killing it harms no other.
import { type ChildProcess, fork } from 'node:child_process';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { type Cancel, type Clock, type Deferred, deferred } from '../../host.ts';
import { errorOf } from './failure.ts';
import type { Reply, RequestName, Requests } from './protocol.ts';

/** So many are started as soon as they are wanted, and stay. */
export const PARALLELISM = Math.min(16, Math.max(2, availableParallelism()));
/** More are started only for a statement that has waited, so that slow ones never hold up the rest. */
const PATIENCE_MS = 100;
const MAX_WORKERS = 64;
const RETIRE_MS = 30_000;
/** A request that is no longer wanted gets this long to end by itself, which is cheaper than a new process. */
const GRACE_MS = 100;

/** Sole use of one worker. */
export interface Lease {
  call<Name extends RequestName>(name: Name, request: Requests[Name][0]): Promise<Requests[Name][1]>;
  /** Stops whatever it is doing, and rolls back. */
  release(): void;
}

let started = 0;

class Worker {
  readonly id = ++started;
  alive = true;
  cancelRetirement: Cancel | undefined;
  readonly #process: ChildProcess;
  readonly #pending: Deferred<unknown>[] = [];

  constructor(onExit: () => void) {
    this.#process = fork(fileURLToPath(new URL('./sqlite-source.worker.js', import.meta.url)), {
      serialization: 'advanced',
      execArgv: [],
      env: { SQLITE_USE_URI: '1', TMPDIR: process.env.TMPDIR },
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.#process.on('message', ({ result, failure }: Reply) => {
      const pending = this.#pending.shift();
      if (failure) pending?.reject(errorOf(failure));
      else pending?.resolve(result);
    });
    const end = () => {
      this.alive = false;
      for (const pending of this.#pending.splice(0)) pending.reject(this.#gone());
      onExit();
    };
    this.#process.on('exit', end).on('error', end);
  }

  call(name: RequestName, request: unknown): Promise<unknown> {
    if (!this.alive) return Promise.reject(this.#gone());
    const pending = deferred<unknown>();
    this.#process.send([name, request]);
    this.#pending.push(pending);
    return pending.promise;
  }

  kill(): void {
    this.alive = false;
    this.#process.kill('SIGKILL');
  }

  #gone(): SqlError {
    return new SqlError(SqlState.systemError, 'the process that reads attached files ended unexpectedly');
  }
}

export class Workers {
  readonly #all = new Set<Worker>();
  /** The oldest comes last and is taken first, so that a repeated statement meets the same workers. */
  readonly #idle: Worker[] = [];
  readonly #waiting: Deferred<Lease>[] = [];

  constructor(private readonly clock: Clock) {
    process.once('exit', () => {
      for (const worker of this.#all) worker.kill();
    });
  }

  /** For work that can do without. */
  spare(): Lease | undefined {
    const worker = this.#idle.pop() ?? (this.#all.size < PARALLELISM ? this.#start() : undefined);
    return worker && this.#leaseOf(worker);
  }

  async lease(): Promise<Lease> {
    const spare = this.spare();
    if (spare) return spare;
    const turn = deferred<Lease>();
    this.#waiting.push(turn);
    const grow = () => {
      if (this.#waiting[0] === turn && this.#all.size < MAX_WORKERS) this.#offer(this.#start());
      else cancel = this.clock.after(PATIENCE_MS, grow);
    };
    let cancel = this.clock.after(PATIENCE_MS, grow);
    return turn.promise.finally(() => cancel());
  }

  #start(): Worker {
    const worker = new Worker(() => {
      this.#all.delete(worker);
      if (this.#idle.includes(worker)) this.#idle.splice(this.#idle.indexOf(worker), 1);
    });
    this.#all.add(worker);
    return worker;
  }

  #offer(worker: Worker): void {
    const turn = this.#waiting.shift();
    if (turn) {
      turn.resolve(this.#leaseOf(worker));
      return;
    }
    this.#idle.push(worker);
    this.#idle.sort((a, b) => b.id - a.id);
    if (this.#all.size <= PARALLELISM) return;
    worker.cancelRetirement = this.clock.after(RETIRE_MS, () => {
      if (this.#all.size <= PARALLELISM || !this.#idle.includes(worker)) return;
      this.#idle.splice(this.#idle.indexOf(worker), 1);
      this.#all.delete(worker);
      worker.kill();
    });
  }

  #leaseOf(worker: Worker): Lease {
    worker.cancelRetirement?.();
    let released = false;
    let running = 0;
    let writes = false;
    return {
      call: (name, request) => {
        if (released)
          return Promise.reject(new SqlError(SqlState.queryCanceled, 'the read of an attached file is over'));
        running++;
        writes ||= name === 'begin';
        return worker.call(name, request).finally(() => running--) as never;
      },
      release: () => {
        if (released) return;
        released = true;
        const ended = worker.call('end', null).catch(() => worker.kill());
        // Requests are served in order, so one that has nothing left to do can take the next at once.
        if (running === 0 && worker.alive) return this.#offer(worker);
        // A writer that is killed leaves a journal, which only another writer can roll back.
        const cancel = this.clock.after(writes ? RETIRE_MS : GRACE_MS, () => worker.kill());
        void ended.then(() => {
          cancel();
          if (worker.alive) this.#offer(worker);
        });
      },
    };
  }
}
