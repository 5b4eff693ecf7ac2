// Row counts and selectivities for one statement.

import type { Env } from '../../catalog/env.ts';
import { unlessItFails } from '../../catalog/errors.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
import { keyColumns, primaryKeyOf, type Table } from '../../catalog/schema/objects.ts';
import { ROW_ID } from '../../catalog/schema/placement.ts';
import type { SqlArray } from '../../catalog/types/array.ts';
import { orderOf, type Row, type Value } from '../../catalog/types/type.ts';
import { COMMUTED, type ColumnId, type ColumnRef, constant, type Expr, someExpr } from '../algebra/expression.ts';
import type { Assignment, PlanOf } from '../algebra/plan.ts';
import { columnsIn, readsAny, replaceIn } from '../algebra/walk.ts';
import type { Node } from '../cluster/node.ts';
import { compileValue } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import { type ColumnStatistics, shareBelow, shareEqual, sharePassing } from '../statistics/column-statistics.ts';
import { tableRows } from '../statistics/row-counts.ts';
import { Statistics } from '../statistics/statistics.ts';
import { canShip } from './cost.ts';
import { searchedArray } from './key-bounds.ts';
import { fold } from './rules/fold-constants.ts';

/** For a column about which nothing is known, as in PostgreSQL. */
const DEFAULT_DISTINCT = 200;
const DEFAULT_BYTES = 12;
const UNKNOWN = { condition: 1 / 3, range: 0.005, isNull: 0.02, pattern: 0.05, elements: 10 };
/** A table is planned as at least this large, since a new one is about to be filled. */
const MIN_ROWS = 50;
/** With fewer values than this, it matters little how many of them an expression tells apart. */
const MANY_VALUES = 1000;

interface Known {
  readonly distinct: number;
  /** The relation that it comes from, as one object for all its columns. */
  readonly source: Readonly<{ rows: number; key?: readonly number[] }>;
  /** In its table. */
  readonly number?: number;
  readonly statistics?: ColumnStatistics;
  /** How many distinct values are left by the relation's own conjuncts on this column. */
  left?: number;
}

type Ids = ReadonlySet<ColumnId>;

const isParam = ({ kind }: Expr): boolean => kind === 'param';

export class Estimates {
  /** What to take the parameters for, if there is a guess. */
  likelyValues: Row | undefined;
  /** The conditions that the guess had a say in, with the sizes of their relations. */
  readonly #guessed: Readonly<{ conjuncts: readonly Expr[]; own: Ids; rows: number }>[] = [];
  /** What the plan took each of its tables to be. */
  readonly #assumed = new Map<Table, { rows: number; version: number }>();
  readonly #columns = new Map<ColumnId, Known>();
  readonly #selectivities = new Map<Expr, number>();
  readonly #resultCounts = new Map<Expr, number | undefined>();
  readonly #statistics: Statistics;

  constructor(
    private readonly env: Env,
    private readonly node: Node,
  ) {
    this.#statistics = node.service(Statistics);
  }

  /** Also makes the scan's columns known. */
  scanRows(table: Table, { columns }: PlanOf<'scan'>): number {
    const statistics = this.#statistics.of(table.oid);
    const rows = this.#rowsOf(table);
    this.#assumed.set(table, { rows, version: this.#statistics.versionOf(table.oid) });
    const primary = primaryKeyOf(table);
    const source = { rows, key: primary?.constraint?.deferrable ? undefined : primary && keyColumns(primary) };
    for (const { column, number } of columns) {
      if (this.#columns.has(column.id)) continue;
      const found = statistics?.rows ? statistics.columns[number] : undefined;
      const sampled = found?.type === column.type ? found : undefined;
      const isUnique =
        number === ROW_ID ||
        table.indexes.some(
          ({ unique, keys, predicate }) => unique && !predicate && keys.length === 1 && keys[0]?.column === number,
        );
      // A column with many values gains more as the table grows, and one with few does not.
      const growth = sampled && statistics && sampled.distinct > statistics.rows / 10 ? rows / statistics.rows : 1;
      const guess = Math.min(rows / 2, Math.max(DEFAULT_DISTINCT, isIndexed(table, number) ? rows / 10 : 0));
      const distinct = isUnique ? rows : sampled ? Math.max(1, sampled.distinct * growth) : guess;
      this.#columns.set(column.id, { distinct, source, number, statistics: sampled });
    }
    return rows;
  }

  #rowsOf(table: Table): number {
    const counted = tableRows(this.node, table);
    this.#statistics.checkFresh(table, counted);
    // Other nodes' counts take a heartbeat to arrive, so they can be older than an ANALYZE.
    const statistics = this.#statistics.of(table.oid);
    const isRecent = statistics && this.node.host.clock.wallMs() - statistics.analyzedAt < 2000;
    return Math.max(statistics?.rows ? 1 : MIN_ROWS, counted, isRecent ? statistics.rows : 0);
  }

