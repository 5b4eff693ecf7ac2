import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { builtinsNamed, type SqlFunction } from '../../catalog/functions/function.ts';
import { routineId, routinesNamed } from '../../catalog/functions/routines.ts';
import { BUILTIN_SCHEMAS } from '../../catalog/schema/builtins.ts';
import { effectiveSearchPath, extensionNamed, requireSchema } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { TypeId } from '../../catalog/types/type.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Binder } from './binder.ts';
import { coerce } from './coerce.ts';
import type { Overload } from './overloads.ts';
import { resolveOverload } from './overloads.ts';
import { refuseGeometry } from './unbuilt.ts';

/** A symbol such as `=` has a hundred meanings, and statements ask for the same few again and again. */
const resolvedOperators = () => new Map<string, Overload>();

/** An extension's operators are found wherever it is installed, as the operator classes of its types would be. */
export function builtinOperators(env: Env, name: string, schema?: Oid): SqlFunction[] {
  return builtinsNamed(name).filter(({ kind, extension }) => {
    const home = extension ? extensionNamed(env, extension)?.schema : BUILTIN_SCHEMAS.pg_catalog;
    return kind === 'operator' && home !== undefined && home === (schema ?? home);
  });
}

function usersOperators(env: Env, name: string, schema?: Oid): SqlFunction[] {
  const schemas = schema ? [schema] : effectiveSearchPath(env).filter((oid) => oid !== env.temporarySchema);
  return schemas
    .flatMap((oid) => routinesNamed(env.catalog, oid, name).filter(({ isOperator }) => isOperator))
    .map((routine) => env.catalog.function(routineId(routine)));
}

/**
 * `written` may start with a schema and a dot. A user's operator counts only where no built-in one does. Constraints,
 * policies and views are bound under the search path of whoever uses them, which so cannot change what they mean.
 */
export function resolveOperator(
  binder: Binder,
  written: string,
  types: readonly TypeId[],
  location?: number,
): Overload {
  const { catalog, env } = binder;
  const [known, key] = [catalog.derive(resolvedOperators), `${env.database} ${types} ${written}`];
  const dot = written.lastIndexOf('.');
  const name = written.slice(dot + 1);
  const schema = dot < 0 ? undefined : requireSchema(env, written.slice(0, dot), location).oid;
  const builtin = known.get(key) ?? resolveOverload(catalog, builtinOperators(env, name, schema), types);
  const own = typeof builtin === 'string' ? resolveOverload(catalog, usersOperators(env, name, schema), types) : 'none';
  const found = own === 'none' ? builtin : own;
  if (typeof found === 'string') {
    const signature = types
      .map((type) => binder.typeName({ type }))
      .toSpliced(-1, 0, written)
      .join(' ');
    const hint = 'You might need to add explicit type casts.';
    if (found === 'ambiguous')
      throw new SqlError(SqlState.ambiguousFunction, `operator is not unique: ${signature}`, { location, hint });
    refuseGeometry(catalog, types, `operator ${signature}`, location);
    throw new SqlError(SqlState.undefinedFunction, `operator does not exist: ${signature}`, { location, hint });
  }
  if (found === builtin) known.set(key, found);
  if (found.definition.extension || found.definition.routine) binder.observer?.call(location ?? -1, found.definition);
  // Two rows of one type compare as they are, without first becoming records.
  const alike =
    'comparison' in found.definition &&
    found.definition.comparison &&
    types[0] === types[1] &&
    binder.catalog.type(must(types[0])).fields;
  return alike ? { ...found, args: types } : found;
}

export function applyOperator(binder: Binder, name: string, operands: readonly Expr[], location?: number): Expr {
  const found = resolveOperator(
    binder,
    name,
    operands.map(({ type }) => type),
    location,
  );
  const { definition } = found;
  const returns = found.actualType(definition.returns);
  const args = operands.map((operand, i) => coerce(binder, operand, must(found.args[i])));
  const op = definition.kind === 'operator' && definition.comparison;
  const compared = (arg: Expr, i: number): Expr =>
    arg.kind === 'cast' && arg !== operands[i] && binder.catalog.type(arg.type).category === 'D'
      ? { ...arg, compared: true }
      : arg;
  return op
    ? { kind: 'compare', type: returns, op, args: args.map(compared) as [Expr, Expr] }
    : { kind: 'call', type: returns, fn: definition.id, args };
}

/** Lets `use` mention a value several times while it is evaluated once. */
export function withValue(binder: Binder, value: Expr, use: (value: Expr) => Expr): Expr {
  if (!('args' in value)) return use(value);
  const column = binder.newColumn(value);
  const body = use(column);
  return { kind: 'let', type: body.type, typmod: body.typmod, fields: body.fields, column, args: [value, body] };
}
