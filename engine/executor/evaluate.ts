// Expressions compiled on their own, outside any plan's loop.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { ColumnRef, Expr } from '../algebra/expression.ts';
import type { Evaluator } from './compile.ts';
import { evaluator } from './compile.ts';
import { expressionCode } from './expression-code.ts';
import type { Frame } from './frame.ts';
import { Program } from './program.ts';

export const compileExpressions = (
  catalog: Catalog,
  input: readonly ColumnRef[],
  expressions: readonly Expr[],
): Evaluator => evaluator(catalog, input, expressions, expressionCode);

/** For an expression that reads no input and never waits, such as a key bound. */
export function compileValue(catalog: Catalog, expr: Expr): (frame: Frame) => Value {
  if (expr.kind === 'const') return () => expr.value;
  if (expr.kind === 'param') return (frame) => frame.params[expr.index] ?? null;
  if (expr.kind === 'column') return (frame) => frame.outer[expr.id] ?? null;
  const program = new Program(catalog);
  program.mayPause = false;
  return program.build('function', 'frame', `return ${expressionCode(program, expr)};`);
}
