// A routine's parameters, and the rules for them.

import type { FunctionParameter } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { elementOfTail } from '../../catalog/functions/routines.ts';
import {
  type Dependency,
  inputTypes,
  isInput,
  isOutput,
  type Parameter,
  type Routine,
} from '../../catalog/schema/definitions.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { trigger } from '../../catalog/types/routine-types.ts';
import type { Statement } from '../session/statement.ts';
import { someNode } from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceArgument } from '../sql/coerce.ts';
import { bindExpression } from '../sql/expression.ts';
import { isPolymorphic } from '../sql/polymorphic-types.ts';
import { Scope } from '../sql/scope.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { storedForm } from './expressions.ts';

export const invalid = (message: string, detail?: string) =>
  new SqlError(SqlState.invalidFunctionDefinition, message, { detail });

const MODES: Readonly<Record<string, Parameter['mode']>> = {
  FUNC_PARAM_OUT: 'out',
  FUNC_PARAM_INOUT: 'inout',
  FUNC_PARAM_VARIADIC: 'variadic',
  FUNC_PARAM_TABLE: 'table',
};

export function parameterOf(
  statement: Statement,
  { name, argType, mode = 'FUNC_PARAM_IN', defexpr }: FunctionParameter,
  used: Dependency[],
): Parameter {
  if (argType?.setof) throw invalid('functions cannot accept set arguments');
  const parameter = { name, type: resolveTypeName(statement, must(argType)).type, mode: MODES[mode] ?? 'in' };
  if (!defexpr) return parameter;
  if (!isInput(parameter)) throw invalid('only input parameters can have default values');
  if (someNode(defexpr, 'ColumnRef') && !someNode(defexpr, 'SubLink'))
    throw new SqlError(SqlState.undefinedColumn, 'cannot use a column in a parameter default value');
  const binder = new Binder(statement);
  const value = bindExpression(new Scope(binder).in({ name: 'DEFAULT expression', forbidsSubqueries: true }), defexpr);
  const stored = storedForm(
    statement,
    isPolymorphic(parameter.type) ? value : coerceArgument(binder, value, parameter.type, 'DEFAULT'),
  );
  used.push(...stored.dependsOn);
  return { ...parameter, default: stored.text };
}

export function checkParameters(statement: Statement, { parameters, procedure, returns, language }: Routine): void {
  const { catalog } = statement;
  if (parameters.filter(isInput).length > 100)
    throw new SqlError(SqlState.tooManyArguments, 'functions cannot have more than 100 arguments');
  for (const [i, parameter] of parameters.entries()) {
    const earlier = parameters.slice(0, i);
    const isPassed = isInput(parameter) || procedure;
    if (isPassed && earlier.some(({ mode }) => mode === 'variadic'))
      throw invalid('VARIADIC parameter must be the last input parameter');
    if (parameter.mode === 'variadic' && parameter.type !== any.oid && !elementOfTail(catalog, parameter.type))
      throw invalid('VARIADIC parameter must be an array');
    if (isPassed && parameter.default === undefined && earlier.some((other) => other.default !== undefined))
      throw invalid('input parameters after one with a default value must also have defaults');
    const clashes = (other: Parameter) =>
      other.name === parameter.name &&
      ((isInput(other) && isInput(parameter)) || (isOutput(other) && isOutput(parameter)));
    if (parameter.name && earlier.some(clashes))
      throw invalid(`parameter name "${parameter.name}" used more than once`);
  }
  const familyOf = (type: number) => catalog.type(type).name.startsWith('anycompatible');
  const isRange = (type: number) => catalog.type(type).name.endsWith('range');
  const inputs = inputTypes({ parameters });
  for (const type of [returns, ...parameters.filter(isOutput).map((output) => output.type)].filter(isPolymorphic)) {
    if (
      !inputs.some(
        (input) => isPolymorphic(input) && familyOf(input) === familyOf(type) && (isRange(input) || !isRange(type)),
      )
    )
      throw invalid(
        'cannot determine result data type',
        `A result of type ${catalog.type(type).name} requires an input of its family.`,
      );
  }
  if (language === 'internal') return;
  const isUsable = (type: number, more: number[]) =>
    catalog.type(type).category !== 'P' || isPolymorphic(type) || more.includes(type);
  const odd = [
    ...inputs.filter((type) => !isUsable(type, language === 'sql' ? [] : [RECORD_OID])),
    ...[returns].filter((type) => !isUsable(type, [RECORD_OID, voidType.oid, language === 'sql' ? 0 : trigger.oid])),
  ][0];
  const code = language === 'sql' ? SqlState.invalidFunctionDefinition : SqlState.featureNotSupported;
  if (odd)
    throw new SqlError(code, `${language} functions cannot take or return type ${catalog.type(odd).displayName}`);
  if (returns === trigger.oid && parameters.length > 0)
    throw invalid('trigger functions cannot have declared arguments');
}
