// The SQL/JSON path language: from text to a tree, and back.
import { SqlError, SqlState, unsupported } from '../errors.ts';
import { regexOf } from '../regex/regex.ts';
import { negateDecimal, parseDecimal } from '../types/decimal.ts';
import { formatJson, isNumber, JSON_NULL, type Json } from './value.ts';

export type Method = 'type' | 'size' | 'abs' | 'floor' | 'ceiling' | 'double' | 'keyvalue' | 'datetime';

export type Accessor = Readonly<
  | { kind: 'key'; key: string }
  | { kind: 'anyKey' | 'anyElement' }
  /** Infinity is `last`. */
  | { kind: 'descendants'; first: number; last: number }
  | { kind: 'elements'; ranges: readonly (readonly [from: PathNode, to?: PathNode])[] }
  | { kind: 'filter'; condition: PathNode }
  | { kind: 'method'; name: Method; template?: string }
>;

export type PathNode = Readonly<
  | { kind: 'literal'; value: Json }
  | { kind: '$' | '@' | 'last' }
  | { kind: 'variable'; name: string }
  | { kind: 'access'; start: PathNode; accessors: readonly Accessor[] }
  | { kind: 'sign'; op: string; operand: PathNode }
  | { kind: 'arithmetic' | 'comparison' | 'logic'; op: string; left: PathNode; right: PathNode }
  | { kind: 'not' | 'exists' | 'isUnknown'; operand: PathNode }
  | { kind: 'regex'; operand: PathNode; source: string; flags: string }
>;

export interface JsonPath {
  readonly lax: boolean;
  readonly root: PathNode;
}

const isPredicate = ({ kind }: PathNode): boolean => /comparison|logic|not|exists|isUnknown|regex/.test(kind);

const PRIORITIES = new Map<string, number>(
  [['||'], ['&&'], ['==', '!=', '<', '<=', '>', '>=', 'starts with'], ['+', '-'], ['*', '/', '%']].flatMap((ops, i) =>
    ops.map((op) => [op, i] as const),
  ),
);
const [COMPARISON, SIGN, PRIMARY] = [2, 5, 6];
const METHODS = /^(type|size|abs|floor|ceiling|double|keyvalue|datetime)$/;
const LITERALS = new Map<string, Json>(Object.entries({ true: true, false: false, null: JSON_NULL }));
const MAX_DEPTH = 500;

/** The flags of `like_regex` as those of `regexOf`. */
export function regexLetters(flags: string): string {
  const letters = flags.includes('i') ? 'i' : '';
  if (flags.includes('q')) return `${letters}q`;
  if (flags.includes('x')) throw unsupported('XQuery "x" flag (expanded regular expressions)');
  return letters + (flags.includes('m') ? (flags.includes('s') ? 'w' : 'n') : flags.includes('s') ? 's' : 'p');
}

interface Token {
  readonly kind: 'mark' | 'word' | 'string' | 'variable' | 'number';
  readonly text: string;
}

const syntaxError = (problem: string) => new SqlError(SqlState.syntaxError, `${problem} of jsonpath input`);

const ORDINARY = String.raw`[^?%$.[\]{}()|&!=<>@#,*:\-+/\\" \t\n\r\f]`;
const TOKEN = new RegExp(
  String.raw`(?:[ \t\n\r\f]|/\*[^]*?\*/)+|(\$?)"((?:[^"\\]|\\.)*)"|\$(${ORDINARY}+)` +
    String.raw`|((?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)(${ORDINARY}*)` +
    String.raw`|((?:${ORDINARY}|\\u\{\w*\}|\\.)+)|(&&|\|\||\*\*|[<>=!]=|<>|(?!/\*)[^"\\])`,
  'y',
);
const CONTROLS: Readonly<Record<string, string>> = { b: '\b', f: '\f', n: '\n', r: '\r', t: '\t', v: '\v' };

