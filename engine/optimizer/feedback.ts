// Counts the rows that pass a table's conjuncts, so that the next plan with the same ones need not guess.
import type { Env } from '../../catalog/env.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { deparse } from '../algebra/deparse.ts';
import { and, someExpr } from '../algebra/expression.ts';
import { idsOf, outputOf } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { type Measures, newPartId } from '../executor/measure.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { SMALL_TABLE_ROWS, Statistics } from '../statistics/statistics.ts';
import type { TableRead } from './access-paths.ts';
import type { Estimates } from './estimates.ts';

const MAX_PREDICATE_CHARACTERS = 1000;

interface Watch {
  readonly id: number;
  readonly table: Table;
  readonly predicate: string;
  readonly selectivity: number;
}

export class Feedback {
  readonly #watches: Watch[] = [];
  readonly #readInPart = new Set<string>();

  constructor(
    private readonly env: Env,
    private readonly node: Node,
    private readonly estimates: Estimates,
  ) {}

  get isWatching(): boolean {
    return this.#watches.length > 0;
  }

  /** Gives the selectivity to plan with, and the id for the filter to count its rows under. */
  watch({ table, scan, conjuncts }: TableRead, rows: number): Watch | undefined {
    if (rows < SMALL_TABLE_ROWS || conjuncts.length === 0) return undefined;
    const own = idsOf(outputOf(scan));
    const condition = and(conjuncts);
    if (someExpr(condition, (part) => part.kind === 'param' || (part.kind === 'column' && !own.has(part.id))))
      return undefined;
    const predicate = deparse(this.env, condition);
    if (predicate.length > MAX_PREDICATE_CHARACTERS) return undefined;
    const seen = this.node.service(Statistics).observationOf(table, predicate);
    const selectivity = seen?.observed ?? this.estimates.selectivity(conjuncts, own);
    const watch = { id: newPartId(), table, predicate, selectivity };
    this.#watches.push(watch);
    return watch;
  }

  /** For a table whose fragments may be skipped for another table's sake. */
  ignore(table: string): void {
    this.#readInPart.add(table);
  }

  /** Only a scan that ran to its end, once on each fragment that it needed, tells anything. */
  learn(measures: Measures): void {
    for (const { id, table, predicate, selectivity } of this.#watches) {
      const measure = measures.get(id);
      measures.delete(id);
      if (this.#readInPart.has(table.name)) continue;
      if (!measure || measure.loops !== measure.finished || measure.loops > table.placement.fragments.length) continue;
      if (measure.loops > 1 && table.placement.distribution.kind === 'replicated') continue;
      const observed = Math.min(1, measure.rows / Math.max(1, tableRows(this.node, table)));
      this.node.service(Statistics).observe(table, predicate, selectivity, observed);
    }
  }
}
