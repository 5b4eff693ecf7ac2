import type { MessagePort } from 'node:worker_threads';
import { receiveMessageOnPort } from 'node:worker_threads';
import { deferred } from '../../storage/host.ts';
import type { Task } from '../../storage/stream.ts';

/** A port's messages, for a task to wait on. */
export class Mailbox<In, Out> {
  readonly #queue: In[] = [];
  #arrival = deferred();
  #closed = false;

  constructor(private readonly port: MessagePort) {
    port.on('message', (message) => {
      this.#queue.push(message);
      this.#arrival.resolve();
    });
    port.on('close', () => this.close());
  }

  send(message: Out): void {
    this.port.postMessage(message);
  }

  /** A message that has already come, without a turn of the event loop. */
  poll(): In | undefined {
    return this.#queue.shift() ?? receiveMessageOnPort(this.port)?.message;
  }

  /** Undefined once the port has closed. */
  *receive(): Task<In | undefined> {
    for (;;) {
      const message = this.poll();
      if (message !== undefined || this.#closed) return message;
      this.#arrival = deferred();
      yield this.#arrival.promise;
    }
  }

  close(): void {
    this.#closed = true;
    this.#arrival.resolve();
    this.port.close();
  }
}
