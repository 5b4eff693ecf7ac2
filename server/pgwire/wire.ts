import type { Socket } from 'node:net';
import { type SecureContext, TLSSocket } from 'node:tls';
import type { Encoding } from '../../catalog/encodings.ts';
import { type Deferred, deferred } from '../../storage/host.ts';
import type { Task, Wait } from '../../storage/stream.ts';
import { ByteQueue } from '../host/byte-queue.ts';
import { loneClient } from '../host/lone-client.ts';
import { withReader } from '../host/sockets.ts';
import { MessageReader, protocolViolation } from './reader.ts';
import { MessageWriter } from './writer.ts';

/** Past this much unsent output a statement waits for its client, and past this much unread input the socket is paused. */
const HIGH_WATER_BYTES = 64 * 1024;

export interface Message {
  readonly type: string;
  readonly body: MessageReader;
}

/** A client's socket as messages, with back-pressure in both directions. */
export class Wire {
  static readonly #due: Wire[] = [];
  readonly out = new MessageWriter();
  /** A longer message is refused before it is read. It is raised once the client has logged in. */
  maxMessageBytes = 10_000;
  /** Called when bytes arrive and no task is waiting for them. */
  onReadable: (() => void) | undefined;
  readonly #input = new ByteQueue();
  #arrival: Deferred<void> | undefined;
  #awaited = 0;
  #paused = false;
  /** The socket may be holding output that the client has not taken. */
  #backedUp = false;
  #encoding: Encoding | undefined;
  socket: Socket;

  constructor(accepted: Socket) {
    this.socket = withReader(accepted, this.#onData);
  }

  readonly #onData = (chunk: Buffer): void => {
    loneClient.heardFrom(this);
    this.#input.push(chunk);
    const arrival = this.#arrival;
    this.#arrival = undefined;
    if (arrival) arrival.resolve();
    else this.onReadable?.();
    if (this.#input.length <= HIGH_WATER_BYTES + this.#awaited) return;
    this.#paused = true;
    this.socket.pause();
  };

  /** Accepts an SSLRequest. */
  encrypt(secureContext: SecureContext): void {
    // Anyone on the way could have added such bytes, and they would pass for the client's.
    if (this.#input.length > 0) throw protocolViolation('received unencrypted data after SSL request');
    const plain = this.socket;
    plain.write('S');
    this.socket = new TLSSocket(plain, { isServer: true, secureContext })
      .on('data', this.#onData)
      .on('error', () => this.socket.destroy())
      .on('close', () => plain.destroy());
  }

  get tls(): { version: string; cipher: string } | undefined {
    const { socket } = this;
    return socket instanceof TLSSocket
      ? { version: socket.getProtocol() ?? '', cipher: socket.getCipher()?.name }
      : undefined;
  }

  /** Undefined for UTF-8. */
  set encoding(encoding: Encoding | undefined) {
    this.#encoding = encoding;
    this.out.encode = encoding?.encode;
  }

  /** Whether the next message is a Sync, and is here already. */
  get isAtSync(): boolean {
    return this.#input.length >= 5 && this.#input.byteAt(0) === 0x53 && this.#input.int32At(1) === 4;
  }

  /** The next whole message, if it has arrived. Those of the start-up phase have no type byte. */
  poll(typed = true): Message | undefined {
    const input = this.#input;
    const header = typed ? 5 : 4;
    if (input.length >= header) {
      const length = input.int32At(header - 4);
      if (length < 4 || length > this.maxMessageBytes) throw protocolViolation(`invalid message length ${length}`);
      const total = length + header - 4;
      this.#awaited = input.length < total ? total : 0;
      if (input.length >= total) {
        const type = typed ? String.fromCharCode(input.byteAt(0)) : '';
        const body = input.take(total, header, MessageReader.over);
        body.encoding = this.#encoding;
        return { type, body };
      }
    }
    if (this.#paused) this.socket.resume();
    this.#paused = false;
    return undefined;
  }

  *receive(typed = true): Task<Message> {
    for (;;) {
      const message = this.poll(typed);
      if (message) return message;
      this.flush();
      this.#arrival = deferred();
      try {
        yield this.#arrival.promise;
      } finally {
        this.#arrival = undefined;
      }
    }
  }

  flush(): void {
    if (this.out.length > 0 && this.socket.writable) this.#backedUp = !this.out.sendTo(this.socket);
  }

  /**
   * Flushes once every client with input has been served. Waking a sleeping process is most of a write's cost, and
   * answers that leave back to back often find their client already awake.
   */
  flushSoon(): void {
    if (Wire.#due.push(this) === 1) setImmediate(Wire.#flushDue);
  }

  static #flushDue(): void {
    for (const wire of Wire.#due.splice(0)) wire.flush();
    loneClient.linger();
  }

  /** Sends what has gathered if it is much, and gives something to wait for if the client is not keeping up. */
  relieve(): Wait | undefined {
    if (this.out.length >= HIGH_WATER_BYTES) this.flush();
    if (!this.#backedUp) return undefined;
    this.#backedUp = this.socket.writableLength > HIGH_WATER_BYTES;
    return this.#backedUp ? new Promise((resolve) => this.socket.once('drain', resolve)) : undefined;
  }
}
