import type { Database, Statement } from 'better-sqlite3';

const MAX_STATEMENTS = 200;

/** Prepares each statement once, on first use. Rows come as arrays. */
export function statementsOf(db: Database): <Row = unknown>(sql: string) => Statement<unknown[], Row> {
  const prepared = new Map<string, Statement>();
  return <Row>(sql: string) => {
    let statement = prepared.get(sql);
    if (!statement) {
      if (prepared.size >= MAX_STATEMENTS) prepared.clear();
      statement = db.prepare(sql);
      prepared.set(sql, statement.reader ? statement.raw() : statement);
    }
    return statement as Statement<unknown[], Row>;
  };
}
