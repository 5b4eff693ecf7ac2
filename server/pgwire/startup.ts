// From a new socket to a session: negotiation, authentication and the first settings.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Database, Role } from '../../catalog/schema/objects.ts';
import { Settings } from '../../catalog/settings.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { MECHANISM, startScram } from '../auth/scram.ts';
import { type MessageReader, protocolViolation } from './reader.ts';
import type { Wire } from './wire.ts';

const [CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST] = [80877102, 80877103, 80877104];
const [AUTH_OK, AUTH_SASL, AUTH_CONTINUE, AUTH_FINAL] = [0, 10, 11, 12];

export type Opening =
  | { readonly kind: 'cancel'; readonly id: number; readonly secret: number }
  | { readonly kind: 'login'; readonly role: Role; readonly database: Database; readonly settings: Settings };

export function* open(wire: Wire, node: Node): Task<Opening> {
  for (let refusals = 0; refusals <= 2; refusals++) {
    const { body } = yield* wire.receive(false);
    const version = body.int32();
    if (version === CANCEL_REQUEST) return { kind: 'cancel', id: body.int32(), secret: body.int32() };
    if (version !== SSL_REQUEST && version !== GSS_REQUEST)
      return yield* logIn(wire, node, readParameters(wire, version, body));
    wire.socket.write('N');
  }
  throw protocolViolation('too many requests for encryption');
}

function readParameters(wire: Wire, version: number, body: MessageReader): Map<string, string> {
  if (version >> 16 !== 3)
    throw new SqlError(
      SqlState.featureNotSupported,
      `unsupported frontend protocol ${version >> 16}.${version & 0xffff}`,
    );
  const parameters = new Map<string, string>();
  for (let name = body.string(); name !== ''; name = body.string()) parameters.set(name, body.string());
  const extensions = [...parameters.keys()].filter((name) => name.startsWith('_pq_.'));
  if ((version & 0xffff) > 0 || extensions.length > 0) {
    wire.out
      .begin('v')
      .int32(3 << 16)
      .int32(extensions.length);
    for (const name of extensions) if (parameters.delete(name)) wire.out.string(name);
    wire.out.end();
  }
  return parameters;
}

function* authenticate(wire: Wire, catalog: Catalog, user: string): Task<Role> {
  const role = catalog.named('role', 0, user) as Role | undefined;
  function* answer(): Task<MessageReader> {
    const { type, body } = yield* wire.receive();
    if (type !== 'p') throw protocolViolation(`expected a SASL response, got message type ${type.charCodeAt(0)}`);
    return body;
  }
  wire.out.begin('R').int32(AUTH_SASL).string(MECHANISM).byte(0).end();
  const first = yield* answer();
  if (first.string() !== MECHANISM) throw protocolViolation('client selected an invalid SASL authentication mechanism');
  const scram = startScram(user, role?.password, first.bytes(first.int32()).toString());
  wire.out.begin('R').int32(AUTH_CONTINUE).text(scram.serverFirst).end();
  const final = scram.finish((yield* answer()).bytes().toString());
  if (!role || final === undefined)
    throw new SqlError(SqlState.invalidPassword, `password authentication failed for user "${user}"`);
  wire.out.begin('R').int32(AUTH_FINAL).text(final).end();
  wire.out.begin('R').int32(AUTH_OK).end();
  return role;
}

/** The settings in an `options` parameter such as `-c a=1 --b=2`, where a backslash escapes a space. */
function settingsInOptions(options: string): [string, string][] {
  return [...options.matchAll(/(?:-c\s*|--)([^=\s]+)=((?:\\.|\S)*)/g)].map(([, name = '', value = '']) => [
    name.replaceAll('-', '_'),
    value.replace(/\\(.)/g, '$1'),
  ]);
}

function* logIn(wire: Wire, node: Node, parameters: Map<string, string>): Task<Opening> {
  const { user, database: name = user, options = '', ...named } = Object.fromEntries(parameters);
  if (!user)
    throw new SqlError(
      SqlState.invalidAuthorizationSpecification,
      'no PostgreSQL user name specified in startup packet',
    );
  const snapshot = yield* wait(node.snapshots.take());
  snapshot.release();
  const role = yield* authenticate(wire, snapshot.catalog, user);
  const database = node.snapshots.catalog.named('database', 0, name || user) as Database | undefined;
  if (!database) throw new SqlError(SqlState.invalidCatalogName, `database "${name}" does not exist`);
  let settings = new Settings({
    ...database.settings,
    session_authorization: user,
    is_superuser: role.superuser ? 'on' : 'off',
  });
  for (const [key, value] of [...settingsInOptions(options), ...Object.entries(named)])
    settings = settings.with(key.toLowerCase(), value);
  return { kind: 'login', role, database, settings };
}
