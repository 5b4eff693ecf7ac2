// The extended query protocol: Parse, Bind, Describe, Execute and Close.

import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import type { Row, SqlType, Value } from '../../catalog/types/type.ts';
import { commandFor } from '../../engine/commands/command.ts';
import { explainedQuery } from '../../engine/commands/explain.ts';
import { Counted, checkResultUnchanged, settledTypes } from '../../engine/session/named-statements.ts';
import { PlanCache } from '../../engine/session/plan-cache.ts';
import { resultColumns } from '../../engine/session/query-plan.ts';
import type { ResultColumn } from '../../engine/session/result.ts';
import type { Session } from '../../engine/session/session.ts';
import { beginEvenIfCutOff } from '../../engine/sources/cut-off.ts';
import { inStandardStrings } from '../../engine/sql/legacy-strings.ts';
import { wrapsQuery } from '../../engine/sql/statement.ts';
import type { Task } from '../../storage/stream.ts';
import { LARGE_STATEMENT, parseLarge } from './large-statements.ts';
import { Portal } from './portal.ts';
import { type MessageReader, protocolViolation } from './reader.ts';
import type { Wire } from './wire.ts';
import type { Formats } from './writer.ts';

const ALL_TEXT: Formats = [];

/** No codes means text, and one stands for all. */
function readFormats(body: MessageReader): Formats {
  const count = body.uint16();
  if (count === 0) return ALL_TEXT;
  const first = body.uint16();
  if (count === 1 && first === 0) return ALL_TEXT;
  const formats = [first];
  while (formats.length < count) formats.push(body.uint16());
  if (formats.some((format) => format > 1))
    throw new SqlError(SqlState.invalidParameterValue, 'unsupported format code');
  return formats;
}

function expandFormats(formats: Formats, count: number, what: string): Formats {
  if (formats.length > 1 && formats.length !== count)
    throw protocolViolation(`bind message has ${formats.length} ${what} formats but needs ${count}`);
  return formats.length === 1 ? Array(count).fill(formats[0]) : formats;
}

export function readArguments(session: Session, body: MessageReader, paramTypes: readonly SqlType[]): Row {
  const written = readFormats(body);
  const count = body.uint16();
  if (count !== paramTypes.length) {
    throw protocolViolation(
      `bind message supplies ${count} parameters, but the prepared statement requires ${paramTypes.length}`,
    );
  }
  const formats = expandFormats(written, count, 'parameter');
  const params: Value[] = [];
  for (const type of paramTypes) {
    const length = body.int32();
    const isBinary = formats.length > 0 && formats[params.length] === 1 && type.category !== 'S';
    if (length === -1) params.push(null);
    else if (!isBinary) params.push(type.parse(body.text(length), session));
    else if (type.binary) params.push(type.binary.read(body.bytes(length), session));
    else throw unsupported(`binary input of type ${type.displayName}`);
  }
  return params;
}

export class ExtendedProtocol {
  /** The text that an error's position would refer to. */
  sql: string | undefined;

  /** Apart from the named ones, since nearly every statement replaces it. */
  #unnamed: Portal | undefined;
  readonly #portals = new Map<string, Portal>();

  constructor(
    private readonly session: Session,
    private readonly wire: Wire,
  ) {}

