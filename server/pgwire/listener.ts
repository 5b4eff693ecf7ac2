import { once } from 'node:events';
import net from 'node:net';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { Sessions } from '../../engine/session/sessions.ts';
import { type ClientPolicy, tooManyClients } from './admission.ts';
import { Connection } from './connection.ts';

/** Sockets that a full node still takes, for cancel requests and to say that it is full. */
const MAX_LOGGING_IN = 1000;

/** The PostgreSQL port. It is bound first, so that a busy one is reported before any data is touched. */
export class ClientListener {
  readonly #connections = new Set<Connection>();
  #early: net.Socket[] = [];
  #node: Node | undefined;
  readonly #server = net.createServer({ noDelay: true, keepAlive: true, pauseOnConnect: true }, (socket) =>
    this.#accept(socket),
  );

  constructor(private readonly policy: ClientPolicy) {}

  /** Gives the port, which is chosen by the system if `port` is 0. */
  async listen(host: string, port: number): Promise<number> {
    await once(this.#server.listen({ host, port, backlog: 4096 }), 'listening');
    return (this.#server.address() as net.AddressInfo).port;
  }

  async serve(node: Node): Promise<void> {
    await node.service(Sessions).reserveIds();
    this.#node = node;
    for (const socket of this.#early.splice(0)) if (!socket.destroyed) this.#accept(socket);
  }

  /** Lets commits that are under way finish, and rolls back the rest. */
  async close(): Promise<void> {
    this.#server.close();
    const reason = new SqlError(SqlState.adminShutdown, 'terminating connection due to administrator command');
    for (const connection of this.#connections) connection.end(reason);
    await Promise.all([...this.#connections].map(({ finished }) => finished.promise));
  }

  #accept(socket: net.Socket): void {
    if (!this.#node) return void this.#early.push(socket.on('error', () => socket.destroy()));
    const connection = new Connection(socket, this.#node, this.policy);
    if (this.#connections.size >= this.policy.maxConnections + MAX_LOGGING_IN)
      return void connection.end(tooManyClients());
    this.#connections.add(connection);
    connection.finished.promise.then(() => this.#connections.delete(connection));
  }
}
