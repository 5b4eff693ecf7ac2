import { randomInt } from 'node:crypto';
import type { Socket } from 'node:net';
import { TLSSocket } from 'node:tls';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { setSetting } from '../../engine/commands/settings.ts';
import type { Client } from '../../engine/session/client.ts';
import { Session } from '../../engine/session/session.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { admit, type ClientPolicy, storedSettings } from '../pgwire/admission.ts';
import type { Login } from './logins.ts';

const MAX_NOTICES = 100;

/** One request's session. It counts as a connection, and can be listed, cancelled and ended like any other. */
export class Visit implements Client {
  readonly session: Session;
  readonly notices: string[] = [];
  readonly secret = randomInt(2 ** 31);
  readonly isBusy = true;
  readonly peer: Client['peer'];
  readonly local: Client['local'];
  readonly tls: Client['tls'];

  constructor(
    node: Node,
    policy: ClientPolicy,
    { role, database: name }: Login,
    private readonly socket: Socket,
  ) {
    this.peer = { address: socket.remoteAddress, port: socket.remotePort };
    this.local = { address: socket.localAddress, port: socket.localPort };
    if (socket instanceof TLSSocket)
      this.tls = { version: socket.getProtocol() ?? '', cipher: socket.getCipher()?.name };
    const database = admit(node, policy, role, name);
    const settings = storedSettings(policy, role, database, socket.localPort);
    this.session = new Session(
      node,
      database.oid,
      role.oid,
      settings.withTrusted('application_name', 'skerry console'),
      ({ severity, message, detail }) => {
        if (this.notices.length < MAX_NOTICES)
          this.notices.push(`${severity}: ${message}${detail ? `\n${detail}` : ''}`);
      },
    );
    this.session.client = this;
  }

  get copy(): never {
    throw unsupported('COPY to or from the console');
  }

  notify(): void {}

  end(reason: SqlError): void {
    this.session.control.stop(reason);
  }

  /** Stops if the browser goes away. Afterwards the session is closed, and what it has not committed is undone. */
  async run<T>(work: Task<T>): Promise<T> {
    const { session, socket } = this;
    const leave = () => this.end(new SqlError(SqlState.connectionFailure, 'the client has gone'));
    function* inDefaultRole(): Task<T> {
      if (session.settings.text('role') !== 'none') {
        setSetting(session, 'role', session.settings.text('role'), false);
        yield* session.commit();
        session.initialSettings = session.settings;
      }
      return yield* work;
    }
    if (socket.destroyed) leave();
    socket.on('close', leave);
    try {
      return await runTask(inDefaultRole(), session.control);
    } finally {
      socket.off('close', leave);
      session.close();
    }
  }
}
