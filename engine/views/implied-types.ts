// The types that binding gave to a stored query's expressions, which its definition spells out as PostgreSQL's does.
import { FIRST_USER_OID } from '../../catalog/schema/objects.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { argsOf, type Expr } from '../algebra/expression.ts';
import { type Ast, as, itemsOf } from '../sql/ast.ts';

interface Notes {
  /** What it is cast to, though no cast is written. For NULL, its type. */
  castTo?: TypeId;
  /** For a CASE, its own type. For BETWEEN, and an IN whose list is one array, the type that it compares. */
  type?: TypeId;
}

const fieldsOf = (node: Ast) => Object.values(node)[0] as { noted?: Notes };

export const notesOn = (node: Ast): Notes => fieldsOf(node).noted ?? {};

/** A user's type is left out, since it could be dropped without the query's knowing. */
function note(node: Ast, key: keyof Notes, type: TypeId): void {
  if (type < FIRST_USER_OID && type !== RECORD_OID && type !== unknown.oid)
    fieldsOf(node).noted = { ...notesOn(node), [key]: type };
}

function operandsOf(node: Ast, bound: Expr): readonly (Ast | undefined)[] {
  if ('FuncCall' in node)
    return bound.kind === 'call' && /^(\w+\(|#)/.test(bound.fn) && !node.FuncCall.func_variadic
      ? (node.FuncCall.args ?? [])
      : [];
  if (!('A_Expr' in node)) return (as(node, 'CoalesceExpr') ?? as(node, 'MinMaxExpr'))?.args ?? [];
  const { kind = '', lexpr, rexpr } = node.A_Expr;
  if (kind === 'AEXPR_IN') return bound.kind === 'in' ? [lexpr, ...itemsOf(rexpr)] : [];
  const isPlain = /^AEXPR_(OP|I?LIKE|SIMILAR)$/.test(kind) && (bound.kind === 'call' || bound.kind === 'compare');
  return isPlain && !as(lexpr, 'RowExpr') ? [lexpr ?? [], rexpr].flat() : [];
}

export function noteTypes(node: Ast, whole: Expr): void {
  const bound = as(node, 'A_Expr')?.kind === 'AEXPR_IN' && whole.kind === 'not' ? whole.args[0] : whole;
  const [written, args] = [operandsOf(node, bound), argsOf(bound)];
  const [lower] = as(node, 'A_Expr')?.kind === 'AEXPR_BETWEEN' ? args : [];
  if (lower?.kind === 'compare') note(node, 'type', lower.args[0].type);
  if ('CaseExpr' in node) note(node, 'type', bound.type);
  if (written.length !== args.length || written.some((operand) => as(operand, 'NamedArgExpr'))) return;
  if (bound.kind === 'in' && args[1]) note(node, 'type', args[1].type);
  for (const [i, arg] of args.entries()) {
    const operand = written[i];
    if (operand && ((arg.kind === 'cast' && !arg.explicit) || as(operand, 'A_Const')?.isnull))
      note(operand, 'castTo', arg.type);
  }
}
