// Finds the conjuncts of a table's read that its inverted indexes can serve.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { splitDerivedId } from '../../catalog/functions/derived.ts';
import { EVERY_ROW } from '../../catalog/inverted/terms.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import { text, varchar } from '../../catalog/types/text.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { and, type Expr, sameExpr } from '../algebra/expression.ts';
import { idsOf, outputOf, readsAny } from '../algebra/walk.ts';
import type { TableRead } from '../optimizer/access-paths.ts';
import { COST } from '../optimizer/cost.ts';
import { implies, overScan } from '../optimizer/index-terms.ts';
import type { Planner } from '../optimizer/planner.ts';
import { invertedIndexesOf } from './definition.ts';
import { type IndexSearch, queryFor, type SearchCondition } from './search.ts';

/** The operators that have a counterpart with the operands the other way round. */
const COMMUTED: Readonly<Record<string, string>> = {
  '=': '=',
  '%': '%',
  '<%': '%>',
  '<<%': '%>>',
  '@>': '<@',
  '<@': '@>',
  '&&': '&&',
  '@@': '@@',
  '@@@': '@@@',
};

/** A search finds out for itself if it is not selective, so it is taken to be until then. */
const LIKELY_SHARE = 0.0005;
/** A scan matches a pattern against a column copy far faster than rows are fetched. Other tests are slow in any case. */
const SHARE_TO_FETCH = { pattern: 1 / 16, other: 1 / 2 };
/** The pages that a search reads in a small fragment. In a large one they are nothing beside a scan. */
const PAGES = 4;

/** A value is the same to its index in a domain, and as `varchar`. */
function withoutRelabelling(catalog: Catalog, expr: Expr): Expr {
  const kindOf = (type: TypeId) => {
    const base = catalog.type(type).base?.oid ?? type;
    return base === varchar.oid ? text.oid : base;
  };
  const isRelabelling =
    expr.kind === 'cast' && (expr.typmod ?? -1) < 0 && kindOf(expr.type) === kindOf(expr.args[0].type);
  return isRelabelling ? withoutRelabelling(catalog, expr.args[0]) : expr;
}

/** The operator of a binary test, and whether it is applied to each element of an array. */
function operatorOf(catalog: Catalog, expr: Expr): { operator: string; any: boolean } | undefined {
  if (expr.kind === 'compare') return { operator: expr.op, any: false };
  if (expr.kind !== 'call' || expr.args.length !== 2) return undefined;
  const [derivation, id] = splitDerivedId(expr.fn) ?? [undefined, expr.fn];
  const { kind, name, routine } = catalog.function(id);
  return kind === 'operator' && routine === undefined && (derivation ?? 'ANY') === 'ANY'
    ? { operator: name, any: derivation === 'ANY' }
    : undefined;
}

function usableKeys(env: Env, { table, scan, conjuncts }: TableRead) {
  const { catalog } = env;
  return invertedIndexesOf(catalog, table).flatMap(({ index, classes, storage }) => {
    if (index.predicate && !implies(catalog, conjuncts, overScan(env, table, scan, index.predicate))) return [];
    return index.keys.flatMap(({ column, expression, operatorClass }, key) => {
      const value = expression
        ? overScan(env, table, scan, expression.text)
        : scan.columns.find(({ number }) => number === column)?.column;
      if (!value || !classes[key]) return [];
      const test = { index: storage, key, type: value.type, operatorClass };
      return { name: index.name, value: withoutRelabelling(catalog, value), queries: classes[key].queries, test };
    });
  });
}

export interface SearchPath {
  readonly name: string;
  readonly search: IndexSearch;
  /** How many rows it will fetch, and what finding them costs in each fragment. */
  readonly fetched: number;
  readonly opening: number;
}

export function searchPathOf({ env, estimates }: Planner, read: TableRead, total: number): SearchPath | undefined {
  const { catalog } = env;
  const keys = read.conjuncts.length > 0 ? usableKeys(env, read) : [];
  if (keys.length === 0) return undefined;
  const own = idsOf(outputOf(read.scan));
  const used: { name: string; index: StorageId; operand: Expr; isPattern: boolean }[] = [];

  const testOf = (side: Expr, operator: string | undefined, operand: Expr, any: boolean) => {
    const value = withoutRelabelling(catalog, side);
    const key = keys.find((each) => operator && operator in each.queries && sameExpr(each.value, value));
    if (!key || !operator || readsAny(operand, own)) return undefined;
    const test = { ...key.test, operator, any, operand: used.length };
    if (operand.kind === 'const' && queryFor(env, test, operand.value) === EVERY_ROW) return undefined;
    used.push({
      name: key.name,
      index: test.index,
      operand,
      isPattern: value.kind === 'column' && /^[~=]/.test(operator),
    });
    return test;
  };
  const conditionOf = (expr: Expr): SearchCondition | undefined => {
    if (expr.kind === 'and' || expr.kind === 'or') {
      const before = used.length;
      const parts = expr.args.flatMap((arg) => conditionOf(arg) ?? []);
      if (expr.kind === 'and' ? parts.length > 0 : parts.length === expr.args.length)
        return { needs: expr.kind === 'and' ? 'all' : 'any', parts };
      used.length = before;
      return undefined;
    }
    const found = operatorOf(catalog, expr);
    if (!found || !('args' in expr)) return undefined;
    const [left, right] = [must(expr.args[0]), must(expr.args[1])];
    return (
      testOf(left, found.operator, right, found.any) ??
      (found.any ? undefined : testOf(right, COMMUTED[found.operator], left, false))
    );
  };

  const condition = conditionOf(and(read.conjuncts));
  if (!condition) return undefined;
  const share = SHARE_TO_FETCH[used.every(({ isPattern }) => isPattern) ? 'pattern' : 'other'];
  return {
    name: [...new Set(used.map(({ name }) => name))].join(' and '),
    search: {
      indexes: [...new Set(used.map(({ index }) => index))],
      condition,
      operands: used.map(({ operand }) => operand),
      share,
    },
    fetched: Math.max(1, total * Math.min(LIKELY_SHARE, estimates.selectivity(read.conjuncts, own))),
    opening: PAGES * COST.keyLookup,
  };
}
