// Checks and indexes come in their source's dialect. Tools expect PostgreSQL's, and `pg_dump` must restore.
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import type { ForeignTable, Index } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { storedForm } from '../commands/expressions.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';

/** Rewrites each expression as Skerry prints it. A check or index with one that means nothing here is left out. */
export function withPortableExpressions(env: Env, table: ForeignTable): ForeignTable {
  function translate(text: string, isCondition: boolean) {
    try {
      const [expr] = bindOverRow(new Binder(env), table, [text]).expressions;
      return expr && (!isCondition || expr.type === bool.oid)
        ? { text: storedForm(env, expr).text, type: expr.type }
        : undefined;
    } catch (error) {
      if (error instanceof SqlError) return undefined;
      throw error;
    }
  }
  const checks = table.checks.flatMap((check) => {
    const expression = translate(check.expression, true)?.text;
    return expression ? { ...check, expression } : [];
  });
  const indexes = table.indexes.flatMap((index): Index[] => {
    const predicate = index.predicate && translate(index.predicate, true)?.text;
    const keys = index.keys.flatMap((key) => {
      const found = key.expression && translate(key.expression.text, false);
      return !key.expression ? key : found ? { ...key, expression: { ...key.expression, ...found } } : [];
    });
    return keys.length === index.keys.length && !predicate === !index.predicate ? [{ ...index, keys, predicate }] : [];
  });
  return { ...table, checks, indexes };
}
