import type { Table } from '../../catalog/schema/objects.ts';
import type { ColumnId, Expr } from '../algebra/expression.ts';
import type { ScanColumn } from '../algebra/plan.ts';
import type { Node } from '../cluster/node.ts';
import { treeName } from '../tables/layout.ts';

/** For a column about which nothing is known, as in PostgreSQL. */
const DEFAULT_DISTINCT = 200;
/** A table is planned as at least this large, since a new one is about to be filled. */
const MIN_ROWS = 50;

/** Each fragment's rows, as its store counts them. */
export function fragmentRows(node: Node, { placement }: Table): number[] {
  return placement.fragments.map(({ id, store }) => node.estimatedRows(store, treeName(placement.rows, id)));
}

export function tableRows(node: Node, table: Table): number {
  const counts = fragmentRows(node, table);
  return table.placement.distribution.kind === 'replicated'
    ? Math.max(...counts)
    : counts.reduce((sum, rows) => sum + rows, 0);
}

/** Row counts and selectivities for one statement. */
export class Estimates {
  /** The size of each table that the plan was made for. */
  readonly assumed = new Map<Table, number>();
  readonly #distinct = new Map<ColumnId, number>();

  constructor(private readonly node: Node) {}

  scanRows(table: Table, columns: readonly ScanColumn[]): number {
    const rows = Math.max(MIN_ROWS, tableRows(this.node, table));
    this.assumed.set(table, rows);
    for (const { column, number } of columns) {
      const unique = table.indexes.some(
        ({ unique, keys, predicate }) => unique && !predicate && keys.length === 1 && keys[0]?.column === number,
      );
      this.#distinct.set(column.id, unique ? rows : Math.min(rows / 2, DEFAULT_DISTINCT));
    }
    return rows;
  }

  /** False once a table has grown or shrunk so far that the plan should be made again. */
  stillHold(): boolean {
    for (const [table, assumed] of this.assumed) {
      const rows = Math.max(MIN_ROWS, tableRows(this.node, table));
      if (rows > assumed * 3 || rows < assumed / 3) return false;
    }
    return true;
  }

  distinct(expr: Expr): number | undefined {
    return expr.kind === 'column' ? this.#distinct.get(expr.id) : undefined;
  }

  groups(keys: readonly Expr[], inputRows: number): number {
    return Math.max(
      1,
      Math.min(
        inputRows,
        keys.reduce((product, key) => product * (this.distinct(key) ?? DEFAULT_DISTINCT), 1),
      ),
    );
  }

  /** The share of rows that pass all of them, taken as independent. */
  selectivity(conjuncts: readonly Expr[]): number {
    return conjuncts.reduce((product, conjunct) => product * this.#selectivityOf(conjunct), 1);
  }

  #equality(sides: readonly Expr[]): number {
    return 1 / (Math.max(...sides.map((side) => this.distinct(side) ?? 0)) || DEFAULT_DISTINCT);
  }

  #selectivityOf(expr: Expr): number {
    switch (expr.kind) {
      case 'const':
        return expr.value === true ? 1 : 0;
      case 'compare':
        return expr.op === '=' ? this.#equality(expr.args) : expr.op === '<>' ? 1 - this.#equality(expr.args) : 1 / 4;
      case 'in':
        return Math.min(1, (expr.args.length - 1) * this.#equality(expr.args.slice(0, 1)));
      case 'and':
        return this.selectivity(expr.args);
      case 'or':
        return 1 - expr.args.reduce((product, term) => product * (1 - this.#selectivityOf(term)), 1);
      case 'not':
        return 1 - this.#selectivityOf(expr.args[0]);
      case 'isNull':
        return 0.02;
      default:
        return 1 / 4;
    }
  }
}
