// CREATE and ALTER of functions and procedures, and DO.

import type { CreateFunctionStmt, DefElem } from 'libpg-query';
import { lowerAscii } from '../../catalog/ascii.ts';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { outputColumns, routinesNamed } from '../../catalog/functions/routines.ts';
import {
  type Dependency,
  inputTypes,
  isInput,
  isOutput,
  type Parameter,
  type Routine,
  routineKind,
} from '../../catalog/schema/definitions.ts';
import { denied, isSuperuser } from '../../catalog/schema/privileges.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { RECORD_OID } from '../../catalog/types/record.ts';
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
  stringsOf,
  syntaxError,
} from '../sql/ast.ts';
import { isPolymorphic } from '../sql/polymorphic-types.ts';
import { isQuery } from '../sql/statement.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { storeQuery } from '../views/stored-query.ts';
import { createObject, newOid, replaceObject } from './catalog-changes.ts';
import { defineCommand, defineDdl } from './command.ts';
import { findHelper, needsNoConversion } from './helpers.ts';
import { typeWords } from './object-kinds.ts';
import { checkParameters, invalid, parameterOf } from './parameters.ts';
import { findRoutine } from './routine-names.ts';
import { settingText, withSetting } from './settings.ts';
import { schemaFor } from './temporary.ts';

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
      const [name, value] = [lowerAscii(node.name ?? ''), settingText(statement.session, node)];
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
  if (name === 'sql' || name === 'plpgsql' || name === 'internal') return name;
  if (name === undefined) throw invalid('no language specified');
  if (name === 'c') throw unsupported(`a function in language ${name}`);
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

function returnAsSelect(node: Ast): Ast {
  const val = as(node, 'ReturnStmt')?.returnval;
  if (!val) return node;
  return {
    SelectStmt: { targetList: [{ ResTarget: { val } }], op: 'SETOP_NONE', limitOption: 'LIMIT_OPTION_DEFAULT' },
  };
}

/** A body that is written as SQL, and not as a string, is bound now and keeps its meaning as a view does. */
function withStatements(statement: Statement, routine: Routine, body: Ast): Routine {
  if (routine.language !== 'sql') throw invalid('inline SQL function body only valid for language SQL');
  if (inputTypes(routine).some(isPolymorphic))
    throw invalid('SQL function with unquoted function body cannot have polymorphic arguments');
  const returned = as(body, 'ReturnStmt')?.returnval;
  const trees = (returned ? [body] : itemsOf(itemsOf(body)[0])).map(returnAsSelect);
  if (!trees.every(isQuery)) throw unsupported('a command in an unquoted SQL function body');
  const variables = new RoutineVariables(sqlNames(routine), signatureOf(statement, routine).parameters, 'use_column');
  const stored = trees.map((tree) => storeQuery(statement, tree, 'functions', variables));
  return {
    ...routine,
    statements: { atomic: !returned, label: routine.name, queries: stored.map(({ query }) => query) },
    dependsOn: [...(routine.dependsOn ?? []), ...stored.flatMap(({ dependsOn }) => dependsOn)],
  };
}

function checkReplacement(old: Routine, routine: Routine): void {
  if (routineKind(old) !== routineKind(routine))
    throw new SqlError(SqlState.wrongObjectType, 'cannot change routine kind');
  const result = (of: Routine) => JSON.stringify([of.returns, of.returnsSet, outputColumns(of)]);
  if (result(old) !== result(routine)) throw invalid('cannot change return type of existing function');
  const inputs = routine.parameters.filter(isInput);
  for (const [i, { name, default: had }] of old.parameters.filter(isInput).entries()) {
    if (name && name !== inputs[i]?.name) throw invalid(`cannot change name of input parameter "${name}"`);
    if (had && !inputs[i]?.default) throw invalid('cannot remove parameter defaults from existing function');
  }
}

/** What all kinds of routine start from. It has the identity of the one that it would replace. */
export function* newRoutine(statement: Statement, names: readonly Ast[] | undefined, parameters: readonly Parameter[]) {
  const name = qualifiedName(stringsOf(names));
  const parent = (yield* schemaFor(statement, name)).oid;
  const old = routinesNamed(statement.catalog, parent, name.name).find(
    (other) => `${inputTypes(other)}` === `${inputTypes({ parameters })}`,
  );
  const { oid, owner, acl, comment } = old ?? ({ oid: yield* newOid(statement), owner: statement.user } as Routine);
  const body = { language: 'internal', source: '', procedure: false, returnsSet: false } as const;
  return { ...PLAIN, ...body, oid, name: name.name, parent, owner, acl, comment, parameters };
}

export function checkRoutine(statement: Statement, routine: Routine, replaces = false): void {
  const old = statement.catalog.find(routine.oid) as Routine | undefined;
  checkParameters(statement, routine);
  if (old && !replaces)
    throw new SqlError(
      SqlState.duplicateFunction,
      `${routineKind(routine)} "${routine.name}" already exists with same argument types`,
    );
  if (old) checkReplacement(old, routine);
}

/** In LANGUAGE internal, the body names a built-in function of the same types. */
function withBuiltin(statement: Statement, routine: Routine): Routine {
  if (!isSuperuser(statement)) throw denied('permission denied for language internal');
  const names = ['pg_catalog', routine.source || routine.name].map((sval) => ({ String: { sval } }));
  const { definition, returns } = findHelper(statement, names, inputTypes(routine));
  if (!needsNoConversion(statement, returns, routine.returns) || Boolean(definition.returnsSet) !== routine.returnsSet)
    throw unsupported('giving a built-in function another result type');
  return { ...routine, delegate: definition.id };
}

function checkBody(statement: Statement, routine: Routine): void {
  const { session } = statement;
  if (!statement.settings.isOn('check_function_bodies')) return;
  const { state } = session;
  for (const [name, value] of Object.entries(routine.settings))
    session.changeSettings((settings) => settings.with(name, value), true);
  try {
    if (routine.language === 'plpgsql') checkProgram(statement, routine, extraCheck(statement, 'shadowed_variables'));
    else if (routine.language === 'sql')
      checkSqlBody(statement, routine, signatureOf(statement, routine), !inputTypes(routine).some(isPolymorphic));
  } catch (error) {
    if (error instanceof SqlError) error.fields.location = undefined;
    throw error;
  } finally {
    session.state = state;
  }
}

const createTag = ({ is_procedure }: CreateFunctionStmt) => (is_procedure ? 'CREATE PROCEDURE' : 'CREATE FUNCTION');

defineDdl('CreateFunctionStmt', createTag, function* (statement, node) {
  const option = (wanted: string) => allAs(node.options, 'DefElem').find(({ defname }) => defname === wanted)?.arg;
  const language = languageNamed(literalText(option('language')) ?? (node.sql_body && 'sql'));
  const dependsOn: Dependency[] = [];
  const parameters = allAs(node.parameters, 'FunctionParameter').map((written) =>
    parameterOf(statement, written, dependsOn),
  );
  const [source, more] = stringsOf(itemsOf(option('as')));
  if ((source === undefined) === !node.sql_body || more !== undefined)
    throw invalid('a function needs exactly one body');
  let routine = withAttributes(
    statement,
    {
      ...(yield* newRoutine(statement, node.funcname, parameters)),
      ...{ dependsOn, language },
      procedure: node.is_procedure === true,
      returns: resultType(statement, node, parameters),
      returnsSet: node.returnType?.setof === true,
      source: source ?? '',
    },
    node.options,
  );
  checkRoutine(statement, routine, node.replace);
  if (language === 'internal') routine = withBuiltin(statement, routine);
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
