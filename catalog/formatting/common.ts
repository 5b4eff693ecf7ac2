// What the templates for numbers and for dates share.

/** A quoted run, an escaped quote or any one character. */
export const LITERAL = String.raw`"(?:[^"\\]|\\.?)*"?|\\"|.`;

export function literalCharacters(literal: string): string[] {
  if (!literal.startsWith('"')) return literal === '\\"' ? ['"'] : [...literal];
  return [...literal.replace(/\\(.)|"/gsu, '$1')];
}

/** `like` is TH or th. */
export function ordinalSuffix(digits: string, like: string): string {
  const suffix = (digits.at(-2) !== '1' && ['th', 'st', 'nd', 'rd'][Number(digits.at(-1))]) || 'th';
  return like === 'TH' ? suffix.toUpperCase() : suffix;
}

const NUMERALS = Object.entries({
  M: 1000,
  CM: 900,
  D: 500,
  CD: 400,
  C: 100,
  XC: 90,
  L: 50,
  XL: 40,
  X: 10,
  IX: 9,
  V: 5,
  IV: 4,
  I: 1,
});

export function romanNumeral(number: number): string {
  let [rest, result] = [number, ''];
  for (const [letters, size] of NUMERALS) for (; rest >= size; rest -= size) result += letters;
  return result;
}
