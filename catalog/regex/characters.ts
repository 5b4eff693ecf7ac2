// Sets of characters. In the C locale only ASCII characters have a class or a case.

/** Inclusive ranges of code points. */
export type CharacterSet = readonly (readonly [low: number, high: number])[];

const LAST = 0x7fffffff;
export const ANY_CHARACTER: CharacterSet = [[0, LAST]];

export const includes = (set: CharacterSet, point: number): boolean =>
  set.some(([low, high]) => point >= low && point <= high);

export function complement(set: CharacterSet): CharacterSet {
  const gaps: [number, number][] = [];
  let next = 0;
  for (const [low, high] of set.toSorted((a, b) => a[0] - b[0])) {
    if (low > next) gaps.push([next, low - 1]);
    next = Math.max(next, high + 1);
  }
  return [...gaps, [next, LAST]];
}

export function withBothCases(set: CharacterSet): CharacterSet {
  const shifted = (first: number, by: number) =>
    set.map(([low, high]) => [Math.max(low, first) + by, Math.min(high, first + 25) + by] as const);
  return [...set, ...shifted(65, 32), ...shifted(97, -32)].filter(([low, high]) => low <= high);
}

/** Each pair of characters is a range. */
const CLASSES = new Map(
  Object.entries({
    alnum: '09AZaz',
    alpha: 'AZaz',
    ascii: '\0\x7f',
    blank: '  \t\t',
    cntrl: '\0\x1f\x7f\x9f',
    digit: '09',
    graph: '!~',
    lower: 'az',
    print: ' ~',
    punct: '!/:@[`{~',
    space: '  \t\r',
    upper: 'AZ',
    word: '09AZaz__',
    xdigit: '09AFaf',
  }),
);

export const classNamed = (name: string): CharacterSet | undefined =>
  CLASSES.get(name)
    ?.match(/../gs)
    ?.map((pair) => [pair.charCodeAt(0), pair.charCodeAt(1)] as const);

/** POSIX's names for ASCII characters, in runs from a first code. A slash parts the names of one character. */
const NAME_RUNS = {
  0: `NUL SOH STX ETX EOT ENQ ACK BEL/alert BS/backspace HT/tab LF/newline VT/vertical-tab FF/form-feed
    CR/carriage-return SO SI DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC IS4/FS IS3/GS IS2/RS IS1/US space
    exclamation-mark quotation-mark number-sign dollar-sign percent-sign ampersand apostrophe left-parenthesis
    right-parenthesis asterisk plus-sign comma hyphen/hyphen-minus period/full-stop slash/solidus zero one two three
    four five six seven eight nine colon semicolon less-than-sign equals-sign greater-than-sign question-mark
    commercial-at`,
  91: `left-square-bracket backslash/reverse-solidus right-square-bracket circumflex/circumflex-accent
    underscore/low-line grave-accent`,
  123: 'left-brace/left-curly-bracket vertical-line right-brace/right-curly-bracket tilde DEL',
};

export function collatingElement(name: string): number | undefined {
  if ([...name].length === 1) return name.codePointAt(0);
  for (const [first, run] of Object.entries(NAME_RUNS)) {
    const position = run.split(/\s+/).findIndex((names) => names.split('/').includes(name));
    if (position >= 0) return Number(first) + position;
  }
  return undefined;
}
