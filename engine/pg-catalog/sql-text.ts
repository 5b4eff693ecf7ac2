// Names and stored expressions, worded for the reader's search path.
import { LRUCache } from 'lru-cache';
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import type { CatalogObject, Relation } from '../../catalog/schema/objects.ts';
import { quoteIdentifier, quoteLiteral } from '../../catalog/schema/quote.ts';
import { deparse } from '../algebra/deparse.ts';
import { Binder } from '../sql/binder.ts';
import { bindExpression } from '../sql/expression.ts';
import { parseExpression, parseStored } from '../sql/parse.ts';
import { Scope } from '../sql/scope.ts';
import { neutralEnv, scopeOverRow, scopeOverValue } from '../sql/stored-expression.ts';

export function qualified(env: Env, { parent, name }: Pick<CatalogObject, 'parent' | 'name'>): string {
  const schema = parent === env.temporarySchema ? 'pg_temp' : (env.catalog.find(parent)?.name ?? '');
  return `${quoteIdentifier(schema)}.${quoteIdentifier(name)}`;
}

export const columnNames = ({ columns }: Pick<Relation, 'columns'>, numbers: readonly number[]): string =>
  numbers.map((number) => quoteIdentifier(columns[number - 1]?.name ?? '')).join(', ');

export const optionsText = (options: Readonly<Record<string, string>>): string =>
  Object.entries(options)
    .map(([name, value]) => `${name}=${quoteLiteral(value)}`)
    .join(', ');

const QUOTED_OR_PARENTHESIS = /'(?:[^']|'')*'|"(?:[^"]|"")*"|[()]/g;
const COMPARISON = /^[<>=!~]+$/;
const LONGEST_PRETTY = 2000;

function treeOf(text: string): string | undefined {
  try {
    return JSON.stringify(parseExpression(text), (key, value) =>
      /location$|_(start|end)$/.test(key) ? undefined : value,
    );
  } catch {
    return undefined;
  }
}

/** Drops each pair of parentheses without which the text parses the same. Like PostgreSQL, it keeps those of a comparison's operands. */
function withFewerParentheses(text: string): string {
  const tree = text.length <= LONGEST_PRETTY && treeOf(text);
  const opens: number[] = [];
  let characters = text.split('');
  for (const { 0: token, index: close } of tree ? text.matchAll(QUOTED_OR_PARENTHESIS) : []) {
    if (token === '(') opens.push(close);
    const open = token === ')' ? opens.pop() : undefined;
    if (open === undefined || /[\w"]/.test(text[open - 1] ?? '')) continue;
    const neighbours = [
      text.slice(0, open).trimEnd().split(' ').at(-1),
      text
        .slice(close + 1)
        .trimStart()
        .split(' ')[0],
    ];
    if (text[close + 1] !== ':' && neighbours.some((word) => COMPARISON.test(word ?? ''))) continue;
    const shorter = characters.with(open, '').with(close, '');
    if (treeOf(shorter.join('')) === tree) characters = shorter;
  }
  return characters.join('');
}

const prettyTexts = new LRUCache<string, string>({ max: 1000, memoMethod: withFewerParentheses });

export const prettyText = (text: string): string => prettyTexts.memo(text);

function reworded(env: Env, text: string, holder: CatalogObject | undefined): string {
  const binder = new Binder({ ...neutralEnv(env), user: BOOTSTRAP_ROLE });
  let scope = new Scope(binder);
  if (holder?.kind === 'domain') scope = scopeOverValue(binder, holder).scope;
  else if (holder?.kind === 'table') scope = scopeOverRow(binder, holder, 'a stored expression').scope;
  const column = ({ name }: { name?: string }) => (holder?.kind === 'domain' ? name : undefined);
  return deparse(env, bindExpression(scope, parseStored(text)), { column });
}

/** The catalog's text names every object with its schema. What is not an expression, or is an attached table's, stays as it is. */
export function expressionText(env: Env, text: string, holder?: CatalogObject, pretty = false): string {
  let shown = text;
  try {
    if (/[\w"]\.[a-z_"]|::(date|time|interval)/.test(text) && holder?.kind !== 'foreignTable')
      shown = reworded(env, text, holder);
  } catch (error) {
    if (!(error instanceof SqlError)) throw error;
  }
  return pretty ? prettyText(shown) : shown;
}
