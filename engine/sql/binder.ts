import type { Env } from '../../catalog/env.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { ColumnRef, Typed } from '../algebra/expression.ts';

/** A literal that the plan cache would like to become parameter `index`. */
export interface LiftedLiteral {
  readonly index: number;
  readonly text: string;
}

/** What binding one statement accumulates. */
export class Binder {
  readonly catalog: Catalog;
  /** False once the result depends on more than the catalog and the settings, as with the literal 'now'. */
  reusable = true;
  #columns = 0;

  constructor(
    readonly env: Env,
    /** Filled in as context decides each type. Absent where the statement can have no parameters. */
    readonly paramTypes?: (TypeId | undefined)[],
    /** By location. */
    readonly lifted?: ReadonlyMap<number, LiftedLiteral>,
  ) {
    this.catalog = env.catalog;
  }

  /** Unique in the statement, for anything that a plan refers to by number. */
  newId(): number {
    return this.#columns++;
  }

  newColumn({ type, typmod, fields }: Typed, name?: string, qualifier?: string): ColumnRef {
    return {
      kind: 'column',
      id: this.#columns++,
      type,
      typmod: typmod === -1 ? undefined : typmod,
      fields,
      name,
      qualifier,
    };
  }

  typeName({ type }: { type: TypeId }): string {
    return this.catalog.type(type).displayName;
  }
}
