// From a new socket to a session: negotiation, authentication and the first settings.

import { lowerAscii } from '../../catalog/ascii.ts';
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Database, Role } from '../../catalog/schema/objects.ts';
import { parseBoolean, type Settings } from '../../catalog/settings.ts';
import { MECHANISM } from '../../engine/access/passwords.ts';
import type { Node } from '../../engine/cluster/node.ts';
import { withSetting } from '../../engine/commands/settings.ts';
import { snapshotOrCached } from '../../engine/sources/cut-off.ts';
import type { Task } from '../../storage/stream.ts';
import { startScram } from '../auth/scram.ts';
import { admit, type ClientPolicy, storedSettings } from './admission.ts';
import { type MessageReader, protocolViolation } from './reader.ts';
import type { Wire } from './wire.ts';

const [CANCEL_REQUEST, SSL_REQUEST, GSS_REQUEST] = [80877102, 80877103, 80877104];
const [AUTH_OK, AUTH_SASL, AUTH_CONTINUE, AUTH_FINAL] = [0, 10, 11, 12];

export type Opening =
  | { readonly kind: 'cancel'; readonly id: number; readonly secret: number }
  | { readonly kind: 'login'; readonly role: Role; readonly database: Database; readonly settings: Settings };

export function* open(wire: Wire, node: Node, policy: ClientPolicy): Task<Opening> {
  for (let requests = 0; requests <= 2; requests++) {
    const { body } = yield* wire.receive(false);
    const version = body.int32();
    if (version === CANCEL_REQUEST) return { kind: 'cancel', id: body.int32(), secret: body.int32() };
    if (version !== SSL_REQUEST && version !== GSS_REQUEST)
      return yield* logIn(wire, node, policy, readParameters(wire, version, body));
    if (version === SSL_REQUEST && policy.tls && !wire.tls) wire.encrypt(policy.tls.context);
    else wire.socket.write('N');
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

function* saslResponse(wire: Wire): Task<MessageReader> {
  const { type, body } = yield* wire.receive();
  if (type !== 'p') throw protocolViolation(`expected a SASL response, got message type ${type.charCodeAt(0)}`);
  return body;
}

function* authenticate(wire: Wire, node: Node, user: string, endPoint: Buffer | undefined): Task<Role> {
  const snapshot = yield* snapshotOrCached(node, () => node.snapshots.take());
  snapshot.release();
  const role = snapshot.catalog.named('role', 0, user) as Role | undefined;
  const expired = (role?.validUntil ?? Infinity) < (node.host.clock.wallMs() - Date.UTC(2000, 0, 1)) * 1000;
  const offered = endPoint ? [`${MECHANISM}-PLUS`, MECHANISM] : [MECHANISM];
  wire.out.begin('R').int32(AUTH_SASL).string(offered.join('\0')).byte(0).end();
  const first = yield* saslResponse(wire);
  const mechanism = first.string();
  if (!offered.includes(mechanism)) throw protocolViolation('client selected an invalid SASL authentication mechanism');
  const binding = { endPoint, chosen: mechanism !== MECHANISM };
  const scram = startScram(user, expired ? undefined : role?.password, first.bytes(first.int32()).toString(), binding);
  wire.out.begin('R').int32(AUTH_CONTINUE).text(scram.serverFirst).end();
  const final = scram.finish((yield* saslResponse(wire)).bytes().toString());
  if (!role || final === undefined)
    throw new SqlError(SqlState.invalidPassword, `password authentication failed for user "${user}"`);
  wire.out.begin('R').int32(AUTH_FINAL).text(final).end();
  wire.out.begin('R').int32(AUTH_OK).end();
  return role;
}

/** The settings in an `options` parameter such as `-c a=1 --b=2`, where a backslash escapes a space. */
function settingsInOptions(options: string): [string, string][] {
  return [...options.matchAll(/(?:-c[ \t-\r]*|--)([^= \t-\r]+)=((?:\\.|[^ \t-\r])*)/gs)].map(
    ([, name = '', value = '']) => [name.replaceAll('-', '_'), value.replace(/\\(.)/gs, '$1')],
  );
}

function* logIn(wire: Wire, node: Node, policy: ClientPolicy, parameters: Map<string, string>): Task<Opening> {
  const { user, database: name = user, options = '', replication = 'off', ...named } = Object.fromEntries(parameters);
  if (!user)
    throw new SqlError(
      SqlState.invalidAuthorizationSpecification,
      'no PostgreSQL user name specified in startup packet',
    );
  if (policy.tlsRequired && !wire.tls)
    throw new SqlError(SqlState.invalidAuthorizationSpecification, 'this server accepts only connections that use TLS');
  if (parseBoolean(replication) !== false) throw unsupported('the replication protocol');
  const role = yield* authenticate(wire, node, user, wire.tls && policy.tls?.endPoint);
  const database = admit(node, policy, role, name || user);
  const actor = { catalog: node.snapshots.catalog, database: database.oid, user: role.oid };
  let settings = storedSettings(policy, role, database, wire.socket.localPort);
  for (const [key, value] of [...settingsInOptions(options), ...Object.entries(named)])
    settings = key === 'role' ? settings.withTrusted(key, value) : withSetting(actor, settings, lowerAscii(key), value);
  return { kind: 'login', role, database, settings };
}
