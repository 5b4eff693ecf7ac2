import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { Control } from '../../engine/executor/control.ts';
import { Session } from '../../engine/session/session.ts';
import { deferred } from '../../storage/host.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { Conversation } from './conversation.ts';
import { open } from './startup.ts';
import { Wire } from './wire.ts';

const LOGIN_MS = 60_000;
const MAX_MESSAGE_BYTES = 256 * 2 ** 20;

/** One client's socket, from its first byte until its session is gone. */
export class Connection {
  readonly finished = deferred();
  readonly #wire: Wire;
  readonly #secret = randomInt(2 ** 31);
  #control: Control;
  #conversation: Conversation | undefined;
  #busy = false;
  #ending: SqlError | undefined;

  constructor(
    socket: Socket,
    private readonly node: Node,
    private readonly all: ReadonlySet<Connection>,
  ) {
    this.#wire = new Wire(socket);
    this.#control = new Control(node.host.clock);
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.end(new SqlError(SqlState.connectionFailure, 'the client has gone')));
    this.#run(this.#logIn());
  }

  /** Stops what is running, unless that is a commit, and then closes. */
  end(reason: SqlError): void {
    if (this.#ending) return;
    this.#ending = reason;
    if (this.#busy) this.#control.stop(reason);
    else this.#close(reason);
  }

  *#logIn(): Task<void> {
    const { node } = this;
    const { out } = this.#wire;
    const cancelTimeout = node.host.clock.after(LOGIN_MS, () =>
      this.end(new SqlError(SqlState.queryCanceled, 'canceling authentication due to timeout')),
    );
    this.finished.promise.then(cancelTimeout);
    const opening = yield* open(this.#wire, node);
    cancelTimeout();
    if (opening.kind === 'cancel') {
      for (const other of this.all) other.#cancel(opening.id, opening.secret);
      throw new SqlError(SqlState.connectionFailure, 'a cancel request gets no answer');
    }
    const session = new Session(
      node,
      opening.database.oid,
      opening.role.oid,
      opening.settings,
      ({ severity, code, message, ...fields }) => out.report(severity, code, message, fields),
    );
    this.#control = session.control;
    this.#conversation = new Conversation(session, this.#wire);
    this.#wire.maxMessageBytes = MAX_MESSAGE_BYTES;
    this.#wire.onReadable = () => this.#serve();
    out.begin('K').int32(session.id).int32(this.#secret).end();
    this.#conversation.ready();
  }

  #cancel(id: number, secret: number): void {
    if (this.#conversation?.session.id !== id || this.#secret !== secret) return;
    this.#control.stop(new SqlError(SqlState.queryCanceled, 'canceling statement due to user request'));
  }

  #serve(): void {
    if (this.#busy || this.#ending || !this.#conversation) return;
    this.#control.reset();
    this.#run(this.#conversation.drain());
  }

  #run(task: Task<void>): void {
    const idle = () => {
      this.#busy = false;
      if (this.#ending) this.#close(this.#ending);
      else this.#wire.flushSoon();
    };
    const fail = (error: unknown) => {
      this.#ending ??= asSqlError(this.node.host, error);
      idle();
    };
    this.#busy = true;
    try {
      const running = runTask(task, this.#control);
      if (!(running instanceof Promise)) idle();
      // More may have arrived between the task's end and this call.
      else running.then(idle, fail).then(() => this.#serve());
    } catch (error) {
      fail(error);
    }
  }

  #close({ code, message, fields }: SqlError): void {
    const { socket, out } = this.#wire;
    if (code !== SqlState.connectionFailure) out.report('FATAL', code, message, fields);
    if (socket.writable) socket.end(out.take(), () => socket.destroy());
    this.#conversation?.session.close();
    this.finished.resolve();
  }
}
