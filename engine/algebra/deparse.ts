// Expressions back to SQL, in the style of PostgreSQL's `pg_get_expr`. The catalog stores this text, so binding
// it again must give the same expression.

import type { Env } from '../../catalog/env.ts';
import { unreachable } from '../../catalog/errors.ts';
import { extensionNamed, searchPath } from '../../catalog/schema/names.ts';
import { quoteIdentifier, quoteLiteral } from '../../catalog/schema/quote.ts';
import { typeNameIn } from '../../catalog/schema/user-types.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { deparseForm } from './deparse-forms.ts';
import type { ColumnRef, Constant, Expr, Subquery } from './expression.ts';
import { replaceIn } from './walk.ts';
import { writtenForms } from './written-form.ts';

export interface DeparseStyle {
  column?(column: ColumnRef): string | undefined;
  /** Names the range of a whole row. */
  range?(alias: string): string;
  subquery?(subquery: Subquery): string;
}

/** Without a length, `character` and `bit` would mean a length of 1. */
export const typeText = (env: Env, { type, typmod = -1 }: Pick<Expr, 'type' | 'typmod'>): string =>
  typeNameIn(env, type, typmod)
    .replace(/^character(?=$|\[)/, 'bpchar')
    .replace(/^bit(?=$|\[)/, '"bit"');

function constantText(env: Env, expr: Constant): string {
  if (expr.value === null) return `NULL::${typeText(env, expr)}`;
  const type = env.catalog.type(expr.type);
  const text = type.format(expr.value, env);
  if (type.name === 'bool') return String(expr.value);
  if (type.name === 'unknown') return quoteLiteral(text);
  if ((type.name === 'int4' && /^\d+$/.test(text)) || (type.name === 'numeric' && /^\d+\.\d+$/.test(text))) return text;
  return `${quoteLiteral(text)}::${typeText(env, expr)}`;
}

/** A function's schema, unless the search path has it. */
function qualifierOf(env: Env, fn: string): string {
  const { schema: own, extension } = env.catalog.function(fn);
  const installed = extension === undefined ? undefined : env.catalog.named('extension', env.database, extension);
  const schema = installed?.kind === 'extension' ? env.catalog.get(installed.schema, 'schema').name : own;
  return schema === 'pg_catalog' || searchPath(env).some(({ name }) => name === schema)
    ? ''
    : `${quoteIdentifier(schema)}.`;
}

/** An extension's type is compared by that extension's operators, which PostgreSQL finds only on the search path. */
export function comparisonSymbol(env: Env, type: TypeId | undefined, symbol: string): string {
  const home = type === undefined ? undefined : extensionNamed(env, env.catalog.type(type).extension)?.schema;
  if (!home || searchPath(env).some(({ oid }) => oid === home)) return symbol;
  return `OPERATOR(${quoteIdentifier(env.catalog.get(home, 'schema').name)}.${symbol})`;
}

export function deparse(env: Env, expr: Expr, style: DeparseStyle = {}): string {
  const text = (part: Expr) => deparse(env, part, style);
  const list = (parts: readonly Expr[], separator = ', ') => parts.map(text).join(separator);
  const form = writtenForms.get(expr);
  if (form) return form(text, style);
  switch (expr.kind) {
    case 'column':
      return style.column?.(expr) ?? quoteIdentifier(expr.name ?? '?column?');
    case 'const':
      return constantText(env, expr);
    case 'param':
      return `$${expr.index + 1}`;
    case 'call': {
      const special = deparseForm(env.catalog, expr, text, (part) => typeText(env, part));
      if (special) return special;
      if (expr.fn.startsWith('skerry.to_domain')) return `(${list(expr.args)})::${typeText(env, expr)}`;
      const { kind, name } = env.catalog.function(expr.fn);
      const qualifier = qualifierOf(env, expr.fn);
      if (kind !== 'operator') return `${qualifier}${quoteIdentifier(name)}(${list(expr.args)})`;
      const symbol = qualifier ? `OPERATOR(${qualifier}${name})` : name;
      return expr.args.length === 1 ? `(${symbol} ${list(expr.args)})` : `(${list(expr.args, ` ${symbol} `)})`;
    }
    case 'cast':
      return `(${text(expr.args[0])})::${typeText(env, expr)}`;
    case 'compare':
      return `(${list(expr.args, ` ${comparisonSymbol(env, expr.args[0].type, expr.op)} `)})`;
    case 'in': {
      const [value, items] = [list(expr.args.slice(0, 1)), list(expr.args.slice(1))];
      const equals = comparisonSymbol(env, expr.args[0]?.type, '=');
      return equals === '=' ? `(${value} IN (${items}))` : `(${value} ${equals} ANY (ARRAY[${items}]))`;
    }
    case 'and':
    case 'or':
      return `(${list(expr.args, ` ${expr.kind.toUpperCase()} `)})`;
    case 'coalesce':
    case 'greatest':
    case 'least':
      return `${expr.kind.toUpperCase()}(${list(expr.args)})`;
    case 'not':
      return expr.args[0].kind === 'isNull' ? `(${list(expr.args[0].args)} IS NOT NULL)` : `(NOT ${list(expr.args)})`;
    case 'isNull':
      return `(${list(expr.args)} IS NULL)`;
    case 'case': {
      const keyword = (i: number) => (i === expr.args.length - 1 ? 'ELSE' : i % 2 === 0 ? 'WHEN' : 'THEN');
      return `CASE ${expr.args.map((arg, i) => `${keyword(i)} ${text(arg)}`).join(' ')} END`;
    }
    case 'let':
      return text(
        replaceIn(expr.args[1], (part) =>
          part.kind === 'column' && part.id === expr.column.id ? expr.args[0] : undefined,
        ),
      );
    case 'subquery':
      return style.subquery?.(expr) ?? '(SubPlan)';
    default:
      return unreachable(expr);
  }
}
