// Finds where a WITH query's name is used, since a recursive one may refer to itself only in certain places.
import type { JoinExpr, RangeVar, SelectStmt, WithClause } from 'libpg-query';
import { allAs } from './ast.ts';

export interface Reference {
  readonly range: RangeVar;
  /** Set where a recursive reference may not stand, as it reads in "must not appear within ...". */
  readonly within?: string;
}

function restrictionOn(key: string, node: JoinExpr & SelectStmt): string | undefined {
  if (key === 'SubLink') return 'a subquery';
  if (key !== 'larg' && key !== 'rarg') return undefined;
  if (node.jointype === 'JOIN_FULL' || node.jointype === (key === 'larg' ? 'JOIN_RIGHT' : 'JOIN_LEFT'))
    return 'an outer join';
  if (node.op === 'SETOP_INTERSECT' && node.all) return 'INTERSECT';
  return node.op === 'SETOP_EXCEPT' && (node.all || key === 'rarg') ? 'EXCEPT' : undefined;
}

/** The names that a WITH query outside a part of a parse tree could answer to: those that no inner one takes. */
export function freeReferences(root: unknown, place?: string): Reference[] {
  const found: Reference[] = [];
  const taken = new Set<string | undefined>();
  const visit = (tree: unknown, within: string | undefined): void => {
    if (typeof tree !== 'object' || tree === null) return;
    const { RangeVar: range, withClause } = tree as { RangeVar?: RangeVar; withClause?: WithClause };
    if (range)
      return void (range.schemaname === undefined && !taken.has(range.relname) && found.push({ range, within }));
    const inner = allAs(withClause?.ctes, 'CommonTableExpr');
    const names = inner.map(({ ctename }) => ctename).filter((name) => !taken.has(name));
    if (withClause?.recursive) for (const name of names) taken.add(name);
    for (const query of inner) {
      visit(query, within);
      taken.add(query.ctename);
    }
    for (const [key, part] of Object.entries(tree))
      if (part !== withClause) visit(part, restrictionOn(key, tree) ?? within);
    for (const name of names) taken.delete(name);
  };
  visit(root, place);
  return found;
}

export const referencesTo = (name: string, tree: unknown, within?: string): Reference[] =>
  freeReferences(tree, within).filter(({ range }) => range.relname === name);
