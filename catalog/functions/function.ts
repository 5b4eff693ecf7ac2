import type { Env } from '../env.ts';
import { bool } from '../types/boolean.ts';
import type { RecordField } from '../types/record.ts';
import type { Datum, SqlType, TypeId, Value } from '../types/type.ts';

export type Volatility = 'immutable' | 'stable' | 'volatile';
export type Comparison = '=' | '<>' | '<' | '<=' | '>' | '>=';

/** The actual types at one call, for a body that serves many. */
export interface CallSite {
  readonly args: readonly SqlType[];
  readonly returns: SqlType;
  /** For a function that returns `record`: its output columns, or the query's column definition list. */
  readonly fields?: readonly RecordField[];
}

/**
 * Takes the arguments, then the `Env`. Those of a variadic tail arrive as one JavaScript array. A set-returning
 * body gives an iterable: of values, or of rows if the function has `columns`.
 */
export type Body = (...args: never[]) => Value;

/** An aggregate's state is plain data, so that a node can send it on. `step` and `merge` may change their first argument in place, and nothing else: a window asks for `final` and then goes on. */
export interface Accumulator<S = unknown> {
  /** An aggregate WITHIN GROUP is told how many values will come, so that it need not keep them. */
  init(count?: number): S;
  step(state: S, ...args: never[]): S;
  /** Without it the aggregate runs in one step, where its input has been gathered. */
  merge?(state: S, other: S): S;
  /** For an aggregate that needs only its values' count and sum, which generated code then keeps by itself. */
  fromTotal?(total: never, count: number): S;
  final(state: S, env: Env): Value;
}

interface Signature {
  /** Names this overload in a plan, alike on every node. */
  readonly id: string;
  readonly schema: string;
  /** An operator's name is its symbol. */
  readonly name: string;
  readonly args: readonly TypeId[];
  readonly returns: TypeId;
  /** The last of `args` stands for one or more arguments. */
  readonly variadic?: boolean;
  /** Set for a user's routine: its OID. */
  readonly routine?: number;
  /** It exists only where this extension has been created, and in that extension's schema. */
  readonly extension?: string;
  /** Of its only output parameter. */
  readonly resultName?: string;
  /** An untyped literal stays so where it is passed as `any`, and does not become text. */
  readonly takesUnknown?: boolean;
  readonly argNames?: readonly (string | undefined)[];
  /** SQL text for each of the last arguments, which a call may then leave out. */
  readonly defaults?: readonly string[];
  /** A NULL argument gives NULL without a call. An aggregate skips the row. */
  readonly strict: boolean;
  readonly volatility: Volatility;
}

export interface ScalarFunction extends Signature {
  readonly kind: 'function' | 'operator';
  /** Runs only on the client's node, where its `Env` is the statement. */
  readonly needsSession?: boolean;
  /** It is stable only because it reads a setting, and so needs no catalog. */
  readonly readsOnlySettings?: boolean;
  /** The body is a generator that may wait, and returns the result (`Task` in `storage/stream.ts`). */
  readonly waits?: boolean;
  /** A user's aggregate. A query collects each group's rows, and passes them to the function derived by `FOLD`. */
  readonly folds?: boolean;
  /** It is run by CALL, and by nothing else. */
  readonly procedure?: boolean;
  /** It needs OVER, and its body is a `WindowBody`. */
  readonly window?: boolean;
  readonly returnsSet?: boolean;
  readonly columns?: readonly { readonly name: string; readonly type: TypeId }[];
  /** Marks an operator that is its operands' `order`, which indexes and joins can use. */
  readonly comparison?: Comparison;
  implement(site: CallSite): Body;
  /** The same body in a form that can pause, for callers that can (`stepwise.ts`). */
  steps?(site: CallSite): (...args: never[]) => Generator<void, Value, void>;
}

export interface AggregateFunction extends Signature {
  readonly kind: 'aggregate';
  /** For an ordered-set aggregate: how many of `args` come before WITHIN GROUP. Rows reach it in order. */
  readonly directArgs?: number;
  implement(site: CallSite): Accumulator;
}

export type SqlFunction = ScalarFunction | AggregateFunction;

const byId = new Map<string, SqlFunction>();
const byName = new Map<string, SqlFunction[]>();

export const builtinFunctions = (): ReadonlyMap<string, SqlFunction> => byId;
export const builtinsNamed = (name: string): readonly SqlFunction[] => byName.get(name) ?? [];

type Defaulted = 'id' | 'schema' | 'strict' | 'volatility';
type Definition<F extends SqlFunction> = Omit<F, Defaulted> & Partial<Pick<F, Exclude<Defaulted, 'id'>>>;

