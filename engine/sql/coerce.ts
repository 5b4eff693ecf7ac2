// PostgreSQL's rules for bringing a value to a type (manual, "Type Conversion").

import { located, must, SqlError, SqlState } from '../../catalog/errors.ts';
import { type CastContext, castApplies, findCast } from '../../catalog/functions/cast.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { castName, type UserCast } from '../../catalog/schema/definitions.ts';
import type { Column } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { unknown } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { text } from '../../catalog/types/text.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import { constant, type Expr, type Typed } from '../algebra/expression.ts';
import type { Binder } from './binder.ts';
import { toDomain } from './domains.ts';
import { isPolymorphic } from './polymorphic-types.ts';
import { membersOfRow, rowOf } from './rows.ts';
import { refuseGeometry } from './unbuilt.ts';

const READS_CLOCK = /now|today|tomorrow|yesterday/i;

const userCasts = (catalog: Catalog) => new Map(catalog.all('cast').map((cast) => [cast.name, cast]));

function findUserCast(catalog: Catalog, source: TypeId, target: TypeId): UserCast | undefined {
  const casts = catalog.derive(userCasts);
  return casts.size > 0 ? casts.get(castName(source, target)) : undefined;
}

/** It is bound as the steps that it stands for, so nothing after the binder needs to know of it. */
function applyUserCast(binder: Binder, value: Expr, { oid, delegate, target }: UserCast): Expr {
  binder.observer?.needs(oid);
  const step = (from: Expr, type: TypeId): Expr =>
    from.type === type ? from : { kind: 'cast', type, args: [from], explicit: true };
  if (!delegate) return step(step(value, text.oid), target);
  const { args, returns } = binder.catalog.function(delegate);
  const known = (type: TypeId, actual: TypeId) => (isPolymorphic(type) ? actual : type);
  const call: Expr = {
    kind: 'call',
    type: known(returns, target),
    fn: delegate,
    args: [step(value, known(must(args[0]), value.type))],
  };
  return step(call, target);
}

export function canCoerce(
  catalog: Catalog,
  source: TypeId,
  target: TypeId,
  context: CastContext = 'implicit',
): boolean {
  if (source === target || source === unknown.oid) return true;
  const cast = findUserCast(catalog, source, target) ?? findCast(catalog.type(source), catalog.type(target));
  return cast !== undefined && castApplies(cast, context);
}

/** Gives an untyped literal or parameter its type. */
function settle(binder: Binder, expr: Expr, target: TypeId, typmod = -1): Expr {
  const read = typmod < 0 ? undefined : binder.catalog.type(target).modifier?.read;
  if (read) {
    // A parameter is read without its modifier, so such a literal is never lifted into one.
    const lifted =
      expr.kind === 'param' && [...(binder.lifted?.values() ?? [])].find(({ index }) => index === expr.index);
    const written = expr.kind === 'const' ? expr.value : lifted ? lifted.text : null;
    if (typeof written === 'string') return constant(target, read(written, typmod, binder.env));
  }
  if (expr.kind === 'param' && binder.paramTypes) {
    if ((binder.paramTypes[expr.index] ?? target) !== target) {
      throw new SqlError(SqlState.ambiguousParameter, `inconsistent types deduced for parameter $${expr.index + 1}`);
    }
    binder.paramTypes[expr.index] = target;
  }
  if (expr.kind !== 'const' || expr.value === null) return { ...expr, type: target };
  const type = binder.catalog.type(target);
  if (type.category !== 'S' && READS_CLOCK.test(expr.value as string)) binder.reusable = false;
  const settled = constant(
    target,
    located(expr.location, () => type.parse(expr.value as string, binder.env)),
  );
  binder.observer?.literal(expr.location ?? -1, settled);
  return settled;
}

/** A row constructor takes on a composite type field by field, so that its literals get their types from there. */
function constructComposite(binder: Binder, members: readonly Expr[], target: TypeId, context: CastContext): Expr {
  const type = binder.catalog.type(target);
  const fields = must((type.base ?? type).fields).filter(({ dropped }) => !dropped);
  const refusal = (detail: string) =>
    new SqlError(SqlState.cannotCoerce, `cannot cast type record to ${type.displayName}`, { detail });
  if (members.length !== fields.length)
    throw refusal(`Input has too ${members.length < fields.length ? 'few' : 'many'} columns.`);
  const named = fields.map(({ name, type, typmod }, i) => {
    const member = must(members[i]);
    const value = tryCoerce(binder, member, type.oid, context, typmod);
    if (!value) throw refusal(`Cannot cast type ${binder.typeName(member)} to ${type.displayName} in column ${i + 1}.`);
    return { name, value };
  });
  return coerce(binder, rowOf(named, (type.base ?? type).oid), target, context);
}

