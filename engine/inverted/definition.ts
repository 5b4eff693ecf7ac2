// A table's inverted indexes, and how their values are computed from a row.
import { must } from '../../catalog/errors.ts';
import { classFor, type OperatorClass } from '../../catalog/inverted/operator-classes.ts';
import { type Term, termInKey } from '../../catalog/inverted/terms.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnAt, type Index, type Table } from '../../catalog/schema/objects.ts';
import type { Fragment, StorageId } from '../../catalog/schema/placement.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { invertedTree } from '../../storage/inverted/format.ts';
import type { TreeSpec } from '../../storage/store/tree.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import { constant, type Expr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import type { Evaluator } from '../executor/compile.ts';
import { compileExpressions } from '../executor/evaluate.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';
import { Binder } from '../sql/binder.ts';
import { bindOverRow } from '../sql/stored-expression.ts';
import { treeName } from '../tables/layout.ts';

export class InvertedIndex {
  readonly storage: StorageId;
  readonly #trees = new Map<number, TreeSpec>();
  #bound: { catalog: Catalog; columns: readonly number[]; evaluate: Evaluator } | undefined;

  constructor(
    readonly table: Table,
    readonly index: Index,
    /** Beside its keys. */
    readonly classes: readonly (OperatorClass | undefined)[],
  ) {
    this.storage = must(table.placement.indexes[index.oid]?.entries);
  }

  treeAt({ id }: Fragment): TreeSpec {
    if (!this.#trees.has(id)) this.#trees.set(id, invertedTree(treeName(this.storage, id)));
    return must(this.#trees.get(id));
  }

  /** The columns that its keys and its condition read. */
  columns(statement: Statement): readonly number[] {
    return this.#bind(statement).columns;
  }

  /** The keys' values, given rows of `columns`. They are all NULL for a row that the index leaves out. */
  valuesOf(statement: Statement, rows: Batch): Task<Value[][]> {
    return this.#bind(statement).evaluate(Frame.of(statement, []), rows);
  }

  /** False if one of the values is too large to have terms. */
  eachTerm(values: Row, add: (term: Term) => void): boolean {
    return this.classes.every((operatorClass, key) => {
      const value = values[key] ?? null;
      if (value === null || !operatorClass) return true;
      if (operatorClass.isTooLarge?.(value)) return false;
      operatorClass.eachTerm(value, key === 0 ? add : (term) => add(termInKey(term, key)));
      return true;
    });
  }

  /** Expressions call routines, so they last only as long as the catalog. */
  #bind(statement: Statement) {
    const { catalog } = statement;
    if (this.#bound?.catalog === catalog) return this.#bound;
    const { keys, predicate = 'true' } = this.index;
    const texts = [predicate, ...keys.map(({ expression }) => expression?.text ?? 'NULL')];
    const { row, expressions } = bindOverRow(new Binder(statement), this.table, texts);
    const values = keys.map(({ column, expression }, i): Expr => {
      const value = must(expression ? expressions[i + 1] : row[column]);
      return { kind: 'case', type: value.type, args: [must(expressions[0]), value, constant(value.type, null)] };
    });
    const read = values.reduce((found, value) => columnsIn(value, found), new Set<number>());
    const input = row.filter(({ id }) => read.has(id));
    const columns = input.map((column) => row.indexOf(column));
    this.#bound = { catalog, columns, evaluate: compileExpressions(catalog, input, values) };
    return this.#bound;
  }
}

export const hasValue = (values: Row): boolean => values.some((value) => value !== null);

const known = new WeakMap<Table, readonly InvertedIndex[]>();

export function invertedIndexesOf(catalog: Catalog, table: Table): readonly InvertedIndex[] {
  let found = known.get(table);
  if (!found) {
    found = table.indexes.flatMap((index) => {
      if (table.partitioning || (index.method !== 'gin' && index.method !== 'gist')) return [];
      const classes = index.keys.map(({ column, expression, operatorClass }) =>
        classFor(catalog.type((expression ?? columnAt(table, column)).type), operatorClass),
      );
      return classes.some((each) => each) ? new InvertedIndex(table, index, classes) : [];
    });
    known.set(table, found);
  }
  return found;
}
