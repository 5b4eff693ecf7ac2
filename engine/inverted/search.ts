// A scan's search of inverted indexes. It only narrows the rows to fetch: the scan's filter still checks each, and if
// too many may match, the fragment is scanned as it would be without.

import type { Env } from '../../catalog/env.ts';
import { must } from '../../catalog/errors.ts';
import { classFor } from '../../catalog/inverted/operator-classes.ts';
import { allOf, anyOf, NO_ROW, queryOnKey, type TermQuery } from '../../catalog/inverted/terms.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { StorageId } from '../../catalog/schema/placement.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import { compareNative, type Row, type TypeId, type Value } from '../../catalog/types/type.ts';
import { IndexReader } from '../../storage/inverted/search.ts';
import type { Key } from '../../storage/store/tree.ts';
import type { Task } from '../../storage/stream.ts';
import type { Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compileValue } from '../executor/evaluate.ts';
import type { Frame } from '../executor/frame.ts';
import { mostKeysInSet } from '../executor/key-sets.ts';
import { treeName } from '../tables/layout.ts';

/** `key operator operand`, or with `any`, that for any element of the operand. */
export type SearchTest = Readonly<{
  index: StorageId;
  key: number;
  type: TypeId;
  operatorClass: string | undefined;
  operator: string;
  /** Its position among the search's `operands`. */
  operand: number;
  any: boolean;
}>;

export type SearchCondition = SearchTest | Readonly<{ needs: 'all' | 'any'; parts: readonly SearchCondition[] }>;

export interface IndexSearch {
  readonly indexes: readonly StorageId[];
  readonly condition: SearchCondition;
  /** They are known before the scan starts. */
  readonly operands: readonly Expr[];
  /** The share of a fragment's rows above which scanning it is quicker than fetching them. */
  readonly share: number;
}

export function queryFor(env: Env, test: SearchTest, operand: Value): TermQuery {
  const { queries } = must(classFor(env.catalog.type(test.type), test.operatorClass));
  const one = (value: Value) => (value === null ? NO_ROW : must(queries[test.operator])(value as never, env));
  return queryOnKey(
    test.any && operand !== null ? anyOf((operand as SqlArray).items.map(one)) : one(operand),
    test.key,
  );
}

type Question = Readonly<{ index: StorageId; query: TermQuery } | { needs: 'all' | 'any'; parts: readonly Question[] }>;

/** Tests of one index become one query, so that their rows are combined as bits and not as keys. */
function questionOf(env: Env, condition: SearchCondition, operands: Row): Question {
  if ('index' in condition)
    return { index: condition.index, query: queryFor(env, condition, operands[condition.operand] ?? null) };
  const { needs } = condition;
  const byIndex = new Map<StorageId, TermQuery[]>();
  const parts: Question[] = [];
  for (const part of condition.parts.map((each) => questionOf(env, each, operands))) {
    if (!('index' in part)) parts.push(part);
    else if (!byIndex.get(part.index)?.push(part.query)) byIndex.set(part.index, [part.query]);
  }
  for (const [index, queries] of byIndex) parts.unshift({ index, query: (needs === 'all' ? allOf : anyOf)(queries) });
  return parts.length === 1 ? must(parts[0]) : { needs, parts };
}

function* answer(frame: Frame, question: Question, most: number): Task<Set<Key> | undefined> {
  if ('index' in question) {
    const { id, store } = must(frame.fragment);
    const { trees } = frame.node.store(store);
    const reader = new IndexReader(trees, frame.view, treeName(question.index, id), frame.control.pace);
    return yield* reader.search(question.query, most);
  }
  let found: Set<Key> | undefined;
  for (const part of question.parts) {
    const keys = yield* answer(frame, part, most);
    if (question.needs === 'any') {
      found = keys && new Set([...(found ?? []), ...keys]);
      if (!found || found.size > most) return undefined;
    } else if (keys) found = new Set([...keys].filter((key) => found?.has(key) ?? true));
  }
  return found;
}

/** So few rows are quick to fetch, however small the fragment. */
const FEW_ROWS = 256;

/** Gives the keys to fetch, in the scan's order, or undefined if the fragment is to be scanned. */
export function compileSearch(catalog: Catalog, { search, storage, reverse }: PlanOf<'fragmentScan'>) {
  if (!search) return undefined;
  const evaluators = search.operands.map((operand) => compileValue(catalog, operand));
  let last: { operands: Row; settings: unknown; question: Question } | undefined;
  return function* (frame: Frame): Task<Key[] | undefined> {
    const { env, node } = frame;
    const operands = evaluators.map((evaluate) => evaluate(frame));
    // Each fragment asks the same.
    if (last?.settings !== env.settings || last.operands.some((value, i) => value !== operands[i]))
      last = { operands, settings: env.settings, question: questionOf(env, search.condition, operands) };
    const { id, store } = must(frame.fragment);
    const rows = node.store(store).trees.estimatedRows(treeName(storage, id));
    const most = Math.min(Math.max(FEW_ROWS, rows * search.share), mostKeysInSet(frame));
    const keys = yield* answer(frame, last.question, most);
    return keys && [...keys].sort((a, b) => (reverse ? compareNative(b, a) : compareNative(a, b)));
  };
}
