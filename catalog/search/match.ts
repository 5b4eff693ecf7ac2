// Whether a document satisfies a text-search query.
import { bisect } from '../bisect.ts';
import { compareText } from '../types/text.ts';
import type { QueryNode, Term, TsQuery } from '../types/tsquery.ts';
import type { Lexeme, Place, TsVector } from '../types/tsvector.ts';

export function lexemesFor({ lexemes }: TsVector, { word, prefix }: Term): Lexeme[] {
  const first = bisect(0, lexemes.length, (i) => compareText((lexemes[i] as Lexeme).word, word) < 0);
  let end = first;
  while (prefix ? lexemes[end]?.word.startsWith(word) : lexemes[end]?.word === word) end++;
  return lexemes.slice(first, end);
}

export const accepts = ({ weights }: Term, [, weight]: Place): boolean =>
  weights === 0 || (weights & (1 << weight)) !== 0;

/** The positions of a term, or undefined if it is there without any. */
export type Locate = (term: Term) => readonly number[] | undefined;

/** Where the matches of part of a phrase end or, if `negated`, where none does. */
interface Ends {
  readonly positions: readonly number[];
  readonly negated: boolean;
  readonly width: number;
}

const isFound = ({ positions, negated }: Ends) => negated || positions.length > 0;

function endsOf(node: QueryNode, locate: Locate): Ends | undefined {
  if (node.op === 'term') {
    const positions = locate(node);
    return positions && { positions, negated: false, width: 0 };
  }
  if (node.op === '!') {
    const inner = endsOf(node.operand, locate);
    return inner && { ...inner, negated: !inner.negated };
  }
  const [left, right] = [endsOf(node.left, locate), endsOf(node.right, locate)];
  const isOr = node.op === '|';
  if (!isOr && [left, right].some((side) => side && !isFound(side))) return { positions: [], negated: false, width: 0 };
  if (!left || !right) return undefined;
  const [leftWidth, rightWidth] = [isFound(left) ? left.width : 0, isFound(right) ? right.width : 0];
  const width = node.op === '<' ? node.distance + leftWidth + rightWidth : Math.max(leftWidth, rightWidth);
  const shifted = ({ positions }: Ends, by: number) => new Set(positions.map((position) => position + by));
  const [a, b] = [shifted(left, width - leftWidth), shifted(right, node.op === '<' ? 0 : width - rightWidth)];
  const combine = (x: boolean, y: boolean) => (isOr ? x || y : x && y);
  const negated = combine(left.negated, right.negated);
  const positions = [...new Set([...a, ...b])].filter(
    (at) => combine(a.has(at) !== left.negated, b.has(at) !== right.negated) !== negated,
  );
  return { positions, negated, width };
}

export function satisfies(node: QueryNode, locate: Locate): boolean {
  switch (node.op) {
    case 'term':
      return locate(node)?.length !== 0;
    case '!':
      return !satisfies(node.operand, locate);
    case '&':
      return satisfies(node.left, locate) && satisfies(node.right, locate);
    case '|':
      return satisfies(node.left, locate) || satisfies(node.right, locate);
    case '<': {
      const ends = endsOf(node, locate);
      return ends !== undefined && isFound(ends);
    }
  }
}

export function matches(vector: TsVector, { root }: TsQuery): boolean {
  const locate: Locate = (term) => {
    const found = lexemesFor(vector, term);
    if (found.some(({ places }) => places.length === 0)) return undefined;
    return found.flatMap(({ places }) => places.filter((place) => accepts(term, place)).map(([position]) => position));
  };
  return root !== null && satisfies(root, locate);
}

/** A position at which some of a query's terms occur. */
export interface Hit {
  readonly position: number;
  readonly terms: readonly Term[];
}

export const satisfiedBy = (root: QueryNode, hits: readonly Hit[]): boolean =>
  satisfies(root, (term) => hits.filter(({ terms }) => terms.includes(term)).map(({ position }) => position));
