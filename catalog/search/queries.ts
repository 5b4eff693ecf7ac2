// Queries from what users type, with each word turned into its lexemes.
import { type Binary, joinNodes, parseQuery, type QueryNode, type Term, type TsQuery } from '../types/tsquery.ts';
import { lexemesOf } from './words.ts';

const PLAIN: Term = { op: 'term', word: '', prefix: false, weights: 0 };

function expand(term: Term, op: Binary['op'], configuration: number): QueryNode {
  const words = lexemesOf(term.word, configuration);
  const kept = words.slice(words.findIndex(Boolean), words.findLastIndex(Boolean) + 1);
  return (
    chain(
      op,
      kept.map((word) => ({ ...term, word })),
    ) ?? PLAIN
  );
}

const chain = (op: Binary['op'], nodes: readonly QueryNode[]): QueryNode | undefined =>
  nodes.length > 0 ? nodes.reduce((left, right) => joinNodes(op, left, right)) : undefined;

/** `before` and `after` are the distances that removed words leave at a node's two ends, for the phrase around it. */
function prune(node: QueryNode): { kept?: QueryNode; before: number; after: number } {
  if (node.op === 'term') return { kept: node.word ? node : undefined, before: 0, after: 0 };
  if (node.op === '!') {
    const inner = prune(node.operand);
    return { ...inner, kept: inner.kept && { op: '!', operand: inner.kept } };
  }
  const [left, right] = [prune(node.left), prune(node.right)];
  const isPhrase = node.op === '<';
  const across = left.after + node.distance + right.before;
  if (left.kept && right.kept) {
    const kept = joinNodes(node.op, left.kept, right.kept, across);
    return { kept, before: isPhrase ? left.before : 0, after: isPhrase ? right.after : 0 };
  }
  if (!isPhrase) return left.kept || (!right.kept && left.before > right.before) ? left : right;
  return {
    kept: left.kept ?? right.kept,
    before: left.kept ? left.before : across,
    after: right.kept ? right.after : across,
  };
}

const withoutStopWords = (root: QueryNode | null | undefined): TsQuery => ({
  root: (root && prune(root).kept) ?? null,
});

/** Quotes make a phrase, `or` gives a choice and a dash negates. No input is an error. */
function webSearch(configuration: number, text: string): TsQuery {
  const choices: QueryNode[][] = [[]];
  const tokens = text.match(/-|"[^"]*"?|[^\s"!&|()<-][^\s"!&|()<:]*/g) ?? [];
  let negations = 0;
  for (const [i, token] of tokens.entries()) {
    const group = choices.at(-1) ?? [];
    if (token === '-') negations++;
    else if (/^or$/i.test(token) && group.length > 0 && negations === 0 && i < tokens.length - 1) choices.push([]);
    else {
      let node = expand({ ...PLAIN, word: token }, '<', configuration);
      for (; negations > 0; negations--) node = { op: '!', operand: node };
      group.push(node);
    }
  }
  return withoutStopWords(
    chain(
      '|',
      choices.flatMap((group) => chain('&', group) ?? []),
    ),
  );
}

export const QUERY_READERS = {
  to_tsquery: (configuration, text) =>
    withoutStopWords(parseQuery(text, (term) => expand(term, '<', configuration)).root),
  plainto_tsquery: (configuration, word) => withoutStopWords(expand({ ...PLAIN, word }, '&', configuration)),
  phraseto_tsquery: (configuration, word) => withoutStopWords(expand({ ...PLAIN, word }, '<', configuration)),
  websearch_to_tsquery: webSearch,
} satisfies Record<string, (configuration: number, text: string) => TsQuery>;
