import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Settings } from '../../catalog/settings.ts';

/** What may hold a quote without starting a string, and then the strings, with any prefix. */
const TOKEN =
  /--.*|\/\*[\s\S]*?\*\/|"[^"]*"|(\$(?:[a-z_][\w]*)?\$)[\s\S]*?\1|(u&|[bxen])?('(?:[^'\\]|\\[\s\S]|''|'\s*\n\s*')*')|[\w$\x80-\uffff]+/gi;

/**
 * With standard_conforming_strings off, a backslash in a plain string is an escape. The parser has no such mode,
 * so those strings are respelled as E'...'.
 */
export function inStandardStrings(sql: string, settings: Settings): string {
  if (settings.changed.standard_conforming_strings !== 'off') return sql;
  return sql.replace(TOKEN, (whole, _, prefix = '', string?: string) => {
    if (prefix.length === 2) {
      throw new SqlError(SqlState.featureNotSupported, 'unsafe use of string constant with Unicode escapes');
    }
    return string?.includes('\\') && /^n?$/i.test(prefix) ? `${prefix && ' nchar'} E${string}` : whole;
  });
}
