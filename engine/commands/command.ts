// Statements that are not plans. Each file beside this one defines some, and `index.ts` imports them all.

import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import { guarded } from '../access/changes.ts';
import type { Executable } from '../session/prepared.ts';
import type { Result, ResultColumn } from '../session/result.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { type Ast, type AstKind, type AstOf, as, describeKind, kindOf } from '../sql/ast.ts';

type Definition<N> = {
  /** The columns that it returns, which a client may ask for before it runs. */
  columns?(node: N, session?: Session): readonly ResultColumn[] | undefined;
} & (
  | { run(statement: Statement, node: N, params: Row, executable: Executable): Task<Result>; onSession?: undefined }
  /** Takes no snapshot, so it may come before the isolation level is fixed, and works with other nodes down. */
  | { onSession(session: Session, node: N): Task<Result> | Result; run?: undefined }
);

export type Command = { readonly columns?: readonly ResultColumn[] } & (
  | { run(statement: Statement, params: Row, executable: Executable): Task<Result>; onSession?: undefined }
  | { onSession(session: Session): Task<Result>; run?: undefined }
);

const definitions = new Map<AstKind, Definition<never>>();

export function defineCommand<K extends AstKind>(kind: K, definition: Definition<AstOf<K>>): void {
  definitions.set(kind, definition as Definition<never>);
}

/** A command that changes the catalog and returns only its tag. */
export function defineDdl<K extends AstKind>(
  kind: K,
  tag: string | ((node: AstOf<K>) => string),
  run: (statement: Statement, node: AstOf<K>) => Task<void>,
): void {
  defineCommand(kind, {
    *run(statement, node) {
      const name = typeof tag === 'string' ? tag : tag(node);
      statement.transaction.checkWritable(name);
      yield* run(statement, node);
      yield* statement.finish();
      return { tag: name };
    },
  });
}

export function commandFor(ast: Ast, session?: Session): Command {
  const kind = kindOf(ast);
  const definition = definitions.get(kind);
  if (!definition) throw unsupported(describeKind(kind));
  const node = as(ast, kind) as never;
  const columns = definition.columns?.(node, session);
  if (definition.run)
    return {
      columns,
      run: (statement, params, executable) =>
        guarded(statement, ast, definition.run(statement, node, params, executable)),
    };
  return { columns, onSession: (session) => asTask(definition.onSession(session, node)) };
}

function* asTask(outcome: Result | Task<Result>): Task<Result> {
  return 'tag' in outcome ? outcome : yield* outcome;
}

export function refuseInBlock({ session }: Statement, command: string): void {
  if (session.block === 'implicit' && !session.inBatch) return;
  throw new SqlError(SqlState.activeSqlTransaction, `${command} cannot run inside a transaction block`);
}
