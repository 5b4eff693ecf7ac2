import type { Env } from '../env.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import { mapArray, type SqlArray } from '../types/array.ts';
import { compositeOf, describeFields, fieldsOf, RECORD_OID } from '../types/record.ts';
import type { Datum, SqlType, TypeId } from '../types/type.ts';
import type { Volatility } from './function.ts';

/** Where a cast applies by itself. Each context allows the casts of those before it. */
const CAST_CONTEXTS = ['implicit', 'assignment', 'explicit'] as const;
export type CastContext = (typeof CAST_CONTEXTS)[number];

export interface Cast {
  readonly source: TypeId;
  readonly target: TypeId;
  readonly context: CastContext;
  readonly volatility: Volatility;
  /** Absent when the value stays as it is and keeps its place in the order. */
  convert?(value: Datum, env: Env, typmod?: number): Datum | null;
  /** Stands in for `convert` beside a comparison, where a value beyond the target's range is no error. */
  readonly forComparison?: Cast['convert'];
}

const casts = new Map<string, Cast>();

export const builtinCasts = (): Iterable<Cast> => casts.values();

export const isBuiltinCast = (source: TypeId, target: TypeId): boolean => casts.has(`${source}:${target}`);

export function defineCast<S extends Datum, T extends Datum>(
  source: SqlType<S>,
  target: SqlType<T>,
  context: CastContext,
  convert?: (value: S, env: Env, typmod?: number) => NoInfer<T> | null,
  volatility: Volatility = 'immutable',
  forComparison?: (value: S, env: Env) => NoInfer<T>,
): void {
  const cast = { source: source.oid, target: target.oid, context, convert, volatility, forComparison };
  casts.set(`${source.oid}:${target.oid}`, cast as Cast);
}

/** An array is cast element by element, a row between its own type and `record`, and a typed table's row to its type. */
function containerCast(source: SqlType, target: SqlType): Cast | undefined {
  const plain = { source: source.oid, target: target.oid, context: 'implicit', volatility: 'immutable' } as const;
  if (source.element && target.element && target.element.arrayOid === target.oid) {
    if (source.element.oid === target.element.oid) return plain;
    const each = findCast(source.element, target.element);
    const convert = each?.convert;
    const { constrain } = target.element;
    const checked = (array: SqlArray, env: Env) =>
      constrain && array.items.includes(null) ? (constrain(null, env) ?? array) : array;
    return (
      each && {
        ...plain,
        context: each.context,
        volatility: each.volatility,
        convert: convert && ((array, env) => mapArray(checked(array as SqlArray, env), (item) => convert(item, env))),
      }
    );
  }
  if (target.range?.oid === source.oid) return { ...plain, context: 'explicit' };
  if (source.fields && target.oid === RECORD_OID) {
    const fields = describeFields(source.fields);
    return {
      ...plain,
      convert: (row, env) => ({ fields, values: fieldsOf(source, row, env).map(({ value }) => value) }),
    };
  }
  if ((source.oid !== RECORD_OID && source.ofType !== target.oid) || !target.fields) return undefined;
  return { ...plain, volatility: 'stable', convert: (row, env) => toComposite(source, target, row, env) };
}

function toComposite(source: SqlType, target: SqlType, row: Datum, env: Env): Datum {
  const given = fieldsOf(source, row, env);
  const wanted = must(target.fields).filter(({ dropped }) => !dropped);
  const refusal = () => new SqlError(SqlState.cannotCoerce, `cannot cast type record to ${target.displayName}`);
  if (given.length !== wanted.length) throw refusal();
  const values = given.map(({ type, value }, i) => {
    const field = must(wanted[i]);
    if (value === null || type.oid === field.type.oid) return value;
    const cast = findCast(type, field.type);
    if (!cast) throw refusal();
    return cast.convert ? cast.convert(value, env) : value;
  });
  return compositeOf(must(target.fields), values);
}

/** A domain is cast as its base type is, and a value that becomes one must obey it. */
function domainCast(source: SqlType, target: SqlType): Cast | undefined {
  const [from, to] = [source.base ?? source, target.base ?? target];
  const plain: Pick<Cast, 'context' | 'volatility' | 'convert'> | undefined =
    from.oid === to.oid ? { context: 'implicit', volatility: 'immutable' } : findCast(from, to);
  const cast = plain && { ...plain, source: source.oid, target: target.oid };
  const { constrain } = target;
  if (!cast || !constrain) return cast;
  return { ...cast, convert: (value, env) => constrain(cast.convert ? cast.convert(value, env) : value, env) };
}

/** The cast between two different types: a defined one, or else one through text where either is a string. */
export function findCast(source: SqlType, target: SqlType): Cast | undefined {
  if (source.base || target.base) return domainCast(source, target);
  const defined = casts.get(`${source.oid}:${target.oid}`) ?? containerCast(source, target);
  if (defined || (source.category !== 'S' && target.category !== 'S')) return defined;
  const readsSettings = ({ category, name }: SqlType) => !'SNBUIVG'.includes(category) || name === 'money';
  // A time is read by the settings, but always written alike.
  const isTime = source.name === 'time' || source.name === 'timetz';
  return {
    source: source.oid,
    target: target.oid,
    context: target.category === 'S' ? 'assignment' : 'explicit',
    volatility: (readsSettings(source) && !isTime) || readsSettings(target) ? 'stable' : 'immutable',
    convert: (value, env) => target.parse(source.format(value, env), env),
  };
}

export const castApplies = (cast: Pick<Cast, 'context'>, context: CastContext): boolean =>
  CAST_CONTEXTS.indexOf(cast.context) <= CAST_CONTEXTS.indexOf(context);
