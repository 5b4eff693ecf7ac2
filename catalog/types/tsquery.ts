import { clientBytes } from '../encodings.ts';
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { ByteCursor, bigEndian, Cursor, MAX_POSITION, quoteLexeme, WEIGHT_LETTERS } from '../search/syntax.ts';
import { integerKey, textKey } from './key.ts';
import { compareNative, defineType } from './type.ts';

/** `weights` has a bit for each weight that it accepts, and is 0 for any. */
export type Term = Readonly<{ op: 'term'; word: string; prefix: boolean; weights: number }>;
export type Binary = Readonly<{ op: '&' | '|' | '<'; distance: number; left: QueryNode; right: QueryNode }>;
/** A term with no word stands for a stop word, until `withoutStopWords` takes it out. */
export type QueryNode = Term | Binary | Readonly<{ op: '!'; operand: QueryNode }>;

export interface TsQuery {
  readonly root: QueryNode | null;
}

const PRIORITIES = { '|': 1, '&': 2, '<': 3, '!': 4, term: 5 };
const OPERATOR_CODES = ['term', '!', '&', '|', '<'] as const;
const MAX_DEPTH = 1000;

export const joinNodes = (op: Binary['op'], left: QueryNode, right: QueryNode, distance = 1): Binary => ({
  op,
  distance: op === '<' ? distance : 0,
  left,
  right,
});

export function checkDistance(distance: number): number {
  if (distance >= 0 && distance <= MAX_POSITION + 1) return distance;
  const message = `distance in phrase operator must be an integer value between zero and ${MAX_POSITION + 1} inclusive`;
  throw new SqlError(SqlState.invalidParameterValue, message);
}

function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new SqlError(SqlState.statementTooComplex, 'text-search query is nested too deeply');
}

