// CREATE and ALTER of functions and procedures, and DO.

import type { CreateFunctionStmt, DefElem, FunctionParameter, ObjectWithArgs } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { builtinsNamed } from '../../catalog/functions/function.ts';
import { elementOfTail, outputColumns, routinesNamed } from '../../catalog/functions/routines.ts';
import {
  type Dependency,
  inputTypes,
  isInput,
  isOutput,
  type Parameter,
  type Routine,
} from '../../catalog/schema/definitions.ts';
import { whole } from '../../catalog/schema/dependencies.ts';
import { displayName, effectiveSearchPath, requireSchema } from '../../catalog/schema/names.ts';
import { any, voidType } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
import { trigger } from '../../catalog/types/routine-types.ts';
import { inRoutine } from '../routines/invoke.ts';
import { checkProgram } from '../routines/plpgsql/parser.ts';
import { runFunction } from '../routines/plpgsql/run.ts';
import { extraCheck } from '../routines/plpgsql/settings.ts';
import { RoutineVariables } from '../routines/routine-query.ts';
import { signatureOf } from '../routines/signature.ts';
import { checkSqlBody, sqlNames } from '../routines/sql-routine.ts';
import type { Statement } from '../session/statement.ts';
import {
  type Ast,
  allAs,
  as,
  itemsOf,
  literalText,
  optionsOf,
  qualifiedName,
  someNode,
  stringsOf,
  syntaxError,
} from '../sql/ast.ts';
import { Binder } from '../sql/binder.ts';
import { coerceArgument } from '../sql/coerce.ts';
import { bindExpression } from '../sql/expression.ts';
import { isPolymorphic } from '../sql/polymorphism.ts';
import { Scope } from '../sql/scope.ts';
import { isQuery } from '../sql/statement.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { storeQuery } from '../views/stored-query.ts';
import { createObject, newOid, replaceObject } from './catalog-changes.ts';
import { defineCommand, defineDdl } from './command.ts';
import { storedForm } from './expressions.ts';
import { defineObjectKind, typeWords } from './object-kinds.ts';
import { settingText, withSetting } from './settings.ts';
import { schemaFor } from './temporary.ts';

const invalid = (message: string, detail?: string) =>
  new SqlError(SqlState.invalidFunctionDefinition, message, { detail });

export function findRoutine(statement: Statement, node: ObjectWithArgs, kind: string): Routine {
  const { catalog } = statement;
  const name = qualifiedName(stringsOf(node.objname));
  const schemas =
    name.schema === undefined ? effectiveSearchPath(statement) : [requireSchema(statement, name.schema).oid];
  const types = allAs(node.objargs, 'TypeName').map((type) => resolveTypeName(statement, type).type);
  const all = schemas.flatMap((schema) => routinesNamed(catalog, schema, name.name));
  const isKind = ({ procedure }: Routine) => kind === 'routine' || procedure === (kind === 'procedure');
  const takes = (routine: Routine) =>
    `${inputTypes(routine)}` === `${types}` ||
    (routine.procedure && `${routine.parameters.map(({ type }) => type)}` === `${types}`);
  const matching = all.filter(node.args_unspecified ? isKind : takes);
  const [found] = matching;
  const written = `${displayName(name)}${node.args_unspecified ? '' : `(${types.map((type) => catalog.type(type).displayName).join(', ')})`}`;
  if (!found) {
    if (builtinsNamed(name.name).some(({ args, extension }) => !extension && `${args}` === `${types}`))
      throw new SqlError(SqlState.dependentObjectsStillExist, `${kind} ${written} is required by the database system`);
    throw new SqlError(SqlState.undefinedFunction, `${kind} ${written} does not exist`);
  }
  if (node.args_unspecified && matching.some((other) => `${inputTypes(other)}` !== `${inputTypes(found)}`))
    throw new SqlError(SqlState.ambiguousFunction, `${kind} name "${written}" is not unique`);
  if (!isKind(found)) throw new SqlError(SqlState.wrongObjectType, `${written} is not a ${kind}`);
  return found;
}

for (const type of ['OBJECT_FUNCTION', 'OBJECT_PROCEDURE', 'OBJECT_ROUTINE'] as const)
  defineObjectKind(type, (statement, name) =>
    whole(findRoutine(statement, must(as(name, 'ObjectWithArgs')), typeWords(type).toLowerCase())),
  );

const MODES: Readonly<Record<string, Parameter['mode']>> = {
  FUNC_PARAM_OUT: 'out',
  FUNC_PARAM_INOUT: 'inout',
  FUNC_PARAM_VARIADIC: 'variadic',
  FUNC_PARAM_TABLE: 'table',
};

