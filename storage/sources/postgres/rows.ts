// Reads and writes the rows of an attached PostgreSQL server.
import { quoteIdentifier, quoteLiteral } from '../../../catalog/schema/quote.ts';
import type { Row, TypeId, Value } from '../../../catalog/types/type.ts';
import { type Stream, wait } from '../../stream.ts';
import type { SourceQuery, WriteRequest } from '../query.ts';
import { NEUTRAL, SOURCE_DEFAULT, TYPE } from '../types.ts';
import type { PostgresSession, TextRow } from './connection.ts';
import { columnSql, postgresStatement, tableName, untypedLiteral } from './statement.ts';

/** The first fetch is small, so that rows start soon. Later ones aim at a size in bytes. */
const FIRST_FETCH = 500;
const MAX_FETCH = 8000;
const FETCH_BYTES = 2 << 20;

function rowParser(types: readonly TypeId[]): (row: TextRow) => Row {
  const parsers = types.map((type) => NEUTRAL.catalog.type(type));
  return (row) => parsers.map((type, i): Value => (row[i] === null ? null : type.parse(row[i] as string, NEUTRAL)));
}

export function* scanPostgres(session: PostgresSession, query: SourceQuery, args: readonly Value[]): Stream {
  const sql = postgresStatement(query, args);
  const parse = rowParser(query.select.map(({ op, type }) => (op === 'identity' ? TYPE.text : type)));
  // A cursor is never run in parallel, so a result that is certain to be small goes without.
  if (query.groups === 0 || (query.limit ?? Infinity) <= FIRST_FETCH) {
    const rows = yield* wait(session.query(sql));
    if (rows.length > 0) yield rows.map(parse);
    return;
  }
  const cursor = session.newCursorName();
  let count = FIRST_FETCH;
  let fetching = session.query(`DECLARE ${cursor} NO SCROLL CURSOR FOR ${sql}; FETCH ${count} FROM ${cursor}`);
  try {
    for (let more = true; more; ) {
      const rows = yield* wait(fetching);
      more = rows.length === count;
      if (more) {
        const width = (rows[0] as TextRow).reduce((sum, cell) => sum + (cell?.length ?? 0), 16);
        count = Math.ceil(Math.min(MAX_FETCH, count * 4, FETCH_BYTES / width));
        fetching = session.query(`FETCH ${count} FROM ${cursor}`);
        fetching.catch(() => {});
      }
      if (rows.length > 0) yield rows.map(parse);
    }
  } finally {
    session.prefix(`CLOSE ${cursor};`);
  }
}

export async function writePostgres(session: PostgresSession, request: WriteRequest): Promise<(Row | null)[]> {
  const { action, columns, returning, changes } = request;
  const target = tableName({ schema: request.schema, name: request.table });
  const names = columns.map(({ remoteName = '' }) => quoteIdentifier(remoteName));
  const cells = (values: Row) =>
    columns.map(({ type }, i) => (values[i] === SOURCE_DEFAULT ? 'DEFAULT' : untypedLiteral(values[i] ?? null, type)));
  const statements = changes.map(({ identity, values }) => {
    const [table, position = ''] = String(identity).split(' ');
    const where = `WHERE tableoid = ${Number(table)} AND ctid = ${quoteLiteral(position)}`;
    if (action === 'delete') return `DELETE FROM ${target} t ${where}`;
    if (action === 'update')
      return `UPDATE ${target} t SET ${cells(values).map((cell, i) => `${names[i]} = ${cell}`)} ${where}`;
    return `INSERT INTO ${target} AS t ${names.length > 0 ? `(${names}) VALUES (${cells(values)})` : 'DEFAULT VALUES'}`;
  });
  const tail = ` RETURNING ${returning.map((column) => columnSql('t', column)).join() || 'NULL'};`;
  const results = await session.queryEach(statements.join(tail) + tail);
  const parse = rowParser(returning.map(({ type }) => type));
  return results.slice(-changes.length).map(([row]) => (row ? parse(row) : null));
}