/** `expand` may turn each term into other ones. */
export function parseQuery(text: string, expand: (term: Term) => QueryNode = (term) => term): TsQuery {
  const cursor = new Cursor(text, 'tsquery');
  const OPERATORS = [/[ \t-\r]*(\|)/y, /[ \t-\r]*(&)/y, /[ \t-\r]*(<)(?:-|(\d+))>/y];
  function operand(depth: number): QueryNode {
    checkDepth(depth);
    if (cursor.atEnd()) throw cursor.error();
    if (cursor.take(/!/y)) return { op: '!', operand: operand(depth + 1) };
    if (cursor.take(/\(/y)) {
      const inner = chain(0, depth + 1);
      if (!cursor.take(/[ \t-\r]*\)/y)) throw cursor.error();
      return inner;
    }
    const word = cursor.lexeme(/(?!')(?:[^ \t-\r:\\!&|()<]|\\.)+/sy);
    const marks = cursor.take(/:[a-d*]*/iy)?.[0].toUpperCase() ?? '';
    const weights = [...WEIGHT_LETTERS].reduce(
      (bits, letter, weight) => bits | (Number(marks.includes(letter)) << weight),
      0,
    );
    return expand({ op: 'term', word, prefix: marks.includes('*'), weights });
  }
  function chain(level: number, depth: number): QueryNode {
    const pattern = OPERATORS[level];
    if (!pattern) return operand(depth);
    let node = chain(level + 1, depth);
    for (let found = cursor.take(pattern), links = 1; found; found = cursor.take(pattern), links++) {
      const distance = checkDistance(Number(found[2] ?? 1));
      node = joinNodes(found[1] as Binary['op'], node, chain(level + 1, depth + links), distance);
    }
    return node;
  }
  const root = cursor.atEnd() ? null : chain(0, 0);
  if (!cursor.atEnd()) throw cursor.error();
  return { root };
}

export function formatNode(node: QueryNode, least = 0): string {
  const priority = PRIORITIES[node.op];
  let text: string;
  if (node.op === 'term') {
    const marks =
      (node.prefix ? '*' : '') +
      [...WEIGHT_LETTERS]
        .filter((_, weight) => node.weights & (1 << weight))
        .reverse()
        .join('');
    text = quoteLexeme(node.word) + (marks && `:${marks}`);
  } else if (node.op === '!') text = `!${formatNode(node.operand, priority)}`;
  else {
    const symbol = node.op === '<' ? `<${node.distance === 1 ? '-' : node.distance}>` : node.op;
    text = `${formatNode(node.left, priority)} ${symbol} ${formatNode(node.right, priority + Number(node.op === '<'))}`;
  }
  return priority < least ? `( ${text} )` : text;
}

/** In PostgreSQL's stored order: each operator, then its right operand, then its left. */
export function nodesOf(root: QueryNode | null): QueryNode[] {
  const nodes: QueryNode[] = [];
  const pending = root ? [root] : [];
  for (let node = pending.pop(); node; node = pending.pop()) {
    nodes.push(node);
    if (node.op === '!') pending.push(node.operand);
    else if (node.op !== 'term') pending.push(node.left, node.right);
  }
  return nodes;
}

export const termsOf = ({ root }: TsQuery): Term[] => nodesOf(root).filter((node) => node.op === 'term');

/** PostgreSQL orders terms by this old variant of CRC-32, which shifts the other way from its table. */
function checksum(word: string): number {
  let crc = -1;
  for (const byte of Buffer.from(word)) {
    let entry = (crc >>> 24) ^ byte;
    for (let bit = 0; bit < 8; bit++) entry = entry & 1 ? (entry >>> 1) ^ 0xedb88320 : entry >>> 1;
    crc = entry ^ (crc << 8);
  }
  return ~crc;
}

function key(query: TsQuery): string {
  const nodes = nodesOf(query.root);
  const bytes = termsOf(query).reduce((sum, { word }) => sum + Buffer.byteLength(word), termsOf(query).length);
  const parts = nodes.map((node) =>
    node.op === 'term'
      ? `5${integerKey(0 - checksum(node.word))}${textKey(node.word)}`
      : `${4 - OPERATOR_CODES.indexOf(node.op)}`,
  );
  const distances = nodes.map((node) => (node.op === '<' ? integerKey(0 - node.distance) : ''));
  return integerKey(nodes.length) + integerKey(bytes) + parts.join('') + distances.join('');
}

function readNode(cursor: ByteCursor, depth: number): QueryNode {
  checkDepth(depth);
  if (cursor.number(1) === 1)
    return { op: 'term', weights: cursor.number(1) & 15, prefix: cursor.number(1) > 0, word: cursor.word() };
  const op = OPERATOR_CODES[cursor.number(1)];
  if (!op || op === 'term') throw cursor.invalid();
  if (op === '!') return { op, operand: readNode(cursor, depth + 1) };
  const distance = op === '<' ? checkDistance(cursor.number(2)) : 0;
  const right = readNode(cursor, depth + 1);
  return joinNodes(op, readNode(cursor, depth + 1), right, distance);
}

function nodeBytes(node: QueryNode, env: Env): Buffer[] {
  if (node.op === 'term') return [Buffer.of(1, node.weights, Number(node.prefix)), clientBytes(`${node.word}\0`, env)];
  return [Buffer.of(2, OPERATOR_CODES.indexOf(node.op)), ...(node.op === '<' ? [bigEndian(node.distance, 2)] : [])];
}

export const tsquery = defineType<TsQuery>({
  oid: 3615,
  arrayOid: 3645,
  name: 'tsquery',
  displayName: 'tsquery',
  category: 'U',
  byteLength: -1,
  storage: 'packed',
  parse: (text) => parseQuery(text),
  format: ({ root }) => (root ? formatNode(root) : ''),
  binary: {
    read(bytes, env) {
      const cursor = new ByteCursor(bytes, env);
      return { root: cursor.number(4) === 0 ? null : readNode(cursor, 0) };
    },
    write: ({ root }, env) =>
      Buffer.concat([bigEndian(nodesOf(root).length, 4), ...nodesOf(root).flatMap((node) => nodeBytes(node, env))]),
  },
  order: { compare: (a, b) => compareNative(key(a), key(b)), key, identity: key },
});
