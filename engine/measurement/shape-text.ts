// SQL with its literals and comments taken out. It is shown to other roles, so whatever is in doubt is taken out too.
import { DOLLAR_TAG, endOfComment, LETTER } from '../sql/lexing.ts';

export const READ_CHARACTERS = 16_384;
const SHOWN_CHARACTERS = 2048;

// A literal that is cut short runs to the end. A string may go on after a line break, and keeps its escapes there.
const ESCAPED = String.raw`'(?:[^'\\]|\\.?|'')*(?:'|$)`;
const LITERAL = [
  String.raw`[eE]${ESCAPED}(?:(?:\s|--[^\n\r]*[\n\r])+${ESCAPED})*`,
  `(?:[bBxXnN]|[uU]&)?(?:'[^']*(?:'|$))+`,
  String.raw`(${DOLLAR_TAG}).*?(?:\3|$)`,
  String.raw`\$\d+|(?:\d\w*\.?|\.\d)\w*(?:(?<=[eE])[+-]\d+)?`,
].join('|');
const TOKEN = new RegExp(
  String.raw`([ \t\n\r\f\v]+|--[^\n\r]*|/\*)|(${LITERAL})|"[^"]*"?|[${LETTER}][${LETTER}\d$]*|.`,
  'sy',
);

/** With `$1`, `$2`, ... for its values. Lists of them, and rows of them, are the same shape whatever their length. */
export function shapeText(written: string): string {
  // The start of a long list of rows tells its shape.
  const sql = written.slice(0, /^\s*insert\b[^']*?\bvalues\b/i.test(written.slice(0, 1024)) ? 1536 : READ_CHARACTERS);
  let text = '';
  TOKEN.lastIndex = 0;
  for (let token = TOKEN.exec(sql); token; token = TOKEN.exec(sql)) {
    if (token[1] === '/*') TOKEN.lastIndex = endOfComment(sql, TOKEN.lastIndex);
    const isTruth = /^(true|false)$/i.test(token[0]) && !/\bis +(not +)?$/i.test(text.slice(-16));
    text += token[1] ? ' ' : token[2] || isTruth ? '\0' : token[0];
  }
  // What was cut off may have ended inside a row.
  if (sql.length < written.length) text = `${text.replace(/, ?\([^()]{0,2000}$/, '')} ...`;
  let count = 0;
  const shape = text
    .replace(/ {2,}/g, ' ')
    .replace(/([(,=<>] ?)-\0/g, '$1\0')
    .replace(/(\bIN ?\(|\bARRAY ?\[) ?\0(?: ?, ?\0)*/gi, '$1\0, ...')
    .replace(/(\bVALUES ?\((?:[^()]|\([^()]*\))*\))(?: ?, ?\((?:[^()]|\([^()]*\))*\))+(?: \.\.\.$)?/gi, '$1, ...')
    .replace(/\0/g, () => `$${++count}`)
    .replace(/(?<![ ;])[ ;]+$/, '')
    .trim();
  return shape.length > SHOWN_CHARACTERS
    ? `${shape.slice(0, SHOWN_CHARACTERS).replace(/[\ud800-\udbff]$/, '')} ...`
    : shape;
}
