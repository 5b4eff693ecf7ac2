// Functions that are made from another: `op ANY (array)`, `op ALL (array)`, `f(VARIADIC array)` and a
// user's aggregate over collected rows. Each keeps its base's volatility, and waits if that does.
import type { Env } from '../env.ts';
import { must } from '../errors.ts';
import type { SqlArray } from '../types/array.ts';
import { type Datum, orderOf, type SqlType, type Value } from '../types/type.ts';
import type { Body, CallSite, ScalarFunction, SqlFunction } from './function.ts';

export type Derivation = 'ANY' | 'ALL' | 'VARIADIC' | 'FOLD';

export const derivedId = (derivation: Derivation, base: string): string => `${derivation} ${base}`;

export function splitDerivedId(id: string): [Derivation, string] | undefined {
  const [, derivation, base] = /^(ANY|ALL|VARIADIC|FOLD) (.*)/s.exec(id) ?? [];
  return base === undefined ? undefined : [derivation as Derivation, base];
}

const elementOf = (type: SqlType | undefined): SqlType => must((type?.base ?? type)?.element);

/** A longer array is searched through a set, if the same one comes again. */
const SHORT_ARRAY = 8;

function membership(
  type: SqlType,
  found: boolean,
  scan: (value: Value, array: SqlArray | null, env: Env) => Value,
): Body {
  const { identity = (value: Datum) => value } = orderOf(type, 'equality');
  const sets = new WeakMap<SqlArray, Set<unknown> | 'seen'>();
  return (value: Value, array: SqlArray | null, env: Env) => {
    if (value === null || array === null || array.items.length <= SHORT_ARRAY) return scan(value, array, env);
    let set = sets.get(array);
    if (!set) {
      sets.set(array, 'seen');
      return scan(value, array, env);
    }
    if (set === 'seen') {
      set = new Set(array.items.map((item) => (item === null ? null : identity(item))));
      sets.set(array, set);
    }
    return set.has(identity(value)) ? found : set.has(null) ? null : !found;
  };
}

/** `decisive` is the operator's result that settles the whole: true for ANY, false for ALL. */
function quantified(base: ScalarFunction, decisive: boolean, { args: [left, right], returns }: CallSite): Body {
  const test = base.implement({ args: [must(left), elementOf(right)], returns }) as (
    a: Value,
    b: Value,
    env: Env,
  ) => Value;
  const skips = (a: Value, b: Value) => base.strict && (a === null || b === null);
  if (base.waits) {
    return function* (value: Value, array: SqlArray | null, env: Env) {
      let result: Value = array && !decisive;
      for (const item of array?.items ?? []) {
        const verdict = skips(value, item) ? null : yield* test(value, item, env) as Generator<unknown, Value>;
        if (verdict === decisive) return decisive;
        if (verdict === null) result = null;
      }
      return result;
    };
  }
  const scan = (value: Value, array: SqlArray | null, env: Env) => {
    let result: Value = array && !decisive;
    for (const item of array?.items ?? []) {
      const verdict = skips(value, item) ? null : test(value, item, env);
      if (verdict === decisive) return decisive;
      if (verdict === null) result = null;
    }
    return result;
  };
  return base.comparison === (decisive ? '=' : '<>') ? membership(must(left), decisive, scan) : scan;
}

function spread(base: ScalarFunction, site: CallSite): Body {
  const fixed = site.args.slice(0, -1);
  const element = elementOf(site.args.at(-1));
  // A user's routine wants its tail as an array anyway, with the bounds that it has.
  if (base.routine) return base.implement({ ...site, args: [...fixed, element] });
  return (...args: Value[]) => {
    const items = (args[fixed.length] as SqlArray | null)?.items;
    const body = base.implement({ ...site, args: [...fixed, ...(items ?? []).map(() => element)] });
    // A NULL array gives NULL, except that `format` takes it for no arguments.
    if (!items && base.name !== 'format' && !base.waits) return null;
    return body(...(args.with(fixed.length, items ?? []) as never[]));
  };
}

export function deriveFunction(derivation: Derivation, from: SqlFunction): ScalarFunction {
  const base = from as ScalarFunction;
  const common = {
    ...base,
    id: derivedId(derivation, base.id),
    variadic: false,
    comparison: undefined,
    steps: undefined,
  };
  if (derivation === 'FOLD') return { ...common, folds: false, strict: false };
  if (derivation === 'VARIADIC') return { ...common, implement: (site) => spread(base, site) };
  const over = (each: ScalarFunction) => (site: CallSite) => quantified(each, derivation === 'ANY', site);
  const steps = base.steps && (over({ ...base, waits: true, implement: base.steps }) as ScalarFunction['steps']);
  return { ...common, strict: false, implement: over(base), steps };
}
