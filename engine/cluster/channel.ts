import { createHmac, timingSafeEqual } from 'node:crypto';
import type { MaybePromise } from '../../catalog/env.ts';
import { type ErrorFields, SqlError, SqlState } from '../../catalog/errors.ts';
import { outOfMemory } from '../../catalog/memory.ts';
import type { Image } from '../../catalog/schema/image.ts';
import { LinkCodec } from '../../storage/codec.ts';
import { type Deferred, deferred } from '../../storage/host.ts';
import type { Host, Link } from './host.ts';

const PROTOCOL_VERSION = 1;
const HANDSHAKE_MS = 5000;
const HANDSHAKE_FRAME_BYTES = 1024;
const MAX_FRAME_BYTES = 2 ** 30;

type Message =
  | [kind: 'call', id: number, procedure: string, args: unknown]
  | [kind: 'result', id: number, result: unknown]
  | [kind: 'error', id: number, error: { code: string; message: string; fields: ErrorFields }]
  | [kind: 'notServing', id: number, store: string, final: boolean]
  | [kind: 'deposed', id: number, store: string]
  | [kind: 'misaddressed', id: number, image: Image];

export interface Identity {
  readonly name: string;
  readonly secret: string;
  /** The cluster's id. Empty on links that are not between two nodes. */
  readonly cluster?: string;
}

/** A call that got no answer. */
export class Unreachable extends SqlError {
  constructor(
    readonly peer: string,
    what = `node ${peer} cannot be reached`,
    readonly mayHaveRun = true,
  ) {
    super(SqlState.systemError, what);
  }
}

/** The node is not, or not yet, the one to ask about a store. It did nothing. */
export class NotServing extends Unreachable {
  constructor(
    node: string,
    readonly store: string,
    /** Asking again will not help. */
    readonly final = false,
  ) {
    super(node, `node ${node} ${final ? 'has lost the only copy of' : 'is not serving'} store ${store}`, false);
  }
}

/** The node gave up its copy of a store while it was working on the request. */
export class Deposed extends Unreachable {
  constructor(
    node: string,
    readonly store: string,
  ) {
    super(node, `node ${node} has stopped serving store ${store}`);
  }
}

/** The request named a fragment that has split, and nothing of it was done. */
export class Misaddressed extends SqlError {
  constructor(readonly image: Image) {
    super(SqlState.serializationFailure, 'could not serialize access due to the split of a fragment');
  }
}

export type Dispatch = (procedure: string, args: unknown, channel: Channel) => MaybePromise<unknown>;

/** Calls in both directions over one link, between two ends that have proved the cluster's secret to each other. */
export class Channel {
  readonly closed = deferred();
  /** Counted up by its owner, and reset by each frame that arrives. */
  silentRounds = 0;
  readonly #calls = new Map<number, Deferred<unknown>>();
  readonly #codec = new LinkCodec();
  #nextId = 0;
  #open = true;

  private constructor(
    private readonly host: Host,
    private readonly link: Link,
    readonly peer: string,
    private readonly dispatch: Dispatch,
  ) {
    link.maxFrameBytes = MAX_FRAME_BYTES;
    link.onFrame = (frame) => this.#receive(frame);
    link.onClose = () => this.close();
  }