function resolveEscapes(written: string): string {
  const text = written.replace(
    /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|(.))/g,
    (_, x, u, braced, other) => {
      const point = Number.parseInt(x ?? u ?? braced, 16);
      if (other === 'x' || other === 'u' || point > 0x10ffff) throw syntaxError('invalid escape sequence');
      if (point === 0) throw new SqlError(SqlState.untranslatableCharacter, 'unsupported Unicode escape sequence');
      return other ? (CONTROLS[other] ?? other) : String.fromCodePoint(point);
    },
  );
  if (/\p{Surrogate}/u.test(text))
    throw new SqlError(SqlState.invalidTextRepresentation, 'invalid input syntax for type jsonpath');
  return text;
}

function tokenize(source: string): Token[] {
  const tokens: Token[] = [];
  for (TOKEN.lastIndex = 0; TOKEN.lastIndex < source.length; ) {
    const match = TOKEN.exec(source);
    if (!match) throw syntaxError('unexpected end');
    const [whole, dollar, quoted, variable, number, junk, word, mark] = match;
    // Digits run into a name where two or more ordinary characters follow them.
    if (junk && (junk.length === 1 || /[.+-]/.test(whole)))
      throw syntaxError(`trailing junk after numeric literal at or near "${whole}"`);
    if (quoted !== undefined) tokens.push({ kind: dollar ? 'variable' : 'string', text: resolveEscapes(quoted) });
    else if (variable) tokens.push({ kind: 'variable', text: variable });
    else if (word || junk) tokens.push({ kind: 'word', text: resolveEscapes(whole) });
    else if (number) tokens.push({ kind: 'number', text: number });
    else if (mark) tokens.push({ kind: 'mark', text: mark === '<>' ? '!=' : mark });
  }
  return tokens;
}

class Parser {
  #at = 0;
  #depth = 0;
  #filters = 0;
  #subscripts = 0;

  constructor(private readonly tokens: readonly Token[]) {}

  parse(): JsonPath {
    const lax = !this.#eat('strict');
    if (lax) this.#eat('lax');
    const root = this.#binary(0);
    if (this.#at < this.tokens.length) throw this.#error();
    return { lax, root };
  }

  #error(): SqlError {
    const token = this.tokens[this.#at];
    return syntaxError(`syntax error at ${token ? `or near "${token.text}"` : 'end'}`);
  }

  /** The next mark or keyword. */
  get #next(): string {
    const token = this.tokens[this.#at];
    return token?.kind === 'mark' || token?.kind === 'word' ? token.text.toLowerCase() : '';
  }

  #eat(text: string): boolean {
    const found = this.#next === text;
    if (found) this.#at++;
    return found;
  }

  #expect(text: string): void {
    if (!this.#eat(text)) throw this.#error();
  }

  #take(kind: Token['kind']): string | undefined {
    return this.tokens[this.#at]?.kind === kind ? this.tokens[this.#at++]?.text : undefined;
  }