  *parse(body: MessageReader): Task<void> {
    const { session } = this;
    const name = body.string();
    const sql = inStandardStrings(body.string(), session.settings);
    this.sql = sql;
    const declared = body.list(() => body.int32() >>> 0).map((type) => (type === unknown.oid ? 0 : type));
    if (name !== '') session.statements.requireFree(name);
    session.statements.delete(name);
    const large = sql.length > LARGE_STATEMENT ? yield* parseLarge(sql, session.control) : undefined;
    const cache = session.node.service(PlanCache);
    let prepared = name === '' ? cache.prepareUnnamed(sql, declared, large) : cache.prepare(sql, declared, large);
    session.checkNotFailed(prepared);
    let types: readonly (number | undefined)[] = declared;
    let columns: readonly ResultColumn[] | undefined;
    const explained = explainedQuery(prepared, prepared.declaredTypes);
    if (prepared.isQuery || explained || (prepared.ast && wrapsQuery(prepared.ast))) {
      const statement = yield* beginEvenIfCutOff(session);
      statement.close();
      const { bound, paramTypes } = (explained ?? prepared).bind(statement);
      [types, columns] = [paramTypes, resultColumns(statement.catalog, bound)];
    }
    if (prepared.ast && !prepared.isQuery) columns = commandFor(prepared.ast, session).columns;
    const paramTypes = settledTypes(session, types);
    // The client now relies on these types, so they must not be inferred afresh when a table changes.
    if (name !== '')
      prepared = cache.prepare(
        sql,
        paramTypes.map(({ oid }) => oid),
        large,
      );
    session.statements.set(name, {
      sql,
      prepared: new Counted(prepared),
      paramTypes,
      columns,
      preparedAt: session.statementTime,
    });
    this.wire.out.begin('1').end();
  }

  bind(body: MessageReader): void {
    const { session } = this;
    const name = body.string();
    const { sql, prepared, paramTypes, columns: described } = session.statements.require(body.string());
    // What FETCH returns depends on the cursor that now has the name.
    const columns = prepared.ast && !prepared.isQuery ? commandFor(prepared.ast, session).columns : described;
    this.sql = undefined;
    session.checkNotFailed(prepared);
    const params = readArguments(session, body, paramTypes);
    const resultFormats = expandFormats(readFormats(body), columns?.length ?? 0, 'result');
    if (name !== '' && this.#portals.has(name))
      throw new SqlError(SqlState.duplicateCursor, `cursor "${name}" already exists`);
    const portal = new Portal(prepared, sql, params, resultFormats, columns);
    if (name !== '') this.#portals.set(name, portal);
    else this.#setUnnamed(portal);
    this.wire.out.begin('2').end();
  }

  describe(body: MessageReader): void {
    const { out } = this.wire;
    const target = body.byte() === 0x53 ? this.session.statements.require(body.string()) : this.#portal(body.string());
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
    const name = body.string();
    const limit = body.int32();
    const portal = this.#portal(name, limit);
    this.sql = session.query = portal.sql;
    session.checkNotFailed(portal.executable);
    checkResultUnchanged((portal.result ?? portal.started(yield* portal.start(session))).columns, portal.columns);
    const tag = portal.tagIfNoRows ?? (yield* portal.send(session, wire, limit));
    if (tag) wire.out.begin('C').string(tag).end();
    else wire.out.begin(tag === undefined ? 's' : 'I').end();
  }

  close(body: MessageReader): void {
    const [isStatement, name] = [body.byte() === 0x53, body.string()];
    if (!isStatement && name === '') this.#setUnnamed(undefined);
    if (!isStatement) this.#portals.get(name)?.close();
    if (!isStatement) this.session.cursors?.closeWhere((cursor) => cursor.name === name);
    (isStatement ? this.session.statements : this.#portals).delete(name);
    this.wire.out.begin('3').end();
  }

  closePortals(): void {
    this.#setUnnamed(undefined);
    if (this.#portals.size === 0) return;
    for (const portal of this.#portals.values()) portal.close();
    this.#portals.clear();
  }

  #setUnnamed(portal: Portal | undefined): void {
    this.#unnamed?.close();
    this.#unnamed = portal;
  }

  /** A cursor is a portal too. */
  #cursorPortal(name: string, limit: number): Portal | undefined {
    const cursor = this.session.cursors?.byName.get(name);
    if (!cursor) return undefined;
    const sql = `FETCH ${limit > 0 ? limit : 'ALL'} FROM ${quoteIdentifier(name)}`;
    const formats = cursor.columns.map(() => Number(cursor.options.binary));
    return new Portal(this.session.node.service(PlanCache).prepare(sql, []), sql, [], formats, cursor.columns);
  }

  #portal(name: string, limit = 0): Portal {
    const portal = (name === '' ? this.#unnamed : this.#portals.get(name)) ?? this.#cursorPortal(name, limit);
    if (!portal) throw new SqlError(SqlState.invalidCursorName, `portal "${name}" does not exist`);
    return portal;
  }
}
