// PL/pgSQL's cursors are the session's own, so a routine can return one for its client to fetch from.
import { must, SqlError, SqlState } from '../../../catalog/errors.ts';
import { quoteIdentifier } from '../../../catalog/schema/quote.ts';
import type { Task } from '../../../storage/stream.ts';
import { execute } from '../../session/execute.ts';
import { PlanCache } from '../../session/plan-cache.ts';
import { Prepared } from '../../session/prepared.ts';
import type { Session } from '../../session/session.ts';
import { as } from '../../sql/ast.ts';
import { parse } from '../../sql/parse.ts';
import { type Outcome, outcomeOf, RoutineQuery } from '../routine-query.ts';
import type { Opening } from './syntax.ts';
import type { Variables } from './variables.ts';

const unnamed = new WeakMap<Session, number>();

export function* openCursor(variables: Variables, { cursor, args, source, options }: Opening): Task<void> {
  const { activation, program } = variables;
  const { session } = activation.statement;
  for (const [slot, value] of args) variables.assign({ slot }, yield* variables.evaluate(value), variables.lastType);
  if (activation.values[cursor] === null) {
    variables.checkVariable(cursor);
    unnamed.set(session, (unnamed.get(session) ?? 0) + 1);
    activation.values[cursor] = `<unnamed portal ${unnamed.get(session)}>`;
  }
  const [[query, another], params] =
    source instanceof RoutineQuery ? [[source], activation.values.slice()] : yield* variables.dynamic(source);
  if (!query?.ast || !('SelectStmt' in query.ast) || another) {
    const { name } = must(program.variables[cursor]);
    throw new SqlError(SqlState.invalidCursorDefinition, `cursor "${name}" must be opened on one query`);
  }
  const [template] = parse(
    `DECLARE ${quoteIdentifier(String(activation.values[cursor]))} ${options} CURSOR FOR SELECT`,
  );
  const ast = { DeclareCursorStmt: { ...as(template, 'DeclareCursorStmt'), query: query.ast } };
  const declaration =
    query instanceof RoutineQuery
      ? query.beside(ast).executableFor(activation)
      : new Prepared(ast, query.declaredTypes);
  yield* execute(session, declaration, params);
  variables.runningSql = undefined;
}

/** Runs a command that ends with the name of the cursor in `slot`. */
export function* onCursor({ activation, program }: Variables, command: string, slot: number): Task<Outcome> {
  const { session, node } = activation.statement;
  const name = activation.values[slot];
  if (name === null)
    throw new SqlError(SqlState.nullValueNotAllowed, `cursor variable "${program.variables[slot]?.name}" is null`);
  const prepared = node.service(PlanCache).prepare(`${command} ${quoteIdentifier(String(name))}`, []);
  return yield* outcomeOf(yield* execute(session, prepared, []));
}
