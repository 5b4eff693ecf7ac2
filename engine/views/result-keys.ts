// A key that names a result column is printed as that column's expression or position, since the name may come to mean another.
import type { SelectStmt } from 'libpg-query';
import { type Ast, allAs, as, stringsOf } from '../sql/ast.ts';
import type { PinnedColumn } from './stored-query.ts';

type Result = Readonly<{ name?: string; column?: Ast }>;

/** For ORDER BY and DISTINCT ON, which look among the results first. */
export function byPosition(select: SelectStmt, key: Ast): Ast {
  const [name, more] = stringsOf(as(key, 'ColumnRef')?.fields);
  if (name === undefined || more !== undefined) return key;
  let first = select;
  while (first.larg) first = first.larg;
  const results = allAs(first.targetList, 'ResTarget').flatMap(({ name, val }): Result | Result[] => {
    const { pin } = (as(val, 'ColumnRef') ?? {}) as PinnedColumn;
    return (
      pin?.map((found) => ({ name: name ?? found.name, column: { ColumnRef: { pin: [found] } } as Ast })) ?? { name }
    );
  });
  const at = results.findIndex((result) => result.name === name);
  if (at < 0 || results.some((result) => result.name === undefined)) return key;
  return (first === select && results[at]?.column) || { A_Const: { ival: { ival: at + 1 } } };
}

/** GROUP BY looks among the results only for a name that is not a column's. */
export const groupKey = (select: SelectStmt, key: Ast): Ast =>
  (as(key, 'ColumnRef') as PinnedColumn | undefined)?.pin ? key : byPosition(select, key);
