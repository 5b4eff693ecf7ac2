// What is needed to step through SQL without parsing it.

/** For a character class: what a name may start with. */
export const LETTER = String.raw`A-Za-z_\x80-\uffff`;
export const DOLLAR_TAG = String.raw`\$(?:[${LETTER}][${LETTER}\d]*)?\$`;

/** `start` is just inside the comment. Comments nest. */
export function endOfComment(sql: string, start: number): number {
  const edge = /\/\*|\*\//g;
  edge.lastIndex = start;
  for (let depth = 1; depth > 0; ) {
    const found = edge.exec(sql);
    if (!found) return sql.length;
    depth += found[0] === '/*' ? 1 : -1;
  }
  return edge.lastIndex;
}

/** `start` is just inside the string. One pattern for all of it would overflow the stack on a long one. */
function endOfString(sql: string, start: number, hasEscapes: boolean): number {
  for (let at = start; at < sql.length; at++) {
    if (sql[at] === "'" && sql[++at] !== "'") return at;
    if (hasEscapes && sql[at] === '\\') at++;
  }
  return sql.length;
}

/** How many words, values, operators and semicolons there are, which is about how many nodes a tree has. It stops past `most`. */
export function countTokens(sql: string, most: number): number {
  const token = new RegExp(
    String.raw`(--[^\n\r]*)|/\*|[eE]?'|"[^"]*"|(${DOLLAR_TAG}).*?(?:\2|$)|[${LETTER}\d$.]+|::|[^ \t-\r,()]`,
    'gs',
  );
  let count = 0;
  for (let found = token.exec(sql); found && count <= most; found = token.exec(sql)) {
    const [text, comment] = found;
    if (text === '/*') token.lastIndex = endOfComment(sql, token.lastIndex);
    else if (!comment) count++;
    if (/^e?'$/i.test(text)) token.lastIndex = endOfString(sql, token.lastIndex, text.length > 1);
  }
  return count;
}
