// One call of a routine: its variables, and the statement that it runs under.

import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Value } from '../../catalog/types/type.ts';
import type { Typed } from '../algebra/expression.ts';
import { Frame } from '../executor/frame.ts';
import type { Statement } from '../session/statement.ts';

/** The names that are in scope, the innermost first. A label follows the variables that it qualifies. */
export interface Names {
  readonly name: string;
  /** Absent for a label. */
  readonly slot?: number;
  readonly outer?: Names;
}

/** The variable that the start of a dotted name means, and how many of its parts that takes. */
export function lookUp(names: Names | undefined, path: readonly string[]): { slot: number; used: number }[] {
  const found: { slot: number; used: number }[] = [];
  let qualified: number | undefined;
  for (let entry = names; entry; entry = entry.outer) {
    if (entry.slot === undefined) {
      if (entry.name === path[0] && qualified !== undefined) found.push({ slot: qualified, used: 2 });
      qualified = undefined;
    } else {
      if (entry.name === path[0]) found.push({ slot: entry.slot, used: 1 });
      if (entry.name === path[1]) qualified ??= entry.slot;
    }
  }
  return found;
}

export class Activation {
  values: Value[] = [];
  /** A `record` variable's type is that of the row that it holds now. */
  types: Typed[] = [];
  /** Says where it is now, for an error's context. */
  place: (() => string) | undefined;
  /** By slot: arrays that nothing else has hold of, and that may therefore change in place. */
  ownArrays: Map<number, Value> | undefined;
  #ownsStatement = false;
  #frame: Frame | undefined;

  constructor(
    /** Simple expressions run under it, and so do all the queries of a routine that is not volatile. */
    public statement: Statement,
    readonly isVolatile: boolean,
  ) {}

  /** For expressions that read only the variables. */
  get frame(): Frame {
    if (this.#frame?.env !== this.statement) this.#frame = Frame.of(this.statement, this.values);
    return this.#frame;
  }

  get env(): Env {
    return this.statement;
  }

  /** Must come before anything that may keep these variables' values. */
  share(slots: Iterable<number>): void {
    if (this.ownArrays) for (const slot of slots) this.ownArrays.delete(slot);
  }

  /** From now on it runs under a statement of its own, which it closes. */
  moveTo(statement: Statement): void {
    this.close();
    this.statement = statement;
    this.#ownsStatement = true;
  }

  close(): void {
    if (this.#ownsStatement) this.statement.close();
  }

  refuseChange(what: string): void {
    if (!this.isVolatile)
      throw new SqlError(SqlState.featureNotSupported, `${what} is not allowed in a non-volatile function`);
  }
}
