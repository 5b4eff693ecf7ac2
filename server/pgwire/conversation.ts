import { findEncoding } from '../../catalog/encodings.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { type Settings, settingDefinitions } from '../../catalog/settings.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import type { Notification } from '../../engine/session/client.ts';
import { PlanCache } from '../../engine/session/plan-cache.ts';
import { Prepared } from '../../engine/session/prepared.ts';
import type { Session } from '../../engine/session/session.ts';
import { inStandardStrings } from '../../engine/sql/legacy-strings.ts';
import type { Task } from '../../storage/stream.ts';
import { ExtendedProtocol } from './extended.ts';
import { callFunction } from './function-call.ts';
import { LARGE_STATEMENT, parseLarge } from './large-statements.ts';
import { Portal } from './portal.ts';
import { protocolViolation } from './reader.ts';
import type { Message, Wire } from './wire.ts';

/** About what a held notification takes beyond its text. */
const NOTIFICATION_BYTES = 64;
const STATUS = { implicit: 0x49, explicit: 0x54, failed: 0x45 } as const;
/** Errors that end the connection, and not just the statement. */
const FATAL: readonly string[] = [SqlState.adminShutdown, SqlState.connectionFailure];

const KNOWN_TYPES = Array.from({ length: 256 }, (_, code) => 'QPBDECHSdcfF'.includes(String.fromCharCode(code)));
const isKnown = (type: string) => KNOWN_TYPES[type.charCodeAt(0)];

/** The exchange with one client after it has logged in. */
export class Conversation {
  readonly #extended: ExtendedProtocol;
  /** After an error in the extended protocol, messages are dropped until the next Sync. */
  #skipping = false;
  #reported: Settings | undefined;
  /** Those that came during a transaction. */
  #notifications: Notification[] | undefined;
  #heldBytes = 0;

  constructor(
    readonly session: Session,
    private readonly wire: Wire,
  ) {
    this.#extended = new ExtendedProtocol(session, wire);
    session.onTransactionEnd = () => this.#extended.closePortals();
  }

  /** Handles every message that has arrived. What it throws ends the connection. */
  *drain(): Task<void> {
    const { session, wire } = this;
    for (let message = wire.poll(); message; message = wire.poll()) {
      const { type } = message;
      if (type === 'X') throw new SqlError(SqlState.connectionFailure, 'the client said goodbye');
      if (!isKnown(type)) throw protocolViolation(`invalid frontend message type ${type.charCodeAt(0)}`);
      if (this.#skipping && type !== 'S') continue;
      const runs = type === 'Q' || type === 'E';
      if (type === 'Q' || type === 'B' || type === 'P') session.startClock();
      if (runs) this.session.startTimeout();
      session.endsAfterStatement = type === 'E' && wire.isAtSync;
      try {
        const task = this.#handle(message);
        if (task) yield* task;
      } catch (thrown) {
        const error = asSqlError(session.node.host, thrown);
        if (FATAL.includes(error.code)) throw error;
        wire.out.report('ERROR', error.code, error.message, error.fields, this.#extended.sql);
        session.fail();
        this.#skipping = true;
      } finally {
        this.session.stopTimeout();
      }
      if (type === 'Q' || type === 'S' || type === 'F') this.ready();
      const pause = wire.relieve() ?? (runs || type === 'P' ? session.control.pace() : undefined);
      if (pause) yield pause;
    }
  }

  ready(): void {
    const { out } = this.wire;
    const { settings, block } = this.session;
    this.#skipping = false;
    if (settings !== this.#reported) {
      const encoding = findEncoding(settings.text('client_encoding'));
      this.wire.encoding = encoding?.encode && encoding;
      for (const [key, { name, reported }] of settingDefinitions()) {
        if (reported && settings.text(key) !== this.#reported?.text(key))
          out.begin('S').string(name).string(settings.text(key)).end();
      }
      this.#reported = settings;
    }
    if (this.#notifications) this.sendNotifications();
    out.begin('Z').byte(STATUS[block]).end();
  }

  /** Gives how many bytes of notifications are being held. */
  hold(notification: Notification): number {
    this.#notifications ??= [];
    this.#notifications.push(notification);
    this.#heldBytes += notification.channel.length + notification.payload.length + NOTIFICATION_BYTES;
    return this.#heldBytes;
  }

  sendNotifications(): void {
    if (this.session.block !== 'implicit') return;
    for (const { sender, channel, payload } of this.#notifications ?? [])
      this.wire.out.begin('A').int32(sender).lossyString(channel).lossyString(payload).end();
    this.#notifications = undefined;
    this.#heldBytes = 0;
  }

  /** Gives a task only for the messages that may wait. */
  #handle({ type, body }: Message): Task<void> | undefined {
    const extended = this.#extended;
    switch (type) {
      case 'Q':
        extended.sql = undefined;
        return this.#simpleQuery(body.string());
      case 'P':
        return extended.parse(body);
      case 'B':
        return void extended.bind(body);
      case 'D':
        return void extended.describe(body);
      case 'E':
        return extended.execute(body);
      case 'F':
        this.session.startClock();
        return callFunction(this.session, body, this.wire.out);
      case 'C':
        return void extended.close(body);
      default:
        return type === 'S' && this.session.block === 'implicit' ? this.session.commit() : undefined;
    }
  }

  *#simpleQuery(written: string): Task<void> {
    const { session, wire } = this;
    const sql = inStandardStrings(written, session.settings);
    this.#extended.sql = session.query = sql;
    const statements =
      sql.length > LARGE_STATEMENT
        ? (yield* parseLarge(sql, session.control)).map((ast) => new Prepared(ast))
        : session.node.service(PlanCache).statementsOf(sql);
    if (statements.length === 0) wire.out.begin('I').end();
    for (const executable of statements) {
      const portal = new Portal(executable, sql);
      if (statements.length > 1) {
        const pause = wire.relieve() ?? session.control.pace();
        if (pause) yield pause;
        this.session.startTimeout();
      }
      session.inBatch = statements.length > 1;
      session.endsAfterStatement = !session.inBatch;
      try {
        const { columns } = portal.started(yield* portal.start(session));
        if (columns) wire.out.rowDescription(columns, portal.formats);
        const tag = portal.tagIfNoRows ?? (yield* portal.send(session, wire, 0));
        // The commit comes before the last tag, so that a commit that fails is this statement's error.
        if (executable === statements.at(-1) && session.block === 'implicit') yield* session.commit();
        wire.out
          .begin('C')
          .string(tag ?? '')
          .end();
      } finally {
        session.inBatch = false;
        portal.close();
      }
    }
  }
}
