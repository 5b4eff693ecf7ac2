// Helpers for libpg-query's parse tree, in which a node is an object with one key: its kind.
import type { DefElem, Node, RangeVar } from 'libpg-query';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { QualifiedName } from '../../catalog/schema/names.ts';

export type Ast = Node;
type KeysOf<T> = T extends unknown ? keyof T : never;
export type AstKind = KeysOf<Ast>;
export type AstOf<K extends AstKind> = Extract<Ast, Record<K, unknown>>[K];

export function kindOf(node: Ast): AstKind {
  for (const kind in node) return kind as AstKind;
  throw new Error('an empty parse node');
}

export const as = <K extends AstKind>(node: Ast | undefined, kind: K): AstOf<K> | undefined =>
  (node as Record<K, AstOf<K>> | undefined)?.[kind];

export const allAs = <K extends AstKind>(nodes: readonly Ast[] | undefined, kind: K): AstOf<K>[] =>
  (nodes ?? []).map((node) => as(node, kind)).filter((node) => node !== undefined);

export const itemsOf = (node: Ast | undefined): Ast[] => as(node, 'List')?.items ?? [];

export const stringsOf = (nodes: readonly Ast[] | undefined): string[] =>
  allAs(nodes, 'String').map(({ sval }) => sval ?? '');

export const locationOf = (node: Ast | undefined): number | undefined =>
  node && (Object.values(node)[0] as { location?: number } | undefined)?.location;

export const syntaxError = (message: string, location?: number): SqlError =>
  new SqlError(SqlState.syntaxError, message, { location });

export function qualifiedName(parts: readonly string[]): QualifiedName {
  if (parts.length > 3) throw syntaxError(`improper qualified name (too many dotted names): ${parts.join('.')}`);
  return { database: parts.at(-3), schema: parts.at(-2), name: parts.at(-1) ?? '' };
}

export const nameOfRange = ({ catalogname, schemaname, relname = '' }: RangeVar): QualifiedName => ({
  database: catalogname,
  schema: schemaname,
  name: relname,
});

/** A constant or an option's value as text. The tree leaves out zero, false and the empty string. */
export function literalText(node: Ast | undefined): string | undefined {
  const { ival, fval, sval, boolval } = as(node, 'A_Const') ?? {
    ival: as(node, 'Integer'),
    fval: as(node, 'Float'),
    sval: as(node, 'String'),
    boolval: as(node, 'Boolean'),
  };
  if (ival) return String(ival.ival ?? 0);
  if (sval) return sval.sval ?? '';
  if (boolval) return String(boolval.boolval ?? false);
  const typeName = as(node, 'TypeName');
  return typeName ? stringsOf(typeName.names).join('.') : fval?.fval;
}

/** An option that is given without a value is `true`. */
export const optionsOf = (nodes: readonly Ast[] | undefined): [name: string, value: string][] =>
  allAs(nodes, 'DefElem').map(({ defname = '', arg }: DefElem) => [defname, literalText(arg) ?? 'true']);

/** Where the parser's names are not SQL's words. */
const SPELLED_OUT: Readonly<Record<string, string>> = {
  'SEC LABEL': 'SECURITY LABEL',
  'CHECK POINT': 'CHECKPOINT',
  'TABLE SPACE': 'TABLESPACE',
  'STATISTIC EXT': 'STATISTICS',
  'OBJECT DEPENDS': '... DEPENDS ON EXTENSION',
  AM: 'ACCESS METHOD',
  COLL: 'COLLATION VERSION',
  FDW: 'FOREIGN DATA WRAPPER',
  OP: 'OPERATOR',
  PLANG: 'LANGUAGE',
  STATS: 'STATISTICS',
  TRIG: 'TRIGGER',
  TSCONFIGURATION: 'TEXT SEARCH CONFIGURATION',
  TSDICTIONARY: 'TEXT SEARCH DICTIONARY',
  TSPARSER: 'TEXT SEARCH PARSER',
  TSTEMPLATE: 'TEXT SEARCH TEMPLATE',
};
const SHORTENED = new RegExp(`\\b(${Object.keys(SPELLED_OUT).join('|')})\\b`, 'g');

/** `CreateTableAsStmt` as `CREATE TABLE AS`, for messages. */
export const describeKind = (kind: string): string =>
  kind === 'RuleStmt'
    ? 'CREATE RULE'
    : kind
        .replace(/Stmt$|^(A_|AT_|OBJECT_|CONSTR_)/g, '')
        .replace(/([a-z])([A-Z])|_/g, '$1 $2')
        .toUpperCase()
        .replace(SHORTENED, (words) => SPELLED_OUT[words] as string);

/** Whether a tree has a node, or a field, of this name anywhere in it. */
export const someNode = (tree: unknown, key: string): boolean =>
  typeof tree === 'object' &&
  tree !== null &&
  (key in tree || Object.values(tree).some((child) => someNode(child, key)));

type Tree = Record<string, unknown>;

/** Calls `visit` on every object in a tree, with the key that holds it, outermost first. A stored query's notes are left out. */
export function eachNode(tree: unknown, visit: (node: Tree, key: string) => void, key = ''): void {
  if (typeof tree !== 'object' || tree === null || key === 'pin' || key === 'noted') return;
  if (!Array.isArray(tree)) visit(tree as Tree, key);
  for (const [name, child] of Object.entries(tree)) eachNode(child, visit, Array.isArray(tree) ? key : name);
}
