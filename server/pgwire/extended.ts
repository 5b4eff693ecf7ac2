// The extended query protocol: Parse, Bind, Describe, Execute and Close.
import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { unknown } from '../../catalog/types/pseudo.ts';

import type { SqlType } from '../../catalog/types/type.ts';
import { commandFor } from '../../engine/commands/command.ts';
import { beginStatement } from '../../engine/session/execute.ts';
import { PlanCache } from '../../engine/session/plan-cache.ts';
import type { Prepared } from '../../engine/session/prepared.ts';
import { resultColumns } from '../../engine/session/query-plan.ts';
import type { ResultColumn } from '../../engine/session/result.ts';
import type { Session } from '../../engine/session/session.ts';
import type { Task } from '../../storage/stream.ts';
import { LARGE_STATEMENT, parseLarge } from './large-statements.ts';
import { Portal } from './portal.ts';
import { type MessageReader, protocolViolation } from './reader.ts';
import type { Wire } from './wire.ts';

interface Described {
  readonly sql: string;
  readonly prepared: Prepared;
  readonly paramTypes: readonly SqlType[];
  readonly columns: readonly ResultColumn[] | undefined;
}

const ALL_TEXT: readonly number[] = [];

/** One format code stands for all. */
function expandFormats(formats: number[], count: number, what: string): readonly number[] {
  if (formats.length === 1 && formats[0] === 0) return ALL_TEXT;
  if (formats.length > 1 && formats.length !== count)
    throw protocolViolation(`bind message has ${formats.length} ${what} formats but needs ${count}`);
  if (formats.some((format) => format > 1))
    throw new SqlError(SqlState.invalidParameterValue, 'unsupported format code');
  return formats.length === 1 ? Array(count).fill(formats[0]) : formats;
}

const sameTypes = (a: readonly ResultColumn[] = [], b: readonly ResultColumn[] = []): boolean =>
  a.length === b.length && a.every(({ type }, i) => type.oid === b[i]?.type.oid);

export class ExtendedProtocol {
  /** The text that an error's position would refer to. */
  sql: string | undefined;
  readonly #statements = new Map<string, Described>();
  readonly #portals = new Map<string, Portal>();

  constructor(
    private readonly session: Session,
    private readonly wire: Wire,
  ) {}

  *parse(body: MessageReader): Task<void> {
    const { session } = this;
    const name = body.string();
    const sql = body.string();
    this.sql = sql;
    const declared = body.list(() => body.int32() >>> 0).map((type) => (type === unknown.oid ? 0 : type));
    if (name !== '' && this.#statements.has(name))
      throw new SqlError(SqlState.duplicatePreparedStatement, `prepared statement "${name}" already exists`);
    this.#statements.delete(name);
    const large = sql.length > LARGE_STATEMENT ? yield* parseLarge(sql, session.control) : undefined;
    let prepared = session.node.service(PlanCache).prepare(sql, declared, large);
    session.checkNotFailed(prepared);
    let types: readonly (number | undefined)[] = declared;
    let columns: readonly ResultColumn[] | undefined;
    if (prepared.isQuery) {
      const statement = yield* beginStatement(session);
      statement.close();
      const { bound, paramTypes } = prepared.bind(statement);
      [types, columns] = [paramTypes, resultColumns(statement.catalog, bound)];
    } else if (prepared.ast) columns = commandFor(prepared.ast).columns;
    const paramTypes = Array.from(types, (type, i) => {
      if (!type)
        throw new SqlError(SqlState.indeterminateDatatype, `could not determine data type of parameter $${i + 1}`);
      return session.catalog.type(type);
    });
    // The client now relies on these types, so they must not be inferred afresh when a table changes.
    if (name !== '')
      prepared = session.node.service(PlanCache).prepare(
        sql,
        paramTypes.map(({ oid }) => oid),
        large,
      );
    this.#statements.set(name, { sql, prepared, paramTypes, columns });
    this.wire.out.begin('1').end();
  }

  bind(body: MessageReader): void {
    const { session } = this;
    const name = body.string();
    const { sql, prepared, paramTypes, columns } = this.#statement(body.string());
    this.sql = undefined;
    const paramFormats = body.list(() => body.uint16());
    const count = body.uint16();
    if (count !== paramTypes.length) {
      throw protocolViolation(
        `bind message supplies ${count} parameters, but the prepared statement requires ${paramTypes.length}`,
      );
    }
    session.checkNotFailed(prepared);
    const formats = expandFormats(paramFormats, count, 'parameter');
    const params = paramTypes.map((type, i) => {
      const length = body.int32();
      if (length === -1) return null;
      if (formats[i] !== 1 || type.category === 'S') return type.parse(body.text(length), session);
      if (!type.binary) throw unsupported(`binary input of type ${type.displayName}`);
      return type.binary.read(body.bytes(length), session);
    });
    const resultFormats = expandFormats(
      body.list(() => body.uint16()),
      columns?.length ?? 0,
      'result',
    );
    if (name !== '' && this.#portals.has(name))
      throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already exists`);
    this.#portals.get(name)?.close();
    this.#portals.set(name, new Portal(prepared, sql, params, resultFormats, columns));
    this.wire.out.begin('2').end();
  }

  describe(body: MessageReader): void {
    const { out } = this.wire;
    const target = body.byte() === 0x53 ? this.#statement(body.string()) : this.#portal(body.string());
    if ('paramTypes' in target) {
      out.begin('t').int16(target.paramTypes.length);
      for (const { oid } of target.paramTypes) out.int32(oid);
      out.end();
    }
    if (target.columns) out.rowDescription(target.columns, 'formats' in target ? target.formats : []);
    else out.begin('n').end();
  }

  *execute(body: MessageReader): Task<void> {
    const { session, wire } = this;
    const portal = this.#portal(body.string());
    const limit = body.int32();
    this.sql = session.query = portal.sql;
    session.checkNotFailed(portal.executable);
    if (!sameTypes((yield* portal.start(session)).columns, portal.columns)) {
      // Drivers prepare again when they see this routine's name.
      throw new SqlError(SqlState.featureNotSupported, 'cached plan must not change result type', {
        routine: 'RevalidateCachedQuery',
      });
    }
    const tag = yield* portal.send(session, wire, limit);
    if (tag) wire.out.begin('C').string(tag).end();
    else wire.out.begin(tag === undefined ? 's' : 'I').end();
  }

  close(body: MessageReader): void {
    const [isStatement, name] = [body.byte() === 0x53, body.string()];
    if (!isStatement) this.#portals.get(name)?.close();
    (isStatement ? this.#statements : this.#portals).delete(name);
    this.wire.out.begin('3').end();
  }

  closePortals(): void {
    if (this.#portals.size === 0) return;
    for (const portal of this.#portals.values()) portal.close();
    this.#portals.clear();
  }

  #statement(name: string): Described {
    const statement = this.#statements.get(name);
    if (!statement) throw new SqlError(SqlState.invalidSqlStatementName, `prepared statement "${name}" does not exist`);
    return statement;
  }

  #portal(name: string): Portal {
    const portal = this.#portals.get(name);
    if (!portal) throw new SqlError(SqlState.invalidCursorName, `portal "${name}" does not exist`);
    return portal;
  }
}
