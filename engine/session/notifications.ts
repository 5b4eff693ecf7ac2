// LISTEN and NOTIFY. Both take effect at commit, and a notification then goes to every node.
import { invalidParameter } from '../../catalog/errors.ts';
import { nullableFn, setFn } from '../../catalog/functions/function.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { defineCommand } from '../commands/command.ts';
import type { Notification } from './client.ts';
import { defineDiscard } from './discard.ts';
import type { Session } from './session.ts';
import type { Statement } from './statement.ts';

const MAX_PAYLOAD_BYTES = 8000;

/** A node's listening sessions, by database and channel. */
class Listeners {
  readonly #byChannel = new Map<string, Set<Session>>();
  readonly #bySession = new WeakMap<Session, Set<string>>();

  channelsOf(session: Session): string[] {
    return [...(this.#bySession.get(session) ?? [])];
  }

  add(session: Session, channel: string): void {
    const key = `${session.database} ${channel}`;
    if (!this.#bySession.has(session)) session.whenClosed(() => this.remove(session));
    this.#bySession.set(session, (this.#bySession.get(session) ?? new Set<string>()).add(channel));
    this.#byChannel.set(key, (this.#byChannel.get(key) ?? new Set<Session>()).add(session));
  }

  /** Without `only`, from every channel. */
  remove(session: Session, only?: string): void {
    for (const channel of only === undefined ? this.channelsOf(session) : [only]) {
      const key = `${session.database} ${channel}`;
      this.#bySession.get(session)?.delete(channel);
      this.#byChannel.get(key)?.delete(session);
      if (this.#byChannel.get(key)?.size === 0) this.#byChannel.delete(key);
    }
  }

  deliver(database: Oid, notification: Notification): void {
    for (const session of this.#byChannel.get(`${database} ${notification.channel}`) ?? [])
      session.client?.notify(notification);
  }
}

const deliver = defineProcedure('session.notify', (node, [database, notifications]: [Oid, Notification[]]) => {
  for (const notification of notifications) node.service(Listeners).deliver(database, notification);
});

/** The notifications of the transaction that has just committed. Equal ones count once. */
const outgoing = new Map<string, Notification>();

/** Calls to one node arrive in order. A node that cannot be reached misses them. */
function broadcast({ node, database }: Session): void {
  const notifications = [...outgoing.values()];
  outgoing.clear();
  for (const name of node.map.nodeNames())
    Promise.resolve(node.call(name, deliver, [database, notifications])).catch(() => {});
}

function notify(session: Session, channel: string, payload: string): void {
  if (channel === '') throw invalidParameter('channel name cannot be empty');
  if (Buffer.byteLength(channel) > 63) throw invalidParameter('channel name too long');
  if (Buffer.byteLength(payload) >= MAX_PAYLOAD_BYTES) throw invalidParameter('payload string too long');
  session.afterCommit(() => {
    outgoing.set(`${channel}\0${payload}`, { sender: session.id, channel, payload });
    return broadcast;
  });
}

const listenersOf = ({ node }: Session) => node.service(Listeners);

defineCommand('ListenStmt', {
  onSession(session, { conditionname = '' }) {
    session.afterCommit(() => void listenersOf(session).add(session, conditionname));
    return { tag: 'LISTEN' };
  },
});

defineCommand('UnlistenStmt', {
  onSession(session, { conditionname }) {
    session.afterCommit(() => void listenersOf(session).remove(session, conditionname));
    return { tag: 'UNLISTEN' };
  },
});

defineCommand('NotifyStmt', {
  onSession(session, { conditionname = '', payload = '' }) {
    notify(session, conditionname, payload);
    return { tag: 'NOTIFY' };
  },
});

defineDiscard('ALL', ({ session }) => listenersOf(session).remove(session));

const options = { volatility: 'volatile', needsSession: true } as const;

nullableFn(
  'pg_notify',
  [text, text],
  voidType,
  (channel, payload, env) => {
    notify((env as Statement).session, channel ?? '', payload ?? '');
    return '';
  },
  options,
);

setFn(
  'pg_listening_channels',
  [],
  text,
  (env) => {
    const { session } = env as Statement;
    return listenersOf(session).channelsOf(session);
  },
  options,
);
