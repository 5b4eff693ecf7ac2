// Who is using the console. A login is a token that the page sends in a header, so no other site can ride on it.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Role } from '../../catalog/schema/access.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { snapshotOrCached } from '../../engine/sources/cut-off.ts';
import { runTask } from '../../storage/stream.ts';
import { matchesVerifier } from '../auth/password.ts';
import { admit, type ClientPolicy } from '../pgwire/admission.ts';

export interface Login {
  readonly role: Role;
  readonly database: string;
}

const LIFETIME_MS = 12 * 3600 * 1000;
const MAX_LOGINS = 10_000;

const tokenOf = ({ headers }: IncomingMessage): string => headers.authorization?.replace(/^Bearer /, '') ?? '';

export class Logins {
  readonly #byToken = new LRUCache<string, Login>({ max: MAX_LOGINS, ttl: LIFETIME_MS });

  constructor(
    private readonly node: Node,
    private readonly policy: ClientPolicy,
  ) {}

  /** Gives the token. */
  async open(user: string, password: string, database: string): Promise<string> {
    await this.#catchUp();
    const role = this.node.snapshots.catalog.named('role', 0, user) as Role | undefined;
    if (!(await matchesVerifier(user, password, this.#verifierOf(role))) || !role)
      throw new SqlError(SqlState.invalidPassword, `password authentication failed for user "${user}"`);
    admit(this.node, this.policy, role, database);
    const token = randomBytes(32).toString('base64url');
    this.#byToken.set(token, { role, database });
    return token;
  }

  close(request: IncomingMessage): void {
    this.#byToken.delete(tokenOf(request));
  }

  /** With the role as it is now. A login ends when its password changes or expires, or its role may not log in. */
  async check(request: IncomingMessage, catchUp: () => Promise<unknown> = () => this.#catchUp()): Promise<Login> {
    const login = this.#byToken.get(tokenOf(request));
    if (login) {
      await catchUp();
      const role = this.node.snapshots.catalog.find(login.role.oid);
      if (role?.kind === 'role' && !role.noLogin && this.#verifierOf(role) === login.role.password)
        return { ...login, role };
      this.close(request);
    }
    throw new SqlError(SqlState.invalidAuthorizationSpecification, 'please log in');
  }

  async #catchUp(): Promise<void> {
    (await runTask(snapshotOrCached(this.node, () => this.node.snapshots.take()))).release();
  }

  #verifierOf(role: Role | undefined): string | undefined {
    const now = (this.node.host.clock.wallMs() - Date.UTC(2000, 0, 1)) * 1000;
    return (role?.validUntil ?? Infinity) < now ? undefined : role?.password;
  }
}
