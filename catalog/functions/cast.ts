import type { Env } from '../env.ts';
import type { Datum, SqlType, TypeId } from '../types/type.ts';
import type { Volatility } from './function.ts';

/** Where a cast applies by itself. Each context allows the casts of those before it. */
export const CAST_CONTEXTS = ['implicit', 'assignment', 'explicit'] as const;
export type CastContext = (typeof CAST_CONTEXTS)[number];

export interface Cast {
  readonly source: TypeId;
  readonly target: TypeId;
  readonly context: CastContext;
  readonly volatility: Volatility;
  /** Absent when the value stays as it is and keeps its place in the order. */
  convert?(value: Datum, env: Env): Datum | null;
}

const casts = new Map<string, Cast>();

export const builtinCasts = (): Iterable<Cast> => casts.values();

export function defineCast<S extends Datum, T extends Datum>(
  source: SqlType<S>,
  target: SqlType<T>,
  context: CastContext,
  convert?: (value: S, env: Env) => NoInfer<T> | null,
  volatility: Volatility = 'immutable',
): void {
  const cast = { source: source.oid, target: target.oid, context, convert, volatility };
  casts.set(`${source.oid}:${target.oid}`, cast as Cast);
}

/** The cast between two different types: a defined one, or else one through text where either is a string. */
export function findCast(source: SqlType, target: SqlType): Cast | undefined {
  const defined = casts.get(`${source.oid}:${target.oid}`);
  if (defined || (source.category !== 'S' && target.category !== 'S')) return defined;
  const readsSettings = (type: SqlType) => !'SNBU'.includes(type.category);
  return {
    source: source.oid,
    target: target.oid,
    context: target.category === 'S' ? 'assignment' : 'explicit',
    volatility: readsSettings(source) || readsSettings(target) ? 'stable' : 'immutable',
    convert: (value, env) => target.parse(source.format(value, env), env),
  };
}

export const castApplies = (cast: Cast, context: CastContext): boolean =>
  CAST_CONTEXTS.indexOf(cast.context) <= CAST_CONTEXTS.indexOf(context);
