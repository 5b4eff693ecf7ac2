// The partition model. A zone is where one missing piece can make the shown rows differ from the true ones. Every
// row that is in one and not in the other lies in some zone, so a row outside all zones is exact.
import type { Datum, Row, Value } from '../../catalog/types/type.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { comparisonIn, equalTo, valuesAllowedBy, type World } from './facts.ts';

/** The values that a piece can hold in the columns that place it. */
export interface Extent {
  /** Equal for equal extents, whatever their tables. */
  readonly key: string;
  admits(values: Row): boolean;
  /** Set if it holds one value alone, which is then also identical to all that equal it. */
  readonly only?: Value;
  /** From `lower`, and up to `upper` only if `closed`. */
  readonly range?: Readonly<{ lower?: Datum; upper?: Datum; closed?: boolean; compare(a: Datum, b: Datum): number }>;
}

/** A piece that one scan needs and cannot have. */
export interface Gap {
  /** For users. */
  readonly description: string;
  /** The same for all gaps that one store, file or server causes. */
  readonly piece: string;
  /** Absent if the piece could hold any row. `columns` are numbers in the table. */
  readonly within?: Readonly<{
    extent: Extent;
    columns: readonly number[] /** No other piece holds such rows. */;
    alone: boolean;
  }>;
}

export interface Zone {
  readonly gap: Gap;
  /** Absent if the zone is everywhere. */
  readonly on?: Readonly<{ extent: Extent; columns: readonly ColumnId[] }>;
  /** No shown row lies in it. */
  readonly vacant: boolean;
}

const MAX_COMBINATIONS = 10_000;

export const everywhere = ({ gap }: Zone): Zone => ({ gap, vacant: false });
export const occupied = (zone: Zone): Zone => ({ ...zone, vacant: false });

/** Moves each zone onto equal columns among `visible`. One that cannot be moved grows to be everywhere. */
export function seenThrough(zones: readonly Zone[], facts: readonly Expr[], visible: Iterable<ColumnId>): Zone[] {
  const ids = new Set(visible);
  const moved = new Map<ColumnId, ColumnId | undefined>();
  const move = (id: ColumnId) => {
    if (!moved.has(id))
      moved.set(
        id,
        [...equalTo(facts, id)].find((other) => ids.has(other)),
      );
    return moved.get(id) ?? [];
  };
  return zones.map((zone) => {
    const columns = zone.on?.columns.flatMap(move);
    return zone.on && columns?.length === zone.on.columns.length
      ? { ...zone, on: { ...zone.on, columns } }
      : everywhere(zone);
  });
}

function isOutsideRange(
  world: World,
  facts: readonly Expr[],
  columns: ReadonlySet<ColumnId>,
  { range }: Extent,
): boolean {
  return facts.some((fact) => {
    const [op, value = null] = (range && comparisonIn(world, fact, columns)) ?? [];
    if (!range || !op || value === null) return false;
    const { lower, upper, closed, compare } = range;
    if (op[0] === '<' && op !== '<>') return lower !== undefined && compare(value, lower) < (op === '<' ? 1 : 0);
    return op[0] === '>' && upper !== undefined && compare(value, upper) > (closed && op === '>=' ? 0 : -1);
  });
}

function isRuledOut(world: World, facts: readonly Expr[], { extent, columns }: NonNullable<Zone['on']>): boolean {
  const classes = columns.map((id) => equalTo(facts, id));
  const [first = new Set<ColumnId>()] = classes;
  if (extent.only !== undefined) {
    const isAboutIt = (fact: Expr) => [...columnsIn(fact)].every((id) => first.has(id));
    const verdicts = facts.filter(isAboutIt).map((fact) => world.evaluate(fact, extent.only));
    return verdicts.includes(false) || verdicts.includes(null);
  }
  if (isOutsideRange(world, facts, first, extent)) return true;
  let combinations: Value[][] = [[]];
  for (const same of classes) {
    const lists = facts.flatMap((fact) => [valuesAllowedBy(world, fact, same) ?? []].filter((list) => list.length > 0));
    const [fewest] = lists.sort((a, b) => a.length - b.length);
    if (!fewest || combinations.length * fewest.length > MAX_COMBINATIONS) return false;
    combinations = combinations.flatMap((values) => fewest.map((value) => [...values, value]));
  }
  return !combinations.some((values) => extent.admits(values));
}

/** Drops the zones in which no row can satisfy the facts. */
export const reachable = (world: World, zones: readonly Zone[], facts: readonly Expr[]): Zone[] =>
  zones.filter(({ on }) => !on || !isRuledOut(world, facts, on));

/** Whether no shown row lies in any zone. One that coincides with a vacant zone, as a colocated table's does, is vacant too. */
export function allVacant(zones: readonly Zone[], facts: readonly Expr[]): boolean {
  if (zones.every(({ vacant }) => vacant)) return true;
  const nameOf = ({ on }: Zone) => on && `${on.columns.map((id) => Math.min(...equalTo(facts, id)))} ${on.extent.key}`;
  const vacant = new Set(zones.filter((zone) => zone.vacant && zone.on).map(nameOf));
  return zones.every((zone) => zone.vacant || vacant.has(nameOf(zone)));
}
