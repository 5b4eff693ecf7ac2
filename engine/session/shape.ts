// Finds a statement's literals without parsing it. This only proposes: the binder decides which become parameters,
// and the rest must match exactly, so a mistake here can cost speed but never change an answer.
import { typeOfNumber } from '../sql/literals.ts';

export interface Shape {
  /** The text, with each literal replaced by a mark for its type and sign. */
  readonly key: string;
  readonly literals: readonly string[];
  /** Where each starts in the text. */
  readonly starts: readonly number[];
}

const MAX_LENGTH = 16_384;
const MAX_LITERALS = 512;
const QUERY = /^\s*(select|insert|update|delete|with)\b/i;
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

/** Undefined for several statements, and for comments, dollar signs and prefixed strings, which need the real lexer. */
export function shapeOf(sql: string): Shape | undefined {
  if (sql.length > MAX_LENGTH || !QUERY.test(sql)) return undefined;
  const literals: string[] = [];
  const starts: number[] = [];
  let key = '';
  let copied = 0;
  const lift = (start: number, end: number, text: string, mark: string) => {
    key += `${sql.slice(copied, start)}\0${mark}`;
    copied = end;
    literals.push(text);
    starts.push(start);
    return end;
  };
  for (let at = 0; at < sql.length; ) {
    const code = sql.charCodeAt(at);
    if (isDigit(code)) {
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
      const next = sql[++at];
      if (code === 36 || (code === 45 && next === '-') || (code === 47 && next === '*')) return undefined;
      if (code === 59 && sql.slice(at).trim() !== '') return undefined;
    }
  }
  return literals.length > 0 && literals.length <= MAX_LITERALS
    ? { key: key + sql.slice(copied), literals, starts }
    : undefined;
}
