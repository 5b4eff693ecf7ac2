import { type Ast, allAs, as, stringsOf } from './ast.ts';

/** A weak name, such as a cast's type, gives way to a strong one inside it. */
type Guess = readonly [name: string | undefined, strong: boolean];

const NONE: Guess = [undefined, false];

function guess(node: Ast | undefined): Guess {
  if (!node) return NONE;
  const lastString = (nodes?: Ast[]): Guess | undefined =>
    stringsOf(nodes).length > 0 ? [stringsOf(nodes).at(-1), true] : undefined;
  const strongOr = (inner: Guess, weak?: string): Guess => (inner[1] ? inner : [weak, false]);
  if ('ColumnRef' in node) return lastString(node.ColumnRef.fields) ?? NONE;
  if ('A_Indirection' in node) return lastString(node.A_Indirection.indirection) ?? guess(node.A_Indirection.arg);
  if ('FuncCall' in node) return lastString(node.FuncCall.funcname) ?? NONE;
  if ('A_Expr' in node) return node.A_Expr.kind === 'AEXPR_NULLIF' ? ['nullif', true] : NONE;
  if ('TypeCast' in node) return strongOr(guess(node.TypeCast.arg), stringsOf(node.TypeCast.typeName?.names).at(-1));
  if ('CollateClause' in node) return guess(node.CollateClause.arg);
  if ('CaseExpr' in node) return strongOr(guess(node.CaseExpr.defresult), 'case');
  if ('A_Const' in node) return node.A_Const.boolval ? ['?column?', false] : NONE;
  if ('A_ArrayExpr' in node) return ['array', true];
  if ('RowExpr' in node) return ['row', true];
  if ('CoalesceExpr' in node) return ['coalesce', true];
  if ('GroupingFunc' in node) return ['grouping', true];
  if ('MinMaxExpr' in node) return [node.MinMaxExpr.op === 'IS_GREATEST' ? 'greatest' : 'least', true];
  if ('SQLValueFunction' in node) return [node.SQLValueFunction.op?.replace(/^SVFOP_|_N$/g, '').toLowerCase(), true];
  if (!('SubLink' in node)) return NONE;
  const { subLinkType, subselect } = node.SubLink;
  if (subLinkType === 'EXISTS_SUBLINK' || subLinkType === 'ARRAY_SUBLINK')
    return [subLinkType.replace('_SUBLINK', '').toLowerCase(), true];
  if (subLinkType !== 'EXPR_SUBLINK') return NONE;
  let select = as(subselect, 'SelectStmt');
  while (select?.larg) select = select.larg;
  const [first] = allAs(select?.targetList, 'ResTarget');
  return [select?.valuesLists ? 'column1' : (first?.name ?? guess(first?.val)[0]), true];
}

/** The name that PostgreSQL gives a result column that has no alias. */
export const columnNameOf = (node: Ast): string => guess(node)[0] ?? '?column?';
