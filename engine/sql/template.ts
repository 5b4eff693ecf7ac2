import { LRUCache } from 'lru-cache';
import { must } from '../../catalog/errors.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Ast } from './ast.ts';
import type { Binder } from './binder.ts';
import { bindExpression } from './expression.ts';
import { parseStored } from './parse.ts';
import { Scope } from './scope.ts';

const parsed = new LRUCache<string, Ast>({ max: 200, memoMethod: (text) => parseStored(text) });

/** Builds an expression from the binder's own fixed SQL, in which each name of `values` stands for that expression. */
export function bindTemplate(binder: Binder, text: string, values: Readonly<Record<string, Expr>>): Expr {
  const columns = Object.entries(values).map(([name, value]) => ({ name, value }));
  return bindExpression(new Scope(binder).seeing([{ columns }]), must(parsed.memo(text)));
}