function parameterOf(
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

function checkParameters(statement: Statement, { parameters, procedure, returns, language }: Routine): void {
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

function resultType(
  statement: Statement,
  { returnType, is_procedure }: CreateFunctionStmt,
  parameters: readonly Parameter[],
): number {
  const outputs = parameters.filter(isOutput);
  if (is_procedure) return outputs.length > 0 ? RECORD_OID : voidType.oid;
  const implied = outputs.length > 1 ? RECORD_OID : outputs[0]?.type;
  const type = returnType ? resolveTypeName(statement, returnType).type : implied;
  if (type === undefined) throw invalid('function result type must be specified');
  if (implied !== undefined && type !== implied)
    throw invalid(
      `function result type must be ${statement.catalog.type(implied).displayName} because of OUT parameters`,
    );
  return type;
}

function withAttribute(statement: Statement, routine: Routine, { defname = '', arg }: DefElem): Routine {
  const text = literalText(arg) ?? '';
  if (routine.procedure && !['security', 'set', 'as', 'language'].includes(defname))
    throw invalid('invalid attribute in procedure definition');
  switch (defname) {
    case 'volatility':
      return { ...routine, volatility: text as Routine['volatility'] };
    case 'parallel':
      if (!['safe', 'restricted', 'unsafe'].includes(text))
        throw syntaxError('parameter "parallel" must be SAFE, RESTRICTED, or UNSAFE');
      return { ...routine, parallel: text as Routine['parallel'] };
    case 'strict':
    case 'leakproof':
    case 'security':
      return { ...routine, [defname === 'security' ? 'securityDefiner' : defname]: text === 'true' };
    case 'cost':
    case 'rows':
      if (Number(text) <= 0 || (defname === 'rows' && !routine.returnsSet))
        throw new SqlError(
          SqlState.invalidParameterValue,
          `${defname.toUpperCase()} must be positive, and ROWS is for sets`,
        );
      return { ...routine, [defname]: Number(text) };
    case 'set': {
      const node = must(as(arg, 'VariableSetStmt'));
      const [name, value] = [node.name?.toLowerCase() ?? '', settingText(statement.session, node)];
      const { [name]: _, ...others } = node.kind === 'VAR_RESET_ALL' ? {} : routine.settings;
      if (value !== undefined) withSetting(statement, statement.settings, name, value);
      return { ...routine, settings: value === undefined ? others : { ...routine.settings, [name]: value } };
    }
    case 'as':
    case 'language':
      return routine;
    default:
      throw unsupported(`the routine attribute ${defname.toUpperCase()}`);
  }
}

function withAttributes(statement: Statement, routine: Routine, nodes: readonly Ast[] | undefined): Routine {
  const attributes = allAs(nodes, 'DefElem');
  const names = attributes.map(({ defname }) => defname).filter((name) => name !== 'set');
  if (new Set(names).size < names.length) throw syntaxError('conflicting or redundant options');
  return attributes.reduce((changed, attribute) => withAttribute(statement, changed, attribute), routine);
}

function languageNamed(name: string | undefined): Routine['language'] {
  if (name === 'sql' || name === 'plpgsql') return name;
  if (name === undefined) throw invalid('no language specified');
  if (name === 'c' || name === 'internal') throw unsupported(`a function in language ${name}`);
  throw new SqlError(SqlState.undefinedObject, `language "${name}" does not exist`);
}

const PLAIN = {
  kind: 'routine',
  volatility: 'volatile',
  strict: false,
  securityDefiner: false,
  leakproof: false,
  parallel: 'unsafe',
  settings: {},
} as const;

/** A body that is written as SQL, and not as a string, is bound now and keeps its meaning as a view does. */
function withStatements(statement: Statement, routine: Routine, body: Ast): Routine {
  if (routine.language !== 'sql') throw invalid('inline SQL function body only valid for language SQL');
  if (inputTypes(routine).some(isPolymorphic))
    throw invalid('SQL function with unquoted function body cannot have polymorphic arguments');
  const returned = as(body, 'ReturnStmt')?.returnval;
  const trees: Ast[] = returned
    ? [
        {
          SelectStmt: {
            targetList: [{ ResTarget: { val: returned } }],
            op: 'SETOP_NONE',
            limitOption: 'LIMIT_OPTION_DEFAULT',
          },
        },
      ]
    : itemsOf(itemsOf(body)[0]);
  if (!trees.every(isQuery)) throw unsupported('a command in an unquoted SQL function body');
  const variables = new RoutineVariables(sqlNames(routine), signatureOf(statement, routine).parameters, 'use_column');
  const stored = trees.map((tree) => storeQuery(statement, tree, 'functions', variables));
  return {
    ...routine,
    statements: { atomic: !returned, queries: stored.map(({ query }) => query) },
    dependsOn: [...(routine.dependsOn ?? []), ...stored.flatMap(({ dependsOn }) => dependsOn)],
  };
}

function checkReplacement(old: Routine, routine: Routine): void {
  if (old.procedure !== routine.procedure) throw new SqlError(SqlState.wrongObjectType, 'cannot change routine kind');
  const result = (of: Routine) => JSON.stringify([of.returns, of.returnsSet, outputColumns(of)]);
  if (result(old) !== result(routine)) throw invalid('cannot change return type of existing function');
  const inputs = routine.parameters.filter(isInput);
  for (const [i, { name, default: had }] of old.parameters.filter(isInput).entries()) {
    if (name && name !== inputs[i]?.name) throw invalid(`cannot change name of input parameter "${name}"`);
    if (had && !inputs[i]?.default) throw invalid('cannot remove parameter defaults from existing function');
  }
}

function checkBody(statement: Statement, routine: Routine): void {
  const { session } = statement;
  if (!statement.settings.isOn('check_function_bodies')) return;
  const { state } = session;
  for (const [name, value] of Object.entries(routine.settings))
    session.changeSettings((settings) => settings.with(name, value), true);
  try {
    if (routine.language === 'plpgsql') checkProgram(statement, routine, extraCheck(statement, 'shadowed_variables'));
    else checkSqlBody(statement, routine, signatureOf(statement, routine), !inputTypes(routine).some(isPolymorphic));
  } catch (error) {
    if (error instanceof SqlError) error.fields.location = undefined;
    throw error;
  } finally {
    session.state = state;
  }
}

const createTag = ({ is_procedure }: CreateFunctionStmt) => (is_procedure ? 'CREATE PROCEDURE' : 'CREATE FUNCTION');

defineDdl('CreateFunctionStmt', createTag, function* (statement, node) {
  const name = qualifiedName(stringsOf(node.funcname));
  const parent = (yield* schemaFor(statement, name)).oid;
  const option = (wanted: string) => allAs(node.options, 'DefElem').find(({ defname }) => defname === wanted)?.arg;
  const language = languageNamed(literalText(option('language')) ?? (node.sql_body && 'sql'));
  const dependsOn: Dependency[] = [];
  const parameters = allAs(node.parameters, 'FunctionParameter').map((written) =>
    parameterOf(statement, written, dependsOn),
  );
  const [source, more] = stringsOf(itemsOf(option('as')));
  if ((source === undefined) === !node.sql_body || more !== undefined)
    throw invalid('a function needs exactly one body');
  const old = routinesNamed(statement.catalog, parent, name.name).find(
    (other) => `${inputTypes(other)}` === `${inputTypes({ parameters })}`,
  );
  const { oid, owner, acl, comment } = old ?? ({ oid: yield* newOid(statement), owner: statement.user } as Routine);
  let routine = withAttributes(
    statement,
    {
      ...PLAIN,
      ...{ oid, name: name.name, parent, owner, acl, comment, dependsOn, parameters, language },
      procedure: node.is_procedure === true,
      returns: resultType(statement, node, parameters),
      returnsSet: node.returnType?.setof === true,
      source: source ?? '',
    },
    node.options,
  );
  checkParameters(statement, routine);
  if (old && !node.replace)
    throw new SqlError(SqlState.duplicateFunction, `function "${name.name}" already exists with same argument types`);
  if (old) checkReplacement(old, routine);
  if (node.sql_body) routine = withStatements(statement, routine, node.sql_body);
  // Stored first, since it may call itself.
  yield* createObject(statement, routine);
  checkBody(statement, routine);
});

defineDdl(
  'AlterFunctionStmt',
  ({ objtype = 'OBJECT_FUNCTION' }) => `ALTER ${typeWords(objtype)}`,
  function* (statement, { objtype = 'OBJECT_FUNCTION', func, actions }) {
    const routine = findRoutine(statement, must(func), typeWords(objtype).toLowerCase());
    yield* replaceObject(statement, withAttributes(statement, routine, actions));
  },
);

defineCommand('DoStmt', {
  *run(statement, { args }) {
    const { as: source, language = 'plpgsql' } = Object.fromEntries(optionsOf(args));
    if (languageNamed(language) !== 'plpgsql') throw unsupported(`inline code in language ${language}`);
    if (source === undefined) throw syntaxError('no inline code specified');
    const identity = { oid: 0, name: 'inline_code_block', parent: 0, owner: statement.user };
    const returns = { returns: voidType.oid, returnsSet: false };
    const routine: Routine = {
      ...PLAIN,
      ...identity,
      ...returns,
      procedure: true,
      parameters: [],
      language: 'plpgsql',
      source,
    };
    const signature = { parameters: [], returns: { type: voidType.oid }, isVoid: true };
    yield* inRoutine(statement, routine, (activation) => runFunction(activation, routine, signature));
    return { tag: 'DO' };
  },
});
