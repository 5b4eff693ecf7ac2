import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { derivedId } from '../../catalog/functions/derived.ts';
import type { SqlFunction } from '../../catalog/functions/function.ts';
import { builtinsNamed } from '../../catalog/functions/function.ts';
import { routineId, routinesNamed } from '../../catalog/functions/routines.ts';
import { rangeConstructorsNamed } from '../../catalog/functions/user-ranges.ts';
import type { Extension } from '../../catalog/schema/definitions.ts';
import {
  checkDatabase,
  displayName,
  effectiveSearchPath,
  isTemporary,
  type QualifiedName,
  requireSchema,
} from '../../catalog/schema/names.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import type { Call, Expr } from '../algebra/expression.ts';
import { elementTypeOf } from './arrays.ts';
import type { Binder } from './binder.ts';
import { coerce, tryCoerce } from './coerce.ts';
import { bindExpression } from './expression.ts';
import { type Notation, type Overload, resolveOverload, tailType } from './overloads.ts';
import { parseStored } from './parse.ts';
import { bindPolymorphic } from './polymorphism.ts';
import { fieldsOfRow } from './rows.ts';
import { Scope } from './scope.ts';
import { findType } from './type-names.ts';
import { refuseGeometry, refuseUnbuilt } from './unbuilt.ts';

/** The functions that a name may mean, in the order of the search path. */
export function functionsNamed({ env, catalog }: Binder, written: QualifiedName): SqlFunction[] {
  const { schema, name } = written;
  checkDatabase(env, written);
  // As in PostgreSQL, a temporary function must be named with its schema.
  const schemas =
    schema === undefined
      ? effectiveSearchPath(env).filter((oid) => oid !== env.temporarySchema)
      : [requireSchema(env, schema).oid];
  const homeOf = ({ schema, extension }: SqlFunction) =>
    extension
      ? (catalog.named('extension', env.database, extension) as Extension | undefined)?.schema
      : catalog.named('schema', 0, schema)?.oid;
  return schemas.flatMap((oid) => [
    ...builtinsNamed(name).filter((definition) => definition.kind !== 'operator' && homeOf(definition) === oid),
    ...rangeConstructorsNamed(catalog, oid, name),
    ...routinesNamed(catalog, oid, name)
      .filter(({ isOperator }) => !isOperator)
      .map((routine) => catalog.function(routineId(routine))),
  ]);
}

/** Puts the arguments in the parameters' order, with defaults for those left out. */
export function callOf(binder: Binder, overload: Overload, given: readonly Expr[], spreads = false): Call {
  const { definition, positions } = overload;
  const { args: declared, variadic, defaults = [] } = definition;
  const args: Expr[] = [];
  for (const [i, arg] of given.entries()) args[must(positions[i])] = coerce(binder, arg, must(overload.args[i]));
  const wholeTail = variadic && (spreads || args.length < declared.length);
  const parameterAt = (position: number) => {
    const type = must(declared[Math.min(position, declared.length - 1)]);
    return wholeTail && position === declared.length - 1 ? tailType(binder.catalog, type) : type;
  };
  const omitted = defaults
    .map((text, i) => ({ text, at: declared.length - defaults.length + i }))
    .filter(({ at }) => !args[at]);
  for (const { text, at } of omitted) args[at] = bindExpression(new Scope(binder), parseStored(text));
  // A default has its say in what the polymorphic types are.
  const actualType =
    omitted.length === 0
      ? overload.actualType
      : bindPolymorphic(
          binder.catalog,
          args.map((_, i) => parameterAt(i)),
          args.map(({ type }) => type),
        );
  if (!actualType) throw new SqlError(SqlState.datatypeMismatch, 'arguments declared polymorphic are not all alike');
  for (const { at } of omitted) args[at] = coerce(binder, must(args[at]), actualType(parameterAt(at)), 'assignment');
  if (wholeTail && !elementTypeOf(binder, must(args.at(-1))))
    throw new SqlError(SqlState.datatypeMismatch, 'VARIADIC argument must be an array');
  const fields =
    'columns' in definition
      ? definition.columns?.map(({ name, type }) => ({ name, type: actualType(type) }))
      : undefined;
  const fn = wholeTail ? derivedId('VARIADIC', definition.id) : definition.id;
  return { kind: 'call', type: fields ? RECORD_OID : actualType(definition.returns), fields, fn, args };
}

export function applyFunction(
  binder: Binder,
  name: QualifiedName,
  args: readonly Expr[],
  location?: number,
  notation: Notation = {},
): Expr {
  const found = resolveOverload(
    binder.catalog,
    functionsNamed(binder, name),
    args.map(({ type }) => type),
    notation,
  );
  if (typeof found !== 'string') {
    binder.observer?.call(location ?? -1, found.definition);
    return callOf(binder, found, args, notation.spreads);
  }
  if (args.length === 1 && !notation.names) {
    // `f(row)` may be a field of the row, and `type(value)` a cast.
    const [arg] = args as [Expr];
    const fields = fieldsOfRow(binder, arg);
    const type = findType(binder.env, name);
    const isCast =
      type &&
      !type.fields &&
      !(fields && type.category === 'S') &&
      (name.schema !== undefined || !isTemporary(binder.catalog, binder.catalog.find(type.oid)));
    const other =
      fields?.find((field) => field.name === name.name)?.value ??
      (isCast && tryCoerce(binder, arg, type.oid, 'explicit'));
    if (other) return other;
  }
  const signature = `function ${displayName(name)}(${args.map((arg) => binder.typeName(arg)).join(', ')})`;
  const fields = { location, hint: 'You might need to add explicit type casts.' };
  if (found === 'ambiguous') throw new SqlError(SqlState.ambiguousFunction, `${signature} is not unique`, fields);
  if ((name.schema ?? 'pg_catalog') === 'pg_catalog' && !functionsNamed(binder, name).some(({ routine }) => routine)) {
    refuseUnbuilt('function', name.name, location);
    const figure = findType(binder.env, name)?.oid ?? [];
    refuseGeometry(binder.catalog, args.map(({ type }) => type).concat(figure), signature, location);
  }
  throw new SqlError(SqlState.undefinedFunction, `${signature} does not exist`, fields);
}
