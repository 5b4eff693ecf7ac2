// What the pragmas leave out, from the text of a file's schema. The parser refuses some valid SQLite, and then the
// detail is simply not shown: no answer rests on it.

import { createRequire } from 'node:module';
import type { Parser } from 'node-sql-parser';
import { fold } from './shape.ts';

// biome-ignore lint/suspicious/noExplicitAny: the library's types leave out most of SQLite's DDL.
type Tree = any;

const DIALECT = { database: 'sqlite' };
let parser: Parser | undefined;

function parse(sql: string): Tree {
  parser ??= new (createRequire(import.meta.url)('node-sql-parser/build/sqlite.js').Parser)() as Parser;
  try {
    return [parser.astify(sql, DIALECT)].flat()[0];
  } catch {
    return undefined;
  }
}

/** Quoted names are folded, as the columns that they name have been. */
const textOf = (expression: Tree): string =>
  (parser?.exprToSQL(expression, DIALECT) ?? '').replace(/'[^']*'|["`]([^"`]*)["`]/g, (token, name) =>
    name ? `"${fold(name)}"` : token,
  );

export function checksOf(createTable: string): { name?: string; expression: string }[] {
  if (!/\bcheck\b/i.test(createTable)) return [];
  return ((parse(createTable)?.create_definitions ?? []) as Tree[])
    .map((definition) => definition.check ?? definition)
    .filter((definition) => definition.constraint_type?.toLowerCase() === 'check')
    .map(({ constraint, definition }) => ({
      name: typeof constraint === 'string' ? constraint.toLowerCase() : undefined,
      expression: textOf(definition[0]),
    }));
}

/** By column name, in lower case. */
export function collationsOf(createTable: string): Map<string, string> {
  const definitions: Tree[] = /\bcollate\b/i.test(createTable) ? (parse(createTable)?.create_definitions ?? []) : [];
  return new Map(
    definitions.flatMap(({ column, collate }) =>
      collate?.collate?.name ? [[String(column.column).toLowerCase(), String(collate.collate.name).toLowerCase()]] : [],
    ),
  );
}

export function indexParts(createIndex: string): { keys: string[]; predicate?: string } {
  const tree = parse(createIndex);
  return {
    keys: ((tree?.index_columns ?? []) as Tree[]).map((key) => textOf({ ...key, order_by: undefined })),
    predicate: tree?.where ? textOf(tree.where) : /\bwhere\b(.*)$/is.exec(createIndex)?.[1]?.trim(),
  };
}
