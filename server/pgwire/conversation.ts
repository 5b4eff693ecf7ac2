import { SqlError, SqlState } from '../../catalog/errors.ts';
import { type Settings, settingDefinitions } from '../../catalog/settings.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import { PlanCache } from '../../engine/session/plan-cache.ts';
import type { Session } from '../../engine/session/session.ts';
import type { Task } from '../../storage/stream.ts';
import { WireCopy } from './copy.ts';
import { ExtendedProtocol } from './extended.ts';
import { Portal } from './portal.ts';
import { protocolViolation } from './reader.ts';
import type { Message, Wire } from './wire.ts';

const STATUS = { implicit: 0x49, explicit: 0x54, failed: 0x45 } as const;
/** Errors that end the connection, and not just the statement. */
const FATAL: readonly string[] = [SqlState.adminShutdown, SqlState.connectionFailure];

/** The exchange with one client after it has logged in. */
export class Conversation {
  readonly #extended: ExtendedProtocol;
  /** After an error in the extended protocol, messages are dropped until the next Sync. */
  #skipping = false;
  #reported: Settings | undefined;

  constructor(
    readonly session: Session,
    private readonly wire: Wire,
  ) {
    this.#extended = new ExtendedProtocol(session, wire);
    session.client = new WireCopy(wire);
    session.onTransactionEnd = () => this.#extended.closePortals();
  }

  /** Handles every message that has arrived. What it throws ends the connection. */
  *drain(): Task<void> {
    const { session, wire } = this;
    for (let message = wire.poll(); message; message = wire.poll()) {
      const { type } = message;
      if (type === 'X') throw new SqlError(SqlState.connectionFailure, 'the client said goodbye');
      if (!'QPBDECHSdcf'.includes(type)) throw protocolViolation(`invalid frontend message type ${type.charCodeAt(0)}`);
      if (this.#skipping && type !== 'S') continue;
      const runs = type === 'Q' || type === 'E';
      if (type === 'Q' || type === 'B' || type === 'P') session.startClock();
      const limit = runs ? session.settings.number('statement_timeout') : 0;
      const cancelTimeout = limit > 0 ? session.node.host.clock.after(limit, () => this.#timeOut()) : undefined;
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
        cancelTimeout?.();
      }
      if (type === 'Q' || type === 'S') this.ready();
      const pause = wire.relieve() ?? (runs || type === 'P' ? session.control.pace() : undefined);
      if (pause) yield pause;
    }
  }

  ready(): void {
    const { out } = this.wire;
    const { settings, block } = this.session;
    this.#skipping = false;
    if (settings !== this.#reported) {
      for (const [key, { name, reported }] of settingDefinitions()) {
        if (reported && settings.text(key) !== this.#reported?.text(key))
          out.begin('S').string(name).string(settings.text(key)).end();
      }
      this.#reported = settings;
    }
    out.begin('Z').byte(STATUS[block]).end();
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
      case 'C':
        return void extended.close(body);
      default:
        return type === 'S' && this.session.block === 'implicit' ? this.session.commit() : undefined;
    }
  }

  *#simpleQuery(sql: string): Task<void> {
    const { session, wire } = this;
    this.#extended.sql = sql;
    const statements = session.node.service(PlanCache).statementsOf(sql);
    if (statements.length === 0) wire.out.begin('I').end();
    for (const executable of statements) {
      const portal = new Portal(executable, sql);
      session.inBatch = statements.length > 1;
      try {
        const { columns } = yield* portal.start(session);
        if (columns) wire.out.rowDescription(columns, portal.formats);
        const tag = yield* portal.send(session, wire, 0);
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

  #timeOut(): void {
    this.session.control.stop(new SqlError(SqlState.queryCanceled, 'canceling statement due to statement timeout'));
  }
}
