import type { FuncCall } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { derivedId } from '../../catalog/functions/derived.ts';
import { FORMS } from '../../catalog/functions/forms.ts';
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
import { int4 } from '../../catalog/types/integer.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { type Call, constant, type Expr, sameExpr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { returnsSet } from '../executor/function-scan.ts';
import { bindAggregate, bindOrderedSet } from './aggregates.ts';
import { elementTypeOf } from './arrays.ts';
import { type Ast, as, qualifiedName, stringsOf, syntaxError } from './ast.ts';
import type { Binder } from './binder.ts';
import { coerce, tryCoerce } from './coerce.ts';
import { COLLATION_FOR, checkCollations, collationFor } from './collation.ts';
import { bindExpression } from './expression.ts';
import { type Notation, type Overload, resolveOverload, tailType } from './overloads.ts';
import { bindPolymorphic } from './polymorphism.ts';
import { anonymousRow, fieldsOfRow, form } from './rows.ts';
import { Scope } from './scope.ts';
import { parseExpression } from './stored-expression.ts';
import { findType } from './type-names.ts';
import { bindWindowCall } from './windows.ts';

const MAX_ARGUMENTS = 100;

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
  for (const { text, at } of omitted) args[at] = bindExpression(new Scope(binder), parseExpression(text));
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

/** A function with output columns gives a bare row. As a value, that is a record, or its only field. */
function asValue(call: Expr, result: Expr = call): Expr {
  const { fields } = call;
  if (call.kind !== 'call' || !fields || call.fn === FORMS.row || call.fn === FORMS.field) return result;
  if (fields.length > 1) return form(FORMS.described, call, [result, constant(any.oid, fields)]);
  return form(FORMS.field, must(fields[0]), [result, constant(int4.oid, 0), constant(any.oid, '')]);
}

/** For `value.name`, where the value has no such field. */
export function tryUnaryFunction(scope: Scope, name: string, value: Expr, location?: number): Expr | undefined {
  const { binder } = scope;
  const found = resolveOverload(binder.catalog, functionsNamed(binder, { name }), [value.type]);
  if (typeof found === 'string') return undefined;
  return placeCall(scope, { location, funcname: [{ String: { sval: name } }] }, callOf(binder, found, [value]));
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
  throw new SqlError(SqlState.undefinedFunction, `${signature} does not exist`, fields);
}

/** A call as it is written, whatever kind of function it turns out to be. */
export function bindPlainCall(scope: Scope, node: FuncCall): Expr {
  const { func_variadic: spreads, location } = node;
  // JDBC passes a function's OUT parameters as arguments of type void.
  const isOut = (arg: Ast) => scope.binder.paramTypes?.[(as(arg, 'ParamRef')?.number ?? 0) - 1] === voidType.oid;
  const written = (node.args ?? []).filter((arg) => !isOut(arg));
  if (written.length > MAX_ARGUMENTS)
    throw new SqlError(SqlState.tooManyArguments, `cannot pass more than ${MAX_ARGUMENTS} arguments to a function`, {
      location,
    });
  checkCollations(written);
  const names = written.map((arg) => as(arg, 'NamedArgExpr')?.name);
  for (const [i, name] of names.entries()) {
    if (name === undefined && names[i - 1] !== undefined)
      throw syntaxError('positional argument cannot follow named argument', location);
    if (name !== undefined && names.indexOf(name) < i)
      throw syntaxError(`argument name "${name}" used more than once`, location);
  }
  const args = written.map((arg) => bindExpression(scope, as(arg, 'NamedArgExpr')?.arg ?? arg));
  const notation = { names: names.at(-1) === undefined ? undefined : names, spreads };
  return applyFunction(scope.binder, qualifiedName(stringsOf(node.funcname)), args, location, notation);
}

export const bindCall = (scope: Scope, node: FuncCall): Expr =>
  node.agg_within_group ? bindOrderedSet(scope, node) : placeCall(scope, node, bindPlainCall(scope, node));

/** Aggregates and set-returning calls are evaluated by operators of their own, so each becomes a column. */
function placeCall(scope: Scope, node: FuncCall, call: Expr): Expr {
  const { binder, level, clause } = scope;
  const { location } = node;
  const name = stringsOf(node.funcname).at(-1);
  const definition = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  const misused = (message: string) => new SqlError(SqlState.wrongObjectType, message, { location });
  if (call.kind === 'call' && (definition?.kind === 'aggregate' || definition?.folds)) {
    if ('directArgs' in definition && definition.directArgs !== undefined)
      throw misused(`WITHIN GROUP is required for ordered-set aggregate ${name}`);
    if (call.args.length === 0 && !node.agg_star)
      throw misused(`${name}(*) must be used to call a parameterless aggregate function`);
    if (definition.kind === 'aggregate')
      return node.over ? bindWindowCall(scope, node, call, name) : bindAggregate(scope, node, call, name);
    const rows = applyFunction(binder, { schema: 'pg_catalog', name: 'array_agg' }, [anonymousRow(call.args)]) as Call;
    const column = node.over
      ? bindWindowCall(scope, node, rows, name)
      : bindAggregate(scope, node, rows, name, call.args);
    return {
      ...call,
      fn: derivedId('FOLD', call.fn),
      args: [column, ...call.args.map(({ type }) => constant(type, null))],
    };
  }
  if (call.kind === 'call' && definition?.kind === 'function' && definition.window) {
    if (!node.over) throw misused(`window function ${name} requires an OVER clause`);
    return bindWindowCall(scope, node, call, name);
  }
  if (node.over || node.agg_star || node.agg_distinct || node.agg_filter || node.agg_order)
    throw misused(`${name} is not an aggregate function${node.over ? ' or a window function' : ''}`);
  const callee = call.kind === 'call' ? binder.catalog.function(call.fn) : undefined;
  if (callee?.kind === 'function' && callee.procedure)
    throw new SqlError(SqlState.wrongObjectType, `${name} is a procedure`, {
      location,
      hint: 'To call a procedure, use CALL.',
    });
  if (call.kind === 'call' && call.fn === COLLATION_FOR) return collationFor(scope, must(call.args[0]), node);
  if (!returnsSet(binder.catalog, call)) return asValue(call);
  if (!clause.allowsSets)
    throw new SqlError(SqlState.featureNotSupported, `set-returning functions are not allowed in ${clause.name}`, {
      location,
    });
  const read = columnsIn(call);
  const depth = Math.max(0, ...level.setCalls.map(({ column, depth }) => (read.has(column.id) ? depth + 1 : 0)));
  const known = level.setCalls.find(({ value }) => sameExpr(value, call));
  const column = known?.column ?? binder.newColumn(call, name);
  if (!known) level.setCalls.push({ column, value: call, depth });
  return asValue(call, column);
}
