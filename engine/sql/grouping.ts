import { SqlError, SqlState } from '../../catalog/errors.ts';
import { primaryKeyOf } from '../../catalog/schema/objects.ts';
import { type ColumnRef, type Expr, sameExpr } from '../algebra/expression.ts';
import { type Plan, passThrough } from '../algebra/plan.ts';
import { idsOf, readsAny, replaceIn } from '../algebra/walk.ts';
import type { Scope } from './scope.ts';
import { Projection } from './targets.ts';

/** A grouped query's keys. Expressions above the aggregate are rewritten to read its output. */
export class Grouping {
  readonly #keys: Projection;

  constructor(
    private readonly scope: Scope,
    keys: readonly Expr[],
  ) {
    const { level } = scope;
    this.#keys = new Projection(scope);
    for (const key of keys) {
      if (readsAny(key, idsOf(level.aggregates.map(({ column }) => column)))) {
        throw new SqlError(SqlState.groupingError, 'aggregate functions are not allowed in GROUP BY');
      }
      this.#keys.columnFor(key);
    }
  }

  lift(expr: Expr): Expr {
    const groups = this.#keys.assignments;
    return replaceIn(expr, (part) => {
      const group = part.kind === 'const' ? undefined : groups.find(({ value }) => sameExpr(value, part));
      if (group || part.kind !== 'column' || !this.scope.level.columns.has(part.id)) return group?.column;
      if (!this.#followsFromKey(part)) {
        const name = [part.qualifier ?? [], part.name].flat().join('.');
        throw new SqlError(
          SqlState.groupingError,
          `column "${name}" must appear in the GROUP BY clause or be used in an aggregate function`,
        );
      }
      groups.push(passThrough(part));
      return part;
    });
  }

  /** Call it after every `lift`, since those can add keys. */
  aggregate(input: Plan): Plan {
    return { kind: 'aggregate', input, groups: this.#keys.assignments, aggregates: this.scope.level.aggregates };
  }

  /** Whether the groups include the primary key of the column's table, so that it has one value in each. */
  #followsFromKey({ id }: ColumnRef): boolean {
    const { relation, row } = this.scope.ranges.find((range) => range.row?.some((column) => column.id === id)) ?? {};
    const key = relation?.kind === 'table' ? primaryKeyOf(relation) : undefined;
    return (
      key?.keys.every(({ column }) => this.#keys.assignments.some(({ value }) => sameExpr(value, row?.[column]))) ??
      false
    );
  }
}
