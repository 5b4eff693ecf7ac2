// The C locale knows the case of ASCII letters only, and only ASCII white space. JavaScript's own `toLowerCase`, `trim`
// and `\s` know Unicode's, and would take two of a user's names for one. In a pattern, white space is `[ \t-\r]`.
const NOT_ASCII = /[\x80-\uffff]/;

export const lowerAscii = (value: string): string =>
  NOT_ASCII.test(value) ? value.replace(/[A-Z]+/g, (letters) => letters.toLowerCase()) : value.toLowerCase();
export const upperAscii = (value: string): string =>
  NOT_ASCII.test(value) ? value.replace(/[a-z]+/g, (letters) => letters.toUpperCase()) : value.toUpperCase();

const isSpace = (code: number): boolean => code === 32 || (code >= 9 && code <= 13);

export function trimAscii(value: string): string {
  let [start, end] = [0, value.length];
  while (start < end && isSpace(value.charCodeAt(start))) start++;
  while (start < end && isSpace(value.charCodeAt(end - 1))) end--;
  return value.slice(start, end);
}

/** `' 1.5 GB'` as its number and its unit, which may be empty. Both are undefined if it starts with no number. */
export function splitQuantity(text: string): [number?: string, unit?: string] {
  const [, number, unit] = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?)[ \t-\r]*(.*)/is.exec(trimAscii(text)) ?? [];
  return [number, unit];
}
