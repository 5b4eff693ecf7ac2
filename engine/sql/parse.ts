import { type FuncCall, hasSqlDetails, loadModule, parseSync, type TypeName } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { type Ast, allAs, as, eachNode, kindOf, syntaxError } from './ast.ts';

/** Must resolve before anything is parsed. */
export const loadParser = (): Promise<void> => loadModule();

/** The parser reports no SQLSTATE, and a few of its errors are not syntax errors. */
function codeOf(message: string, at: string): string {
  if (message.startsWith('invalid byte sequence')) return SqlState.characterNotInRepertoire;
  if (message === 'invalid Unicode escape' && /^\\u/i.test(at)) return SqlState.invalidEscapeSequence;
  if (/^frame (start|end)/.test(message)) return SqlState.windowingError;
  if (/^precision for type float|^time zone interval/.test(message)) return SqlState.invalidParameterValue;
  if (/not (yet )?(implemented|supported)|cannot be marked|only supported for|cannot include schema/.test(message))
    return SqlState.featureNotSupported;
  if (/memory exhausted|stack depth/.test(message)) return SqlState.statementTooComplex;
  return SqlState.syntaxError;
}

/** The parser, unlike PostgreSQL's own, takes a parameter for a setting's value, a password or a payload. */
function refuseMisplacedParameters(statement: Ast): void {
  if (/^(Select|Insert|Update|Delete|Merge)Stmt$/.test(kindOf(statement))) return;
  eachNode(statement, (node, key) => {
    const isSetting = key === 'VariableSetStmt' || key === 'setstmt';
    const values = isSetting ? node.args : [node.defname === 'password' ? node.arg : node.payload_param];
    eachNode(values, ({ number, location }, kind) => {
      if (kind === 'ParamRef') throw syntaxError(`syntax error at or near "$${number}"`, location as number);
    });
  });
}

const texts = new WeakMap<Ast, string>();

/** The text of a statement that `parse` gave. */
export const textOf = (statement: Ast): string | undefined => texts.get(statement);

/** Locations in the trees are byte offsets into the whole of `sql`. */
export function parse(sql: string): Ast[] {
  if (sql === '') return [];
  try {
    const { stmts = [] } = parseSync(sql);
    const bytes = stmts.length > 1 ? Buffer.from(sql) : undefined;
    return stmts.flatMap(({ stmt, stmt_location: start = 0, stmt_len: length }) => {
      if (!stmt) return [];
      refuseMisplacedParameters(stmt);
      texts.set(stmt, bytes?.toString('utf8', start, length ? start + length : undefined) ?? sql);
      return stmt;
    });
  } catch (error) {
    if (!hasSqlDetails(error)) throw error;
    const position = error.sqlDetails?.cursorPosition ?? 0;
    // An error's position, unlike a tree's, counts code points.
    const before = [...sql.slice(0, 2 * position)].slice(0, position).join('');
    throw new SqlError(codeOf(error.message, sql.slice(before.length)), error.message, {
      location: Buffer.byteLength(before),
    });
  }
}

const BEFORE_EXPRESSION = 'SELECT ';

export function parseExpression(text: string): Ast {
  return must(allAs(as(parse(BEFORE_EXPRESSION + text)[0], 'SelectStmt')?.targetList, 'ResTarget')[0]?.val);
}

/** A call that lists every argument, so that a routine with more parameters, which have defaults, is not meant. */
export type SpelledOut = FuncCall & { isSpelledOut?: boolean };

/** The calls and type names in a tree. */
function namedIn(tree: unknown): (SpelledOut & TypeName)[] {
  if (typeof tree !== 'object' || tree === null) return [];
  const inner = Object.values(tree).flatMap(namedIn);
  return 'funcname' in tree || 'names' in tree ? [tree as SpelledOut & TypeName, ...inner] : inner;
}

const bareName = ({ funcname, names }: FuncCall & TypeName) => [funcname, names].find((name) => name?.length === 1);

/**
 * For the catalog's expressions and the binder's own, where a name without a schema is built in. Whoever uses a
 * constraint or a default so cannot change its meaning, by a search path or by a function or a type of the same name.
 */
export function parseStored(text: string): Ast {
  const tree = parseExpression(text);
  for (const node of namedIn(tree)) {
    bareName(node)?.unshift({ String: { sval: 'pg_catalog' } });
    if (node.funcname) node.isSpelledOut = true;
  }
  return tree;
}

/** The same for a stored expression that becomes a part of a query's text. */
export function withSchemas(text: string): string {
  const bytes = Buffer.from(text);
  const starts = namedIn(parseExpression(text))
    .filter(bareName)
    .map(({ location = 0 }) => location - BEFORE_EXPRESSION.length)
    .sort((a, b) => a - b);
  return [0, ...starts].map((start, i) => bytes.toString('utf8', start, starts[i])).join('pg_catalog.');
}
