import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Settings } from '../../catalog/settings.ts';
import { DOLLAR_TAG, endOfComment, LETTER } from './lexing.ts';

/** Strings with only a line's end between them, and perhaps comments, are one. */
const CONTINUES = String.raw`[ \t\f]*(?:--[^\n\r]*)?[\n\r](?:[ \t-\r]|--[^\n\r]*[\n\r])*`;
/** What may hold a quote without starting a string, and then the strings, with any prefix. */
const TOKEN = new RegExp(
  String.raw`--[^\n\r]*|/\*|"[^"]*"|(${DOLLAR_TAG}).*?\1|` +
    String.raw`([uU]&|[bxenBXEN])?('(?:[^'\\]+|\\.|''|'${CONTINUES}')*'?)|[${LETTER}\d$]+`,
  'gs',
);

/**
 * With standard_conforming_strings off, a backslash in a plain string is an escape. The parser has no such mode,
 * so those strings are respelled as E'...'.
 */
export function inStandardStrings(sql: string, settings: Settings): string {
  if (settings.changed.standard_conforming_strings !== 'off') return sql;
  let [respelled, copied] = ['', 0];
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(sql); token; token = TOKEN.exec(sql)) {
    const [whole, , prefix = '', string] = token;
    if (whole === '/*') TOKEN.lastIndex = endOfComment(sql, TOKEN.lastIndex);
    if (prefix.length === 2)
      throw new SqlError(SqlState.featureNotSupported, 'unsafe use of string constant with Unicode escapes');
    if (!string?.includes('\\') || !/^n?$/i.test(prefix)) continue;
    respelled += `${sql.slice(copied, token.index)}${prefix && ' nchar'} E${string}`;
    copied = TOKEN.lastIndex;
  }
  return respelled + sql.slice(copied);
}