  /** Each end sends a nonce and then signs both, so the secret never travels and a recording is of no use. */
  static open(
    host: Host,
    link: Link,
    side: 'dialer' | 'listener',
    self: Identity,
    dispatch: Dispatch,
  ): Promise<Channel> {
    const opened = deferred<Channel>();
    const refuse = (reason: string) => {
      opened.reject(new Error(reason));
      link.close();
    };
    const cancelTimeout = host.clock.after(HANDSHAKE_MS, () => refuse('the peer did not answer in time'));
    const sign = (signer: string, own: Buffer, other: Buffer) =>
      createHmac('sha256', self.secret).update(`${signer} ${own.length}`).update(own).update(other).digest();
    const { name, cluster = '' } = self;
    const hello = Buffer.from(`${PROTOCOL_VERSION} ${host.randomBytes(16).toString('hex')} ${name} ${cluster}`);
    link.maxFrameBytes = HANDSHAKE_FRAME_BYTES;
    link.onClose = () => refuse('the peer closed the connection');
    link.onFrame = (peerHello) => {
      const [version, , peer = '', peerCluster] = peerHello.toString().split(' ');
      if (Number(version) !== PROTOCOL_VERSION) return refuse('the peer speaks another version of the node protocol');
      if (peerCluster !== cluster) return refuse('the peer belongs to another cluster');
      link.peer = peer;
      link.onFrame = (proof) => {
        const expected = sign(side === 'dialer' ? 'listener' : 'dialer', peerHello, hello);
        if (proof.length !== expected.length || !timingSafeEqual(proof, expected))
          refuse('the peer has another cluster secret');
        else opened.resolve(new Channel(host, link, peer, dispatch));
      };
      link.send(sign(side, hello, peerHello));
    };
    link.send(hello);
    return opened.promise.finally(cancelTimeout);
  }

  get isOpen(): boolean {
    return this.#open;
  }

  call(procedure: string, args: unknown): Promise<unknown> {
    if (!this.#open) return Promise.reject(new Unreachable(this.peer, undefined, false));
    const id = this.#nextId++;
    const answer = deferred<unknown>();
    this.#send(['call', id, procedure, args]);
    this.#calls.set(id, answer);
    return answer.promise;
  }

  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.link.close();
    for (const call of this.#calls.values()) call.reject(new Unreachable(this.peer));
    this.#calls.clear();
    this.closed.resolve();
  }

  #send(message: Message): void {
    if (this.#open) this.link.send(this.#codec.encode(message));
  }

  #receive(frame: Buffer): void {
    if (!this.#open) return;
    this.silentRounds = 0;
    try {
      const message = this.#codec.decode<Message>(frame);
      const [kind, id] = message;
      if (kind === 'call') return void this.#serve(id, message[2], message[3]);
      const call = this.#calls.get(id);
      if (kind === 'result') call?.resolve(message[2]);
      else if (kind === 'notServing') call?.reject(new NotServing(this.peer, message[2], message[3]));
      else if (kind === 'deposed') call?.reject(new Deposed(this.peer, message[2]));
      else if (kind === 'misaddressed') call?.reject(new Misaddressed(message[2]));
      else call?.reject(new SqlError(message[2].code, message[2].message, message[2].fields));
      this.#calls.delete(id);
    } catch (error) {
      this.host.log.warn({ err: error, peer: this.peer }, 'closing a link that sent a malformed message');
      this.close();
    }
  }

  async #serve(id: number, procedure: string, args: unknown): Promise<void> {
    try {
      const result = this.dispatch(procedure, args, this);
      this.#send(['result', id, result instanceof Promise ? await result : result]);
    } catch (error) {
      if (error instanceof NotServing) return this.#send(['notServing', id, error.store, error.final]);
      if (error instanceof Deposed) return this.#send(['deposed', id, error.store]);
      if (error instanceof Misaddressed) return this.#send(['misaddressed', id, error.image]);
      const { code, message, fields } = asSqlError(this.host, error);
      this.#send(['error', id, { code, message, fields }]);
    }
  }
}

/** Anything but a SqlError or an exhausted limit is a bug, and is logged once, here. */
export function asSqlError(host: Pick<Host, 'log'>, error: unknown): SqlError {
  if (error instanceof SqlError) return error;
  if (error instanceof RangeError && /call stack/.test(error.message)) {
    return new SqlError(SqlState.statementTooComplex, 'stack depth limit exceeded');
  }
  if (error instanceof RangeError && /string length|BigInt size|array length/.test(error.message)) {
    return new SqlError(SqlState.programLimitExceeded, 'value is too large');
  }
  if (error instanceof RangeError && /maximum size exceeded|allocation failed/.test(error.message))
    return outOfMemory();
  host.log.error({ err: error }, 'internal error');
  return new SqlError(SqlState.internalError, `internal error: ${error instanceof Error ? error.message : error}`);
}