/** The general form, for bodies that depend on the call's types. Most functions use `fn`, `operator` or `aggregate`. */
export function defineFunction(definition: Definition<ScalarFunction> | Definition<AggregateFunction>): SqlFunction {
  const id = `${definition.schema ? `${definition.schema}.` : ''}${definition.name}(${definition.args})`;
  if (byId.has(id)) throw new Error(`${id} is defined twice`);
  const defined: SqlFunction = { id, schema: 'pg_catalog', strict: true, volatility: 'immutable', ...definition };
  byId.set(id, defined);
  byName.set(defined.name, [...builtinsNamed(defined.name), defined]);
  return defined;
}

type ValueOf<T> = T extends SqlType<infer V> ? V : never;
export type Values<A extends readonly SqlType[], Extra = never> = { -readonly [K in keyof A]: ValueOf<A[K]> | Extra };
export type FunctionOptions = Partial<
  Pick<
    ScalarFunction,
    | 'schema'
    | 'extension'
    | 'volatility'
    | 'needsSession'
    | 'readsOnlySettings'
    | 'columns'
    | 'strict'
    | 'argNames'
    | 'defaults'
  >
>;

export const STABLE = { volatility: 'stable' } as const;
export const VOLATILE = { volatility: 'volatile' } as const;

/** For a function or an operator that comes with `CREATE EXTENSION`. */
export const inExtension = (extension: string) => ({ schema: extension, extension });

const oidsOf = (types: readonly SqlType[]): TypeId[] => types.map((type) => type.oid);

function simple(kind: ScalarFunction['kind'], fixed: Partial<ScalarFunction>) {
  return (name: string, args: readonly SqlType[], returns: SqlType, body: Body, options?: FunctionOptions) =>
    defineFunction({
      kind,
      name,
      args: oidsOf(args),
      returns: returns.oid,
      implement: () => body,
      ...fixed,
      ...options,
    });
}

type Definer<Extra, Set extends boolean = false> = <const A extends readonly SqlType[], R extends Datum>(
  name: string,
  args: A,
  returns: SqlType<R>,
  body: (...args: [...Values<A, Extra>, Env]) => Set extends true ? Iterable<NoInfer<R> | null> : NoInfer<R> | null,
  options?: FunctionOptions,
) => SqlFunction;

/** A strict function, immutable unless `options` says otherwise. */
export const fn = simple('function', {}) as unknown as Definer<never>;
/** A function that is called with NULL arguments too. */
export const nullableFn = simple('function', { strict: false }) as unknown as Definer<null>;
export const setFn = simple('function', { returnsSet: true }) as unknown as Definer<never, true>;
/** With one argument, a prefix operator. */
export const operator = simple('operator', {}) as unknown as Definer<never>;

/** An operator that can also be called by a function's name. */
export function namedOperator<const A extends readonly SqlType[], R extends Datum>(
  symbol: string,
  ...definition: Parameters<typeof fn<A, R>>
): void {
  const [name, args, returns, body] = definition;
  fn(name, args, returns, body);
  operator(symbol, args, returns, body);
}

export function aggregate<const A extends readonly SqlType[], R extends Datum, S>(
  name: string,
  args: A,
  returns: SqlType<R>,
  accumulator: {
    init(): S;
    step(state: S, ...args: Values<A>): S;
    merge?(state: S, other: S): S;
    final(state: S, env: Env): NoInfer<R> | null;
  },
  options?: Pick<FunctionOptions, 'schema' | 'extension'>,
): SqlFunction {
  const implement = () => accumulator as unknown as Accumulator;
  return defineFunction({ kind: 'aggregate', name, args: oidsOf(args), returns: returns.oid, implement, ...options });
}

export const COMPARISON_HOLDS: Record<Comparison, (order: number) => boolean> = {
  '=': (order) => order === 0,
  '<>': (order) => order !== 0,
  '<': (order) => order < 0,
  '<=': (order) => order <= 0,
  '>': (order) => order > 0,
  '>=': (order) => order >= 0,
};

/** All six comparisons. Both types must share a representation and an `order`. */
export function defineComparisons(left: SqlType, right: SqlType = left, options?: FunctionOptions): void {
  for (const [name, holds] of Object.entries(COMPARISON_HOLDS)) {
    defineFunction({
      kind: 'operator',
      name,
      args: [left.oid, right.oid],
      returns: bool.oid,
      ...options,
      comparison: name as Comparison,
      implement: ({ args: [type] }) => {
        const order = type?.order;
        return (a: Datum, b: Datum) => holds(order?.compare(a, b) ?? Number.NaN);
      },
    });
  }
}