  #required(kind: Token['kind']): string {
    const text = this.#take(kind);
    if (text === undefined) throw this.#error();
    return text;
  }

  #typed(node: PathNode, predicate: boolean): PathNode {
    if (isPredicate(node) !== predicate) throw this.#error();
    return node;
  }

  #parenthesized(predicate: boolean): PathNode {
    this.#expect('(');
    const node = this.#typed(this.#binary(0), predicate);
    this.#expect(')');
    return node;
  }

  #deeper(): void {
    if (++this.#depth > MAX_DEPTH) throw new SqlError(SqlState.statementTooComplex, 'jsonpath is nested too deeply');
  }

  #binary(least: number): PathNode {
    const depth = this.#depth;
    for (let left = this.#unary(); ; this.#deeper()) {
      const op = this.#next === 'starts' ? 'starts with' : this.#next;
      const priority = op === 'like_regex' ? COMPARISON : (PRIORITIES.get(op) ?? -1);
      if (priority < least) {
        this.#depth = depth;
        return left;
      }
      const logical = priority < COMPARISON;
      this.#typed(left, logical);
      this.#at++;
      if (op === 'like_regex') left = this.#regex(left);
      else {
        const right = op === 'starts with' ? this.#prefix() : this.#typed(this.#binary(priority + 1), logical);
        left = { kind: logical ? 'logic' : priority === COMPARISON ? 'comparison' : 'arithmetic', op, left, right };
      }
    }
  }

  #prefix(): PathNode {
    this.#expect('with');
    const name = this.#take('variable');
    return name === undefined ? { kind: 'literal', value: this.#required('string') } : { kind: 'variable', name };
  }

  #regex(operand: PathNode): PathNode {
    const source = this.#required('string');
    const flags = this.#eat('flag') ? this.#required('string') : '';
    if (/[^ismxq]/.test(flags)) throw syntaxError(`unrecognized flag in "${flags}"`);
    regexOf(source, regexLetters(flags));
    return { kind: 'regex', operand, source, flags: [...'ismxq'].filter((flag) => flags.includes(flag)).join('') };
  }

  #unary(): PathNode {
    this.#deeper();
    const op = this.#next;
    if (this.#eat('!'))
      return { kind: 'not', operand: this.#next === 'exists' ? this.#unary() : this.#parenthesized(true) };
    if (this.#eat('exists')) return { kind: 'exists', operand: this.#parenthesized(false) };
    if (this.#eat('+') || this.#eat('-')) {
      const operand = this.#typed(this.#unary(), false);
      if (operand.kind !== 'literal' || !isNumber(operand.value)) return { kind: 'sign', op, operand };
      return op === '+' ? operand : { kind: 'literal', value: negateDecimal(operand.value) };
    }
    const start = this.#primary();
    if (isPredicate(start) && this.#eat('is')) {
      this.#expect('unknown');
      return { kind: 'isUnknown', operand: start };
    }
    const accessors: Accessor[] = [];
    for (let each = this.#accessor(); each; each = this.#accessor()) accessors.push(each);
    if (accessors.length === 0) return start;
    return start.kind === 'access'
      ? { ...start, accessors: [...start.accessors, ...accessors] }
      : { kind: 'access', start, accessors };
  }

  #primary(): PathNode {
    if (this.#eat('(')) {
      const inner = this.#binary(0);
      this.#expect(')');
      return inner;
    }
    if (this.#eat('$')) return { kind: '$' };
    if (this.#next === '@' && this.#filters === 0)
      throw new SqlError(SqlState.syntaxError, '@ is not allowed in root expressions');
    if (this.#eat('@')) return { kind: '@' };
    if (this.#next === 'last' && this.#subscripts === 0)
      throw new SqlError(SqlState.syntaxError, 'LAST is allowed only in array subscripts');
    if (this.#eat('last')) return { kind: 'last' };
    const { kind, text = '' } = this.tokens[this.#at] ?? {};
    const value = kind === 'string' ? text : kind === 'number' ? parseDecimal(text) : LITERALS.get(text);
    if (value === undefined && kind !== 'variable') throw this.#error();
    this.#at++;
    return kind === 'variable' || value === undefined ? { kind: 'variable', name: text } : { kind: 'literal', value };
  }

  #accessor(): Accessor | undefined {
    if (this.#eat('[')) return this.#elements();
    if (this.#eat('?')) {
      this.#filters++;
      const condition = this.#parenthesized(true);
      this.#filters--;
      return { kind: 'filter', condition };
    }
    if (!this.#eat('.')) return undefined;
    if (this.#eat('*')) return { kind: 'anyKey' };
    if (this.#eat('**')) return this.#descendants();
    const name = this.#next;
    const key = this.#take('word') ?? this.#required('string');
    if (!METHODS.test(name) || !this.#eat('(')) return { kind: 'key', key };
    const template = name === 'datetime' ? this.#take('string') : undefined;
    this.#expect(')');
    return { kind: 'method', name: name as Method, template };
  }

  #descendants(): Accessor {
    if (!this.#eat('{')) return { kind: 'descendants', first: 0, last: Infinity };
    const level = () => {
      const number = this.#eat('last') ? Infinity : Number(this.#required('number'));
      if (Math.floor(number) !== number) throw this.#error();
      return number;
    };
    const first = level();
    const last = this.#eat('to') ? level() : first;
    this.#expect('}');
    return { kind: 'descendants', first, last };
  }

  #elements(): Accessor {
    const ranges: [PathNode, PathNode?][] = [];
    const subscript = () => this.#typed(this.#binary(0), false);
    this.#subscripts++;
    if (!this.#eat('*')) {
      do ranges.push([subscript(), this.#eat('to') ? subscript() : undefined]);
      while (this.#eat(','));
    }
    this.#subscripts--;
    this.#expect(']');
    return ranges.length === 0 ? { kind: 'anyElement' } : { kind: 'elements', ranges };
  }
}

export function parsePath(source: string): JsonPath {
  const tokens = tokenize(source);
  if (tokens.length === 0)
    throw new SqlError(SqlState.invalidTextRepresentation, `invalid input syntax for type jsonpath: "${source}"`);
  return new Parser(tokens).parse();
}

const priorityOf = (node: PathNode): number =>
  node.kind === 'sign' ? SIGN : 'left' in node ? (PRIORITIES.get(node.op) ?? 0) : PRIMARY;

function accessorText(accessor: Accessor): string {
  switch (accessor.kind) {
    case 'key':
      return `.${formatJson(accessor.key)}`;
    case 'anyKey':
      return '.*';
    case 'anyElement':
      return '[*]';
    case 'descendants': {
      const levels = [...new Set([accessor.first, accessor.last])].join(' to ').replaceAll('Infinity', 'last');
      return levels === '0 to last' ? '.**' : `.**{${levels}}`;
    }
    case 'elements':
      return `[${accessor.ranges.map(([from, to]) => nodeText(from) + (to ? ` to ${nodeText(to)}` : ''))}]`;
    case 'filter':
      return `?(${nodeText(accessor.condition)})`;
    case 'method':
      return `.${accessor.name}(${accessor.template === undefined ? '' : formatJson(accessor.template)})`;
  }
}

function nodeText(node: PathNode, bracketed = false): string {
  const operand = (inner: PathNode) => nodeText(inner, priorityOf(inner) <= priorityOf(node));
  const wrap = (text: string) => (bracketed ? `(${text})` : text);
  switch (node.kind) {
    case '$':
    case '@':
    case 'last':
      return node.kind;
    case 'literal':
      return formatJson(node.value);
    case 'variable':
      return `$${formatJson(node.name)}`;
    case 'access': {
      const { start } = node;
      const isBare =
        start.kind === 'literal' ? !isNumber(start.value) : priorityOf(start) === PRIMARY && !isPredicate(start);
      return (isBare ? nodeText(start) : `(${nodeText(start)})`) + node.accessors.map(accessorText).join('');
    }
    case 'sign':
      return wrap(node.op + operand(node.operand));
    case 'not':
      return `!(${nodeText(node.operand)})`;
    case 'exists':
      return `exists (${nodeText(node.operand)})`;
    case 'isUnknown':
      return `(${nodeText(node.operand)}) is unknown`;
    case 'regex':
      return wrap(
        `${operand(node.operand)} like_regex ${formatJson(node.source)}${node.flags && ` flag "${node.flags}"`}`,
      );
    default:
      return wrap(`${operand(node.left)} ${node.op} ${operand(node.right)}`);
  }
}

export const formatPath = ({ lax, root }: JsonPath): string => (lax ? '' : 'strict ') + nodeText(root, true);
