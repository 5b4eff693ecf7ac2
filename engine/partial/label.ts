// What a partial answer is worth: a pure function of the logical plan and what is missing.
import type { Row } from '../../catalog/types/type.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import type { BoundQuery } from '../sql/targets.ts';
import { type Belief, CREDIBLE, isDoubtful, UNKNOWN } from './belief.ts';
import { Rules, type Situation } from './rules.ts';
import { type Gap, seenThrough } from './zones.ts';

export type Cardinality = 'complete' | 'incomplete' | 'phantom' | 'indeterminate';

export interface Label {
  readonly cardinality: Cardinality;
  readonly nonCredible: readonly string[];
  /** By column: whether the true value is at least, or at most, the one shown. */
  readonly bounds: Readonly<Record<string, 'lower' | 'upper'>>;
  /** Empty for an answer that is whole. */
  readonly gaps: readonly Gap[];
  /** Tells from a row's values in `columns`, which are among `visible`, whether it is certainly in the full answer. */
  exactness(visible: ReadonlySet<ColumnId>): { columns: readonly ColumnId[]; isExact(values: Row): boolean };
}

const always = (exact: boolean) => () => ({ columns: [], isExact: () => exact });

export const WHOLE: Label = { cardinality: 'complete', nonCredible: [], bounds: {}, gaps: [], exactness: always(true) };

function beliefIn(situation: Situation, { plan, columns }: BoundQuery): Belief {
  const first = new Rules(situation).of(plan);
  if (situation.model === 'query') {
    const gaps = new Set(first.zones.map(({ gap }) => gap));
    somePlan(plan, (part) => part.kind === 'scan' && situation.gapsOf(part).some((gap) => !gaps.add(gap)));
    const zones = [...gaps].map((gap) => ({ gap, vacant: false }));
    return { ...first, rows: UNKNOWN, doubts: new Map(columns.map(({ column }) => [column.id, UNKNOWN])), zones };
  }
  // A gap whose zone no row can reach changes nothing, so the rules are applied again as if it were not there.
  const felt = new Set(first.zones.map(({ gap }) => gap));
  const gapsOf = (scan: PlanOf<'scan'>) => situation.gapsOf(scan).filter((gap) => felt.has(gap));
  return new Rules({ ...situation, gapsOf }).of(plan);
}

function exactnessIn(zones: Belief['zones'], facts: readonly Expr[], visible: ReadonlySet<ColumnId>) {
  const places = seenThrough(
    zones.filter(({ vacant }) => !vacant),
    facts,
    visible,
  ).map(({ on }) => on);
  if (places.includes(undefined)) return always(false)();
  const columns = [...new Set(places.flatMap((on) => on?.columns ?? []))];
  const isIn = (values: Row) => (on: (typeof places)[number]) =>
    on?.extent.admits(on.columns.map((id) => values[columns.indexOf(id)] ?? null));
  return { columns, isExact: (values: Row) => !places.some(isIn(values)) };
}

/** `situation.gapsOf` must give the same objects each time that it is asked about a scan. */
export function labelOf(situation: Situation, query: BoundQuery): Label {
  const { rows, doubts, zones, facts, misordered } = beliefIn(situation, query);
  if (zones.length === 0) return WHOLE;
  const doubtful = query.columns
    .map(({ name, column }) => ({ name, type: column.type, doubt: doubts.get(column.id) ?? CREDIBLE }))
    .filter(({ doubt }) => isDoubtful(doubt));
  if (!isDoubtful(rows) && doubtful.length === 0 && !misordered) return WHOLE;
  const isBounded = ({ name, type, doubt }: (typeof doubtful)[number]) =>
    doubt.tooLow !== doubt.tooHigh &&
    situation.catalog.type(type).category !== 'B' &&
    query.columns.filter((other) => other.name === name).length === 1;
  return {
    cardinality: rows.tooLow ? (rows.tooHigh ? 'indeterminate' : 'incomplete') : rows.tooHigh ? 'phantom' : 'complete',
    nonCredible: doubtful.map(({ name }) => name),
    bounds: Object.fromEntries(
      doubtful.filter(isBounded).map(({ name, doubt }) => [name, doubt.tooLow ? 'lower' : 'upper']),
    ),
    gaps: [...new Set(zones.map(({ gap }) => gap))],
    exactness: !rows.tooHigh && doubtful.length === 0 ? always(true) : (visible) => exactnessIn(zones, facts, visible),
  };
}
