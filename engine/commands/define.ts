// CREATE AGGREGATE and CREATE OPERATOR. Both make a routine that leaves its work to other functions.

import type { DefineStmt, TypeName } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { inputTypes, type Parameter, type Routine } from '../../catalog/schema/definitions.ts';
import { definerOf } from '../../catalog/schema/dependencies.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, itemsOf, literalText } from '../sql/ast.ts';
import { builtinOperators } from '../sql/operators.ts';
import { resolveOverload } from '../sql/overloads.ts';
import { isPolymorphic } from '../sql/polymorphic-types.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { Attributes, findHelper, needsNoConversion } from './helpers.ts';
import { typeWords } from './object-kinds.ts';
import { invalid, parameterOf } from './parameters.ts';
import { checkRoutine, newRoutine } from './routines.ts';

const unnamed = (statement: Statement, argType: TypeName): Parameter => parameterOf(statement, { argType }, []);

function aggregateParameters(
  statement: Statement,
  { oldstyle, args = [] }: DefineStmt,
  given: Attributes,
): Parameter[] {
  if (oldstyle) {
    const base = given.typeName('basetype');
    if (!base) throw invalid('aggregate input type must be specified');
    return given.text('basetype')?.toLowerCase() === 'any' ? [] : [unnamed(statement, base)];
  }
  if (literalText(args[1]) !== '-1') throw unsupported('defining an ordered-set aggregate');
  const parameters = allAs(itemsOf(args[0]), 'FunctionParameter').map((node) => parameterOf(statement, node, []));
  if (parameters.some(({ mode }) => mode === 'variadic')) throw unsupported('defining a variadic aggregate');
  return parameters;
}

/** The attributes for moving frames and parallel plans offer faster ways to the same result, and are not kept. */
function* aggregateOf(statement: Statement, node: DefineStmt, given: Attributes): Task<Routine> {
  const parameters = aggregateParameters(statement, node, given);
  const args = inputTypes({ parameters });
  const [written, stepName] = ['stype', 'sfunc'].map((name) => given.typeName(name) ?? given.typeName(`${name}1`));
  if (!written || !stepName) throw invalid(`aggregate ${written ? 'sfunc' : 'stype'} must be specified`);
  const state = statement.catalog.type(resolveTypeName(statement, written).type);
  if (isPolymorphic(state.oid) ? !args.some(isPolymorphic) : state.category === 'P')
    throw invalid(`aggregate transition data type cannot be ${state.displayName}`);
  const initial = given.text('initcond') ?? given.text('initcond1');
  if (initial !== undefined && !isPolymorphic(state.oid)) state.parse(initial, statement);

  const step = findHelper(statement, stepName.names, [state.oid, ...args]);
  const finalExtra = parseBoolean(given.text('finalfunc_extra') ?? 'false') === true;
  const finalName = given.typeName('finalfunc');
  const final = finalName && findHelper(statement, finalName.names, finalExtra ? [state.oid, ...args] : [state.oid]);
  if (step.returns !== state.oid || step.definition.returnsSet || final?.definition.returnsSet)
    throw new SqlError(
      SqlState.datatypeMismatch,
      `return type of transition function ${step.definition.name} is not ${state.displayName}`,
    );
  if (step.definition.strict && initial === undefined && !(args[0] && needsNoConversion(statement, args[0], state.oid)))
    throw invalid(
      'must not omit initial value when transition function is strict and transition type is not compatible with input type',
    );
  if (finalExtra && final?.definition.strict)
    throw invalid('final function with extra arguments must not be declared STRICT');
  return {
    ...(yield* newRoutine(statement, node.defnames, parameters)),
    returns: final?.returns ?? state.oid,
    volatility: 'immutable',
    aggregate: {
      transition: step.definition.id,
      stateType: state.oid,
      initial,
      final: final?.definition.id,
      finalExtra,
    },
    dependsOn: [{ oid: definerOf(state.oid) }, ...step.dependsOn, ...(final?.dependsOn ?? [])],
  };
}

/** The other attributes are hints for PostgreSQL's planner, and are not kept. */
function* operatorOf(statement: Statement, node: DefineStmt, given: Attributes): Task<Routine> {
  const named = given.typeName('function') ?? given.typeName('procedure');
  if (!named) throw invalid('operator function must be specified');
  if (!given.has('rightarg')) throw invalid('operator right argument type must be specified');
  const parameters = ['leftarg', 'rightarg']
    .flatMap((side) => given.typeName(side) ?? [])
    .map((type) => unnamed(statement, type));
  const { definition, returns, dependsOn } = findHelper(statement, named.names, inputTypes({ parameters }));
  if (definition.returnsSet || definition.columns)
    throw unsupported('an operator that returns a set or output parameters');
  const routine = yield* newRoutine(statement, node.defnames, parameters);
  if (
    typeof resolveOverload(statement.catalog, builtinOperators(statement, routine.name), inputTypes(routine)) !==
    'string'
  )
    throw unsupported('an operator for types that a built-in one of the same name takes');
  return { ...routine, isOperator: true, delegate: definition.id, returns, dependsOn };
}

const tagOf = ({ kind }: DefineStmt) => `CREATE ${typeWords(must(kind))}`;

defineDdl('DefineStmt', tagOf, function* (statement, node) {
  if (node.kind === 'OBJECT_TYPE') throw unsupported('creating a base type');
  if (node.kind !== 'OBJECT_AGGREGATE' && node.kind !== 'OBJECT_OPERATOR') throw unsupported(tagOf(node));
  const define = node.kind === 'OBJECT_AGGREGATE' ? aggregateOf : operatorOf;
  const routine = yield* define(statement, node, new Attributes(node.definition));
  checkRoutine(statement, routine, node.replace);
  yield* createObject(statement, routine);
});
