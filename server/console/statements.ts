// Runs the console's SQL, and gives its answer as text with what is known of each row's worth.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { asSqlError } from '../../engine/cluster/channel.ts';
import { setSetting } from '../../engine/commands/settings.ts';
import { askingProjection } from '../../engine/partial/report.ts';
import { Prepared } from '../../engine/session/prepared.ts';
import type { Session } from '../../engine/session/session.ts';
import { type Ast, as } from '../../engine/sql/ast.ts';
import { inStandardStrings } from '../../engine/sql/legacy-strings.ts';
import { parse } from '../../engine/sql/parse.ts';
import type { Task } from '../../storage/stream.ts';
import type { Answer, Outcome, TextRow } from './protocol.ts';
import type { Visit } from './visit.ts';

export interface Query {
  readonly sql: string;
  readonly partial: boolean;
  /** Asks for the plan in place of the rows. */
  readonly explain?: 'plan' | 'analyze';
  readonly maxRows: number;
}

const MAX_CHARACTERS = 8 * 2 ** 20;

/** The same query with `skerry.row_is_exact()` as a last column, if that leaves its meaning as it is. */
function askingExactness(session: Session, ast: Ast): Prepared | undefined {
  const select = as(ast, 'SelectStmt');
  if (!select?.targetList || select.distinctClause || select.intoClause) return undefined;
  const call = as(parse('SELECT skerry.row_is_exact() AS "is exact"')[0], 'SelectStmt')?.targetList ?? [];
  const asking = new Prepared({ SelectStmt: { ...select, targetList: [...select.targetList, ...call] } });
  try {
    // The new column must not make sense of an ORDER BY that had none.
    new Prepared(ast).bind(session);
    return askingProjection(asking.bind(session).bound.plan) && asking;
  } catch (error) {
    if (error instanceof SqlError) return undefined;
    throw error;
  }
}

/** Reads every row, so that the statement has its whole effect, but keeps only the first. */
function* answerTo(session: Session, ast: Ast, { partial, maxRows }: Query): Task<Answer> {
  const asking = partial ? askingExactness(session, ast) : undefined;
  const labelBefore = session.lastLabel;
  const result = yield* session.run(asking ?? new Prepared(ast), []);
  const columns = result.columns?.slice(0, asking && -1) ?? [];
  const rows: TextRow[] = [];
  const exact: boolean[] = [];
  let [rowCount, characters] = [0, 0];
  try {
    for (const item of result.rows ?? []) {
      const pause = item instanceof Promise ? item : session.control.pace();
      if (pause) yield pause;
      if (item instanceof Promise) continue;
      rowCount += item.length;
      for (const row of item) {
        if (rows.length >= maxRows || characters > MAX_CHARACTERS) break;
        const texts = columns.map(({ type }, i) => (row[i] == null ? null : type.format(row[i], session)));
        for (const text of texts) characters += text?.length ?? 0;
        rows.push(texts);
        exact.push(row.at(-1) === true);
      }
    }
  } finally {
    result.close?.();
  }
  const label = session.lastLabel === labelBefore ? undefined : session.lastLabel;
  return {
    tag: typeof result.tag === 'string' ? result.tag : result.tag(rowCount),
    columns: columns.map(({ name }) => name),
    rows,
    rowCount,
    exact: asking && exact,
    label: label && { cardinality: label.cardinality, nonCredible: label.nonCredible, bounds: label.bounds },
  };
}

function statementsOf(session: Session, { sql: written, explain }: Query): Ast[] {
  session.query = inStandardStrings(written, session.settings);
  const statements = parse(session.query);
  if (!explain) return statements;
  if (statements.length !== 1) throw new SqlError(SqlState.syntaxError, 'a plan is of exactly one statement');
  session.query = `EXPLAIN (FORMAT JSON, ANALYZE ${explain === 'analyze'}) ${session.query}`;
  return parse(session.query);
}

function* runAll(session: Session, query: Query): Task<Answer | undefined> {
  if (query.sql.includes('\0')) throw new SqlError(SqlState.characterNotInRepertoire, 'SQL cannot hold a zero byte');
  if (query.partial) setSetting(session, 'skerry.partial_results', 'on', false);
  yield* session.commit();
  const statements = statementsOf(session, query);
  let answer: Answer | undefined;
  for (const ast of statements) {
    const pause = session.control.pace();
    if (pause) yield pause;
    session.startTimeout();
    session.inBatch = statements.length > 1;
    try {
      answer = yield* answerTo(session, ast, query);
    } finally {
      session.stopTimeout();
    }
  }
  if (session.block !== 'implicit')
    throw new SqlError(SqlState.activeSqlTransaction, 'the transaction was left open, and has been rolled back', {
      hint: 'Each run in the console is a session of its own. End it with COMMIT.',
    });
  if (!query.explain) yield* session.commit();
  return answer;
}

export async function runQuery(visit: Visit, query: Query): Promise<Outcome> {
  const { session, notices } = visit;
  const started = performance.now();
  const outcome = await visit.run(runAll(session, query)).then(
    (answer) => ({ answer }),
    (thrown) => {
      const { code, message, fields } = asSqlError(session.node.host, thrown);
      return { error: { code, message, detail: fields.detail, hint: fields.hint } };
    },
  );
  return { ...outcome, notices, ms: performance.now() - started };
}
