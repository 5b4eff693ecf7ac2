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

/** In any part of a parse tree, except where an inner WITH query takes the name. */
export function referencesTo(name: string, tree: unknown, within?: string): Reference[] {
  if (typeof tree !== 'object' || tree === null) return [];
  const { RangeVar: range, withClause } = tree as { RangeVar?: RangeVar; withClause?: WithClause };
  if (range) return range.relname === name && range.schemaname === undefined ? [{ range, within }] : [];
  const inner = allAs(withClause?.ctes, 'CommonTableExpr');
  const shadow = inner.findIndex(({ ctename }) => ctename === name);
  if (shadow >= 0) return withClause?.recursive ? [] : referencesTo(name, inner.slice(0, shadow + 1), within);
  return Object.entries(tree).flatMap(([key, part]) => referencesTo(name, part, restrictionOn(key, tree) ?? within));
}
