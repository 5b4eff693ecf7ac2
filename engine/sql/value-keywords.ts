import type { SQLValueFunction } from 'libpg-query';
import type { Expr } from '../algebra/expression.ts';
import { writtenAs } from '../algebra/written-form.ts';
import type { Binder } from './binder.ts';
import { applyFunction } from './calls.ts';
import { coerce } from './coerce.ts';

const SYNONYMS: Readonly<Record<string, string>> = {
  current_role: 'current_user',
  user: 'current_user',
  current_catalog: 'current_database',
};

/** A keyword that is a call without parentheses, such as CURRENT_USER, or with a precision, such as LOCALTIME(2). */
export function bindValueKeyword(binder: Binder, { op = 'SVFOP_USER', typmod = 0, location }: SQLValueFunction): Expr {
  const keyword = op.replace(/^SVFOP_|_N$/g, '').toLowerCase();
  const call = applyFunction(binder, { schema: 'pg_catalog', name: SYNONYMS[keyword] ?? keyword }, [], location);
  const value = op.endsWith('_N') ? coerce(binder, call, call.type, 'explicit', Math.min(typmod, 6)) : call;
  return writtenAs(value, () => op.slice('SVFOP_'.length).replace(/_N$/, `(${typmod})`));
}
