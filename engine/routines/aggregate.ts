// Runs a user's aggregate. Its functions may wait, which no operator's accumulator can, so the query collects a
// group's rows first and they are folded here.
import { must } from '../../catalog/errors.ts';
import type { CallSite, ScalarFunction } from '../../catalog/functions/function.ts';
import { inputTypes, type Routine } from '../../catalog/schema/definitions.ts';
import { arrayOf, type SqlArray } from '../../catalog/types/array.ts';
import type { SqlRecord } from '../../catalog/types/record.ts';
import type { Row, SqlType, Value } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { bindPolymorphic } from '../sql/polymorphism.ts';

class Helper {
  readonly isStrict: boolean;
  /** It is `array_append`, which would copy the state for each row. */
  readonly appends: boolean;
  readonly #waits: boolean | undefined;
  readonly #body: (...args: unknown[]) => unknown;

  constructor({ catalog }: Statement, id: string, site: CallSite) {
    const definition = catalog.function(id) as ScalarFunction;
    this.isStrict = definition.strict;
    this.appends = !definition.routine && definition.name === 'array_append';
    this.#waits = definition.waits;
    this.#body = definition.implement(site) as (...args: unknown[]) => unknown;
  }

  *call(statement: Statement, args: Row): Task<Value> {
    const result = this.#body(...args, statement);
    return this.#waits ? yield* result as Task<Value> : (result as Value);
  }
}

/** The call's arguments are the rows, and then a NULL of each of the aggregate's own argument types. */
export class Fold {
  #made: { state: SqlType; transition: Helper; final?: Helper } | undefined;

  constructor(
    private readonly routine: Routine,
    private readonly site: CallSite,
  ) {}

  *run([rows, ...rest]: Value[]): Task<Value> {
    const statement = rest.pop() as Statement;
    const { initial, finalExtra } = must(this.routine.aggregate);
    this.#made ??= this.#make(statement);
    const { transition, final } = this.#made;
    let state = initial === undefined ? null : this.#made.state.parse(initial, statement);
    let takesFirst = state === null && transition.isStrict;
    const all = ((rows as SqlArray | null)?.items ?? []) as readonly SqlRecord[];
    for (const [i, { values }] of all.entries()) {
      if (transition.appends && i > 0) {
        const { items, lower } = state as SqlArray;
        state = arrayOf([...items, ...all.slice(i).map((row) => row.values[0] ?? null)], lower[0]);
        break;
      }
      if (transition.isStrict && values.includes(null)) continue;
      if (takesFirst) [state, takesFirst] = [values[0] ?? null, false];
      else if (state !== null || !transition.isStrict) state = yield* transition.call(statement, [state, ...values]);
      const pause = i % 64 === 63 && statement.session.control.pace();
      if (pause) yield pause;
    }
    if (!final) return state;
    return state === null && final.isStrict
      ? null
      : yield* final.call(statement, finalExtra ? [state, ...rest] : [state]);
  }

  #make(statement: Statement) {
    const { catalog } = statement;
    const { stateType, transition, final, finalExtra } = must(this.routine.aggregate);
    const args = this.site.args.slice(1);
    const actual = must(
      bindPolymorphic(
        catalog,
        inputTypes(this.routine),
        args.map(({ oid }) => oid),
      ),
    );
    const state = catalog.type(actual(stateType));
    return {
      state,
      transition: new Helper(statement, transition, { args: [state, ...args], returns: state }),
      final: final
        ? new Helper(statement, final, { args: finalExtra ? [state, ...args] : [state], returns: this.site.returns })
        : undefined,
    };
  }
}