/** Undefined if no cast applies in this context. */
export function tryCoerce(
  binder: Binder,
  expr: Expr,
  target: TypeId,
  context: CastContext,
  typmod = -1,
): Expr | undefined {
  const { base, baseTypmod } = binder.catalog.type(target);
  if (base && expr.type !== target) {
    const value = tryCoerce(binder, expr, base.oid, context, baseTypmod);
    return value && toDomain(binder, value, target);
  }
  const members = expr.type === RECORD_OID ? membersOfRow(expr) : undefined;
  if (members && (binder.catalog.type(target).base ?? binder.catalog.type(target)).fields)
    return constructComposite(binder, members, target, context);
  if (!canCoerce(binder.catalog, expr.type, target, context)) return undefined;
  const own = findUserCast(binder.catalog, expr.type, target);
  const typed = own
    ? applyUserCast(binder, expr, own)
    : expr.type === unknown.oid && target !== unknown.oid
      ? settle(binder, expr, target, typmod)
      : expr;
  if (typed.type === target && (typmod < 0 || typmod === typed.typmod)) return typed;
  return {
    kind: 'cast',
    type: target,
    typmod: typmod < 0 ? undefined : typmod,
    args: [typed],
    explicit: context === 'explicit',
  };
}

export function coerce(
  binder: Binder,
  expr: Expr,
  target: TypeId,
  context: CastContext = 'implicit',
  typmod = -1,
  location?: number,
): Expr {
  const coerced = tryCoerce(binder, expr, target, context, typmod);
  if (coerced) return coerced;
  const types = `type ${binder.typeName(expr)} to ${binder.typeName({ type: target })}`;
  refuseGeometry(binder.catalog, [expr.type], `a cast of ${types}`, location);
  throw new SqlError(SqlState.cannotCoerce, `cannot cast ${types}`, { location });
}

/** For the argument of a clause, such as WHERE or LIMIT. */
export function coerceArgument(binder: Binder, expr: Expr, target: TypeId, construct: string, location?: number): Expr {
  const coerced = tryCoerce(binder, expr, target, 'assignment');
  if (coerced) return coerced;
  const message = `argument of ${construct} must be type ${binder.typeName({ type: target })}, not type ${binder.typeName(expr)}`;
  throw new SqlError(SqlState.datatypeMismatch, message, { location });
}

export const toBoolean = (binder: Binder, expr: Expr, construct: string, location?: number): Expr =>
  coerceArgument(binder, expr, bool.oid, construct, location);

export function coerceToColumn(
  binder: Binder,
  expr: Expr,
  column: Column,
  location?: number,
  what = 'expression',
): Expr {
  const coerced = tryCoerce(binder, expr, column.type, 'assignment', column.typmod);
  if (coerced) return coerced;
  const message = `column "${column.name}" is of type ${binder.typeName(column)} but ${what} is of type ${binder.typeName(expr)}`;
  throw new SqlError(SqlState.datatypeMismatch, message, {
    location,
    hint: 'You will need to rewrite or cast the expression.',
  });
}

/** A literal that nothing gave a type is text. */
export const orText = (binder: Binder, expr: Expr): Expr =>
  expr.type === unknown.oid ? settle(binder, expr, text.oid) : expr;

/** The type that CASE, UNION and the like settle on, or the two types that cannot be matched. */
export function findCommonType(catalog: Catalog, types: readonly TypeId[]): TypeId | [TypeId, TypeId] {
  // A domain survives only if every input is of it.
  if (types[0] !== undefined && types[0] !== unknown.oid && types.every((type) => type === types[0])) return types[0];
  const [first = text.oid, ...rest] = types.flatMap((type) =>
    type === unknown.oid ? [] : (catalog.type(type).base?.oid ?? type),
  );
  let best = catalog.type(first);
  for (const oid of rest) {
    const type = catalog.type(oid);
    if (type.category !== best.category) return [best.oid, oid];
    if (!best.preferred && canCoerce(catalog, best.oid, oid) && !canCoerce(catalog, oid, best.oid)) best = type;
  }
  return best.oid;
}

function commonFields(args: readonly Expr[]): Typed['fields'] {
  const [first, ...rest] = args.filter(
    (arg) => arg.type === RECORD_OID && (arg.kind !== 'const' || arg.value !== null),
  );
  const shape = ({ fields }: Typed) => String(fields?.map(({ type }) => type));
  return first && rest.every((arg) => shape(arg) === shape(first)) ? first.fields : undefined;
}

/** Brings all to their common type. A modifier survives only if all have it. */
export function unify(
  binder: Binder,
  exprs: readonly Expr[],
  construct: string,
  location?: number,
): Typed & { args: Expr[] } {
  const type = findCommonType(
    binder.catalog,
    exprs.map((expr) => expr.type),
  );
  if (Array.isArray(type)) {
    const [a, b] = type.map((oid) => binder.typeName({ type: oid }));
    throw new SqlError(SqlState.datatypeMismatch, `${construct} types ${a} and ${b} cannot be matched`, { location });
  }
  const args = exprs.map((expr) => coerce(binder, expr, type, 'implicit', -1, location));
  const typmod = args[0]?.typmod;
  return {
    type,
    typmod: args.every((arg) => arg.typmod === typmod) ? typmod : undefined,
    fields: commonFields(args),
    args,
  };
}
