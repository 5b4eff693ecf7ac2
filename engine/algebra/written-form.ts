// Some constructs are bound as a combination of others. They are printed as they were written, for as long as
// nothing has rewritten them.
import type { DeparseStyle } from './deparse.ts';
import type { Expr } from './expression.ts';

type Form = (text: (part: Expr) => string, style: DeparseStyle) => string;

export const writtenForms = new WeakMap<Expr, Form>();

export function writtenAs(expr: Expr, form: Form): Expr {
  const own = { ...expr };
  writtenForms.set(own, form);
  return own;
}
