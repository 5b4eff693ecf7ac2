import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { type Notice, SqlError, SqlState } from '../../catalog/errors.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { setSetting } from '../../engine/commands/settings.ts';
import type { CopyClient } from '../../engine/copy/channel.ts';
import { Control } from '../../engine/executor/control.ts';
import { sendSignal } from '../../engine/session/activity.ts';
import type { Client, Notification } from '../../engine/session/client.ts';
import { Session } from '../../engine/session/session.ts';
import { type Cancel, deferred } from '../../storage/host.ts';
import { runTask, type Task, wait } from '../../storage/stream.ts';
import type { ClientPolicy } from './admission.ts';
import { Conversation } from './conversation.ts';
import { WireCopy } from './copy.ts';
import { open } from './startup.ts';
import { Wire } from './wire.ts';

/** A client that lets this much pile up is cut off, so that it cannot take the node's memory. */
const MAX_UNSENT_BYTES = 64 * 2 ** 20;
const MAX_MESSAGE_BYTES = 256 * 2 ** 20;

/** One client's socket, from its first byte until its session is gone. */
export class Connection implements Client {
  readonly finished = deferred();
  readonly #wire: Wire;
  readonly secret = randomInt(2 ** 31);
  #control: Control;
  #conversation: Conversation | undefined;
  #busy = false;
  #ending: SqlError | undefined;
  #cancelIdleTimeout: Cancel | undefined;

  constructor(
    accepted: Socket,
    private readonly node: Node,
    private readonly policy: ClientPolicy,
  ) {
    this.#wire = new Wire(accepted);
    const { socket } = this.#wire;
    this.#control = new Control(node.host.clock);
    socket.on('error', () => socket.destroy());
    socket.on('close', () => this.end(new SqlError(SqlState.connectionFailure, 'the client has gone')));
    this.#run(this.#logIn());
  }

  get isBusy(): boolean {
    return this.#busy;
  }

  get copy(): CopyClient {
    return new WireCopy(this.#wire);
  }

  get peer() {
    return { address: this.#wire.socket.remoteAddress, port: this.#wire.socket.remotePort };
  }

  get local() {
    return { address: this.#wire.socket.localAddress, port: this.#wire.socket.localPort };
  }

  get tls() {
    return this.#wire.tls;
  }

  notify(notification: Notification): void {
    const wire = this.#wire;
    if (!this.#conversation || this.#ending) return;
    if (this.#conversation.hold(notification) + wire.socket.writableLength + wire.out.length > MAX_UNSENT_BYTES)
      this.end(new SqlError(SqlState.programLimitExceeded, 'too many notifications are waiting for this client'));
    else if (!this.#busy) {
      this.#conversation.sendNotifications();
      wire.flushSoon();
    }
  }

  end(reason: SqlError): void {
    if (this.#ending) return;
    this.#ending = reason;
    if (this.#busy) this.#control.stop(reason);
    else this.#close(reason);
  }

  /** At once, so that a long statement can say how far it is. */
  #tell({ severity, code, message, ...fields }: Notice): void {
    const wire = this.#wire;
    if (wire.socket.writableLength + wire.out.length > MAX_UNSENT_BYTES)
      this.end(new SqlError(SqlState.programLimitExceeded, 'too many notices are waiting for this client'));
    else wire.out.report(severity, code, message, fields);
    wire.flushSoon();
  }

  *#logIn(): Task<void> {
    const { node } = this;
    const { out } = this.#wire;
    const cancelTimeout = node.host.clock.after(this.policy.loginSeconds * 1000, () =>
      this.end(new SqlError(SqlState.queryCanceled, 'canceling authentication due to timeout')),
    );
    this.finished.promise.then(cancelTimeout);
    const opening = yield* open(this.#wire, node, this.policy);
    cancelTimeout();
    if (opening.kind === 'cancel') {
      yield* wait(sendSignal(node, { id: opening.id, secret: opening.secret }));
      throw new SqlError(SqlState.connectionFailure, 'a cancel request gets no answer');
    }
    const session = new Session(node, opening.database.oid, opening.role.oid, opening.settings, (notice) =>
      this.#tell(notice),
    );
    this.#control = session.control;
    this.#conversation = new Conversation(session, this.#wire);
    session.client = this;
    if (opening.settings.text('role') !== 'none') {
      setSetting(session, 'role', opening.settings.text('role'), false);
      yield* session.commit();
      session.initialSettings = session.settings;
    }
    this.#wire.maxMessageBytes = MAX_MESSAGE_BYTES;
    this.#wire.onReadable = () => this.#serve();
    out.begin('K').int32(session.id).int32(this.secret).end();
    this.#conversation.ready();
  }

  #startIdleTimeout(): void {
    const session = this.#conversation?.session;
    if (!session) return;
    const { changed } = session.settings;
    const between = session.block === 'implicit';
    const limit = between ? changed.idle_session_timeout : changed.idle_in_transaction_session_timeout;
    if (!limit || limit === '0') return;
    const [code, what] = between
      ? [SqlState.idleSessionTimeout, 'idle-session']
      : [SqlState.idleInTransactionSessionTimeout, 'idle-in-transaction'];
    this.#cancelIdleTimeout = this.node.host.clock.after(Number(limit), () =>
      this.end(new SqlError(code, `terminating connection due to ${what} timeout`)),
    );
  }

  #serve(): void {
    if (this.#busy || this.#ending || !this.#conversation) return;
    this.#cancelIdleTimeout?.();
    this.#control.reset();
    this.#run(this.#conversation.drain());
  }

  #run(task: Task<void>): void {
    const idle = () => {
      this.#busy = false;
      // An idle client must not keep its last statement's plan and parameters alive.
      this.#control.running = undefined;
      if (this.#ending) this.#close(this.#ending);
      else {
        this.#wire.flushSoon();
        this.#startIdleTimeout();
      }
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
    this.#cancelIdleTimeout?.();
    // A client that is not reading would never let the socket end.
    if (socket.writableLength > 0) socket.destroy();
    else if (socket.writable) {
      this.#wire.flush();
      socket.end(() => socket.destroy());
    }
    this.#conversation?.session.close();
    this.finished.resolve();
  }
}
