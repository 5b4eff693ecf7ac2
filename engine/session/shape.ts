// Finds a statement's literals without parsing it. This only proposes: the binder decides which become parameters,
// and the rest must match exactly, so a mistake here can cost speed but never change an answer.
import { typeOfNumber } from '../sql/literals.ts';

export interface Shape {
  /** The text, with each literal replaced by a mark for its type and sign. */
  readonly key: string;
  readonly statements: readonly Literals[];
}

interface Literals {
  readonly literals: string[];
  /** Where each starts in the text. */
  readonly starts: number[];
}

const QUERY = /(select|insert|update|delete|with|begin|commit)\b/iy;
const COMMENT_MARK = /\/\*|\*\//g;
const LINE_END = /[\r\n]|$/g;
const NUMBER = /\d+(?:\.\d*)?(?:e[+-]?\d+)?/iy;

const isDigit = (code: number): boolean => code >= 48 && code <= 57;
const isWordPart = (code: number): boolean =>
  code > 127 || code === 95 || isDigit(code) || ((code | 32) >= 97 && (code | 32) <= 122);

/** A minus after an operator, a comma or an opening bracket is a sign, and the parser makes it part of the number. */
function hasSign(sql: string, digit: number): boolean {
  if (sql[digit - 1] !== '-') return false;
  let before = digit - 2;
  while (sql[before] === ' ') before--;
  return '(,=<>+*/'.includes(sql[before] ?? ' ');
}

/** Where the comment that starts at `at` ends, or -1 if it never does. Block comments nest. */
function endOfComment(sql: string, at: number): number {
  const pattern = sql[at] === '-' ? LINE_END : COMMENT_MARK;
  pattern.lastIndex = at + 2;
  if (pattern === LINE_END) return pattern.exec(sql)?.index ?? -1;
  for (let depth = 1; depth > 0; ) {
    const mark = pattern.exec(sql);
    if (!mark) return -1;
    depth += mark[0] === '/*' ? 1 : -1;
  }
  return pattern.lastIndex;
}

/**
 * Comments are left out, since tracing tools put a new one in each statement. Undefined for other commands, and
 * for dollar signs and prefixed strings, which need the real lexer.
 */
export function shapeOf(sql: string): Shape | undefined {
  const statements: Literals[] = [];
  /** Undefined between statements. */
  let current: Literals | undefined;
  let key = '';
  let copied = 0;
  const lift = (start: number, end: number, text: string, mark: string) => {
    key += `${sql.slice(copied, start)}\0${mark}`;
    copied = end;
    current?.literals.push(text);
    current?.starts.push(start);
    return end;
  };
  for (let at = 0; at < sql.length; ) {
    const code = sql.charCodeAt(at);
    if (code <= 32) at++;
    else if ((code === 45 && sql[at + 1] === '-') || (code === 47 && sql[at + 1] === '*')) {
      key += `${sql.slice(copied, at)}\0${sql[at]}\0`;
      copied = at = endOfComment(sql, at);
      if (at < 0) return undefined;
    } else if (!current) {
      QUERY.lastIndex = at;
      if (!QUERY.test(sql)) return undefined;
      current = { literals: [], starts: [] };
      statements.push(current);
    } else if (isDigit(code)) {
      NUMBER.lastIndex = at;
      NUMBER.test(sql);
      const [start, end] = [hasSign(sql, at) ? at - 1 : at, NUMBER.lastIndex];
      if (sql[at - 1] === '.' || sql[end] === '.' || isWordPart(sql.charCodeAt(end))) return undefined;
      const text = sql.slice(start, end);
      at = lift(start, end, text, `${start < at ? '-' : '+'}${typeOfNumber(text).oid}\0`);
    } else if (isWordPart(code)) {
      while (isWordPart(sql.charCodeAt(at))) at++;
      if (sql[at] === "'" || sql[at] === '&') return undefined;
    } else if (code === 39) {
      let end = sql.indexOf("'", at + 1);
      while (end >= 0 && sql[end + 1] === "'") end = sql.indexOf("'", end + 2);
      if (end < 0) return undefined;
      at = lift(at, end + 1, sql.slice(at + 1, end).replaceAll("''", "'"), "'");
    } else if (code === 34) {
      at = sql.indexOf('"', at + 1) + 1;
      if (at === 0) return undefined;
    } else {
      if (code === 36) return undefined;
      if (code === 59) current = undefined;
      at++;
    }
  }
  return statements.some(({ literals }) => literals.length > 0)
    ? { key: key + sql.slice(copied), statements }
    : undefined;
}