  /** For the columns of anything but a table. */
  declare(columns: readonly ColumnRef[], rows: number, distinct?: readonly (number | undefined)[]): void {
    const source = { rows };
    for (const [i, { id }] of columns.entries()) {
      if (!this.#columns.has(id)) this.#columns.set(id, { distinct: distinct?.[i] || Math.max(1, rows), source });
    }
  }

  /** A computed column is like the column that it renames, and has no more values than those it is made from. */
  derive(assignments: readonly Assignment[]): void {
    for (const { column, value } of assignments) {
      if (this.#columns.has(column.id)) continue;
      const known = value.kind === 'column' ? this.#columns.get(value.id) : undefined;
      this.#columns.set(column.id, known ?? { distinct: this.distinct(value), source: { rows: Infinity } });
    }
  }

  /** Notes that a relation's conjuncts on one column also leave it fewer values. */
  restrict(conjuncts: readonly Expr[], own: Ids): void {
    for (const id of own) {
      const known = this.#columns.get(id);
      if (!known || known.left !== undefined) continue;
      const isOnlyOnIt = (conjunct: Expr) =>
        [...columnsIn(conjunct)].every((other) => (other === id) === own.has(other)) && columnsIn(conjunct).has(id);
      const onIt = conjuncts.filter(isOnlyOnIt);
      known.left = Math.max(1, known.distinct * this.selectivity(onIt, own));
      if (onIt.length < conjuncts.length) this.#noteGuess(onIt, own);
    }
    this.#noteGuess(conjuncts, own);
  }

  #noteGuess(conjuncts: readonly Expr[], own: Ids): void {
    if (!this.likelyValues || !conjuncts.some((conjunct) => someExpr(conjunct, isParam))) return;
    const [id = -1] = own;
    this.#guessed.push({ conjuncts, own, rows: this.#columns.get(id)?.source.rows ?? 1 });
  }

  /** Once planning is over: how many rows each condition on the parameters would select, given these values. */
  rowsSelectedBy(values: Row): number[] {
    // What the first values left of each column must not bound the estimates for others.
    if (this.likelyValues) for (const known of this.#columns.values()) known.left = undefined;
    this.likelyValues = values;
    const counts = this.#guessed.map(({ conjuncts, own, rows }) => rows * this.selectivity(conjuncts, own));
    this.likelyValues = undefined;
    return counts;
  }

  /** Fixes a conjunct's selectivity, where some of its effect has been counted already. */
  assume(conjunct: Expr, selectivity: number): void {
    this.#selectivities.set(conjunct, Math.min(1, selectivity));
  }

  /** False once a table's size or statistics have changed so far that the plan should be made again. */
  stillHold(): boolean {
    for (const [table, assumed] of this.#assumed) {
      const rows = this.#rowsOf(table);
      if (rows > assumed.rows * 3 || rows < assumed.rows / 3) return false;
      if (assumed.version !== this.#statistics.versionOf(table.oid)) return false;
    }
    return true;
  }

  distinct(expr: Expr): number {
    if (expr.kind === 'column') {
      const known = this.#columns.get(expr.id);
      return known?.left ?? known?.distinct ?? DEFAULT_DISTINCT;
    }
    if (this.env.catalog.type(expr.type).storage === 'boolean') return 2;
    let most = 1;
    for (const id of columnsIn(expr)) most = Math.max(most, this.#columns.get(id)?.distinct ?? DEFAULT_DISTINCT);
    return Math.min(most, (most > MANY_VALUES && this.#fewResults(expr)) || most);
  }

  /** How many values an expression over one column gives, as `extract(year ...)` does, if its statistics show few. */
  #fewResults(expr: Expr): number | undefined {
    if (this.#resultCounts.has(expr)) return this.#resultCounts.get(expr);
    const trial = this.#trialOf(expr);
    const { order } = this.env.catalog.type(expr.type);
    const tried =
      trial && order ? [...trial.statistics.histogram, ...trial.statistics.common.map(([value]) => value)] : [];
    const results = tried.map((value) => trial?.resultFor(value));
    const count = new Set(
      results.map((result) => (result === undefined || result === null ? result : order?.key(result))),
    ).size;
    this.#resultCounts.set(
      expr,
      count > 0 && count < tried.length / 2 && !results.includes(undefined) ? count : undefined,
    );
    return this.#resultCounts.get(expr);
  }

  /** An immutable expression over one column can be tried on the values in its statistics. */
  #trialOf(expr: Expr) {
    const [id, another] = columnsIn(expr);
    const statistics = id !== undefined && another === undefined ? this.#columns.get(id)?.statistics : undefined;
    if (!statistics || someExpr(expr, ({ kind }) => kind === 'param' || kind === 'subquery')) return undefined;
    const trial = {
      statistics,
      folds: true,
      /** Undefined if it fails or is not known until it runs. */
      resultFor: (value: Value): Value | undefined => {
        const fill = (part: Expr) =>
          part.kind === 'column' && part.id === id ? constant(part.type, value) : undefined;
        const result = trial.folds ? unlessItFails(() => fold(this.env, replaceIn(expr, fill))) : undefined;
        if (result && result.kind !== 'const') trial.folds = false;
        return result?.kind === 'const' ? result.value : undefined;
      },
    };
    return trial;
  }

  /** How many combinations of values there are. Those of one relation's columns cannot outnumber its rows. */
  combinations(keys: readonly Expr[]): number {
    if (keys.length === 1) return this.distinct(keys[0] as Expr);
    const bySource = new Map<Known['source'], number>();
    for (const key of keys) {
      const source = (key.kind === 'column' && this.#columns.get(key.id)?.source) || { rows: Infinity };
      bySource.set(source, Math.min(source.rows, (bySource.get(source) ?? 1) * this.distinct(key)));
    }
    return [...bySource.values()].reduce((product, count) => product * count, 1);
  }

  groups(keys: readonly Expr[], inputRows: number): number {
    return Math.max(1, Math.min(inputRows, this.combinations(keys)));
  }

  /** Marks the group keys that come from a table whose whole primary key is among the others. */
  withDependents(groups: readonly Assignment[]): readonly Assignment[] {
    const known = groups.map(({ value }) => (value.kind === 'column' ? this.#columns.get(value.id) : undefined));
    return groups.map((group, i) => {
      const { source, number = -1 } = known[i] ?? {};
      const isGrouped = (part: number) => known.some((other) => other?.source === source && other?.number === part);
      return source?.key?.every(isGrouped) && !source.key.includes(number) ? { ...group, dependent: true } : group;
    });
  }

  /** The share of pairs that agree on all keys. Several keys are taken to be one compound key, as they mostly are. */
  matching(left: readonly Expr[], right: readonly Expr[]): number {
    let most = 1;
    for (const key of left) most = Math.max(most, this.distinct(key));
    for (const key of right) most = Math.max(most, this.distinct(key));
    return 1 / (left.length > 1 ? Math.max(most, Math.min(this.combinations(left), this.combinations(right))) : most);
  }

  elementsOf(array: Expr): number {
    if (array.kind === 'call' && array.fn === FORMS.array) return Math.max(1, array.args.length);
    return (this.#valueOf(array) as Partial<SqlArray> | null | undefined)?.items?.length || UNKNOWN.elements;
  }

  bytesOf(columns: readonly ColumnRef[]): number {
    let bytes = 0;
    for (const { id } of columns) bytes += this.#columns.get(id)?.statistics?.bytes ?? DEFAULT_BYTES;
    return bytes;
  }

  /**
   * The share of rows that pass all of them, taken as independent but for the two ends of a range. With `own`, any
   * other column is a value that is not known yet.
   */
  selectivity(conjuncts: readonly Expr[], own?: Ids): number {
    let product = 1;
    let ends: Map<ColumnId, { side: string; share: number; known: boolean }> | undefined;
    for (const conjunct of conjuncts) {
      const share = this.#selectivityOf(conjunct, own);
      const found = conjuncts.length > 1 ? this.#asComparison(conjunct, own) : undefined;
      if (!found || found.op === '=' || found.op === '<>') {
        product *= share;
        continue;
      }
      const { id } = found.column;
      const statistics = this.#columns.get(id)?.statistics;
      const end = {
        side: found.op[0] as string,
        share,
        known: !!statistics && this.#valueOf(found.value) !== undefined,
      };
      ends ??= new Map();
      const other = ends.get(id);
      if (!other || other.side === end.side) {
        ends.set(id, end);
        product *= share;
        continue;
      }
      ends.delete(id);
      const overlap = Math.max(
        share + other.share - 1 + (statistics?.nullFraction ?? 0),
        1 / this.distinct(found.column) / 2,
      );
      product *= (end.known && other.known ? Math.min(overlap, share, other.share) : UNKNOWN.range) / other.share;
    }
    return product;
  }

  #asComparison(expr: Expr, own?: Ids) {
    if (expr.kind !== 'compare') return undefined;
    const varies = (side: Expr) => (own ? readsAny(side, own) : columnsIn(side).size > 0);
    const [a, b] = expr.args;
    if (a.kind === 'column' && varies(a) && !varies(b)) return { column: a, op: expr.op, value: b };
    if (b.kind === 'column' && varies(b) && !varies(a)) return { column: b, op: COMMUTED[expr.op], value: a };
    return undefined;
  }

  /** Today's value of a stable expression, such as `now() - interval '1 day'`, is a good guess at tomorrow's. */
  #valueOf(expr: Expr): Value | undefined {
    if (expr.kind === 'const') return expr.value;
    const { env, likelyValues } = this;
    if (expr.kind === 'param') return likelyValues?.[expr.index];
    const isUnknown = (part: Expr) => part.kind === 'column' || (isParam(part) && !likelyValues);
    if (someExpr(expr, isUnknown) || !canShip(env.catalog, expr)) return undefined;
    return unlessItFails(() =>
      compileValue(env.catalog, expr)(Object.assign(Frame.bare(env), { params: likelyValues })),
    );
  }

  #equality(column: Expr, other: Expr): number {
    const known = column.kind === 'column' ? this.#columns.get(column.id) : undefined;
    if (!known?.statistics) return 1 / (known?.distinct ?? Math.min(DEFAULT_DISTINCT, this.distinct(column) * 10));
    const value = this.#valueOf(other);
    if (value === undefined || value === null) return (1 - known.statistics.nullFraction) / known.distinct;
    return shareEqual(known.statistics, known.distinct, orderOf(this.env.catalog.type(column.type)), value);
  }

  #selectivityOf(expr: Expr, own?: Ids): number {
    const share = this.#selectivities.get(expr) ?? this.#estimate(expr, own);
    return Math.min(1, Math.max(share, 1e-9));
  }

  #estimate(expr: Expr, own?: Ids): number {
    switch (expr.kind) {
      case 'const':
        return expr.value === true ? 1 : 0;
      case 'compare':
        return this.#comparison(expr, own);
      case 'in': {
        const [operand, ...list] = expr.args as [Expr, ...Expr[]];
        const tried = list.slice(0, 50);
        const each = () => tried.reduce((sum, item) => sum + this.#equality(operand, item), 0) / (tried.length || 1);
        return (operand.kind === 'column' ? undefined : this.#byTrial(expr)) ?? each() * list.length;
      }
      case 'and':
        return this.selectivity(expr.args, own);
      case 'or':
        return 1 - expr.args.reduce((product, term) => product * (1 - this.#selectivityOf(term, own)), 1);
      case 'not':
        return 1 - this.#selectivityOf(expr.args[0], own);
      case 'isNull':
        return this.#statisticsOf(expr.args[0])?.nullFraction ?? UNKNOWN.isNull;
      case 'call': {
        const array = searchedArray(this.env.catalog, expr);
        if (array) return this.elementsOf(array) / this.distinct(expr.args[0] as Expr);
        const { name } = this.env.catalog.function(expr.fn);
        const guess =
          name[0] === '~' ? UNKNOWN.pattern : name.startsWith('!~') ? 1 - UNKNOWN.pattern : UNKNOWN.condition;
        return this.#byTrial(expr) ?? guess;
      }
      default:
        return this.#byTrial(expr) ?? 1 / 2;
    }
  }

  #statisticsOf(expr: Expr): ColumnStatistics | undefined {
    return expr.kind === 'column' ? this.#columns.get(expr.id)?.statistics : undefined;
  }

  #comparison(expr: Extract<Expr, { kind: 'compare' }>, own?: Ids): number {
    const found = this.#asComparison(expr, own);
    const tried = found ? undefined : this.#byTrial(expr);
    if (tried !== undefined) return tried;
    if (expr.op === '=' || expr.op === '<>') {
      const [a, b] = expr.args;
      const equal = found ? this.#equality(found.column, found.value) : Math.min(0.1, this.matching([a], [b]));
      return expr.op === '=' ? equal : 1 - equal;
    }
    const statistics = found && this.#statisticsOf(found.column);
    const value = statistics && this.#valueOf(found.value);
    if (!found || !statistics || value === undefined || value === null) return UNKNOWN.condition;
    const order = orderOf(this.env.catalog.type(found.column.type));
    const below = shareBelow(statistics, order, value, found.op === '<=' || found.op === '>');
    // Rows past the histogram's ends may have come since.
    return Math.max(1e-4, found.op[0] === '<' ? below : 1 - statistics.nullFraction - below);
  }

  #byTrial(condition: Expr): number | undefined {
    const trial = this.#trialOf(condition);
    if (!trial) return undefined;
    const share = sharePassing(trial.statistics, (value) => trial.resultFor(value) === true);
    if (trial.folds) this.#selectivities.set(condition, share);
    return trial.folds ? share : undefined;
  }
}

/** People index the columns that tell rows apart. */
const isIndexed = (table: Table, number: number): boolean =>
  table.indexes.some(({ keys }) => keys[0]?.column === number);
