import type { Env } from '../../catalog/env.ts';
import type { Routine } from '../../catalog/schema/definitions.ts';
import type { Ast } from '../sql/ast.ts';
import { parse } from '../sql/parse.ts';
import { currentTree } from '../views/stored-query.ts';

/** The body of a routine in LANGUAGE sql, however it was written. */
export const sqlStatementsOf = (env: Env, { statements, source }: Routine): readonly Ast[] =>
  statements?.queries.map((query) => currentTree(env, query)) ?? parse(source);
