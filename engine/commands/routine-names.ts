// Finds a routine by its name and the types of its arguments.

import type { ObjectWithArgs } from 'libpg-query';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { builtinsNamed } from '../../catalog/functions/function.ts';
import { routinesNamed } from '../../catalog/functions/routines.ts';
import { inputTypes, type Routine, routineKind } from '../../catalog/schema/definitions.ts';
import { whole } from '../../catalog/schema/dependencies.ts';
import { displayName, effectiveSearchPath, requireSchema } from '../../catalog/schema/names.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, as, qualifiedName, stringsOf } from '../sql/ast.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { defineObjectKind, typeWords } from './object-kinds.ts';

export function findRoutine(statement: Statement, node: ObjectWithArgs, kind: string): Routine {
  const { catalog } = statement;
  const name = qualifiedName(stringsOf(node.objname));
  const schemas =
    name.schema === undefined ? effectiveSearchPath(statement) : [requireSchema(statement, name.schema).oid];
  const types = allAs(node.objargs, 'TypeName').map((type) => resolveTypeName(statement, type).type);
  const all = schemas.flatMap((schema) => routinesNamed(catalog, schema, name.name));
  const isKind = (routine: Routine) => routineKind(routine) === kind || (kind === 'routine' && !routine.isOperator);
  // The standard lists a procedure's outputs too. A list that names no modes may be meant either way.
  const parameters = allAs(node.objfuncargs, 'FunctionParameter');
  const hasModes = parameters.some(({ mode }) => mode !== 'FUNC_PARAM_DEFAULT');
  const takes = (routine: Routine) =>
    `${inputTypes(routine)}` === `${types}` ||
    (routine.procedure && !hasModes && `${routine.parameters.map(({ type }) => type)}` === `${types}`);
  const matching = all.filter(node.args_unspecified ? isKind : takes);
  const [found] = matching;
  const written = `${displayName(name)}${node.args_unspecified ? '' : `(${types.map((type) => catalog.type(type).displayName).join(', ')})`}`;
  if (!found) {
    if (builtinsNamed(name.name).some(({ args, extension }) => !extension && `${args}` === `${types}`))
      throw new SqlError(SqlState.dependentObjectsStillExist, `${kind} ${written} is required by the database system`);
    throw new SqlError(SqlState.undefinedFunction, `${kind} ${written} does not exist`);
  }
  if (matching.some((other) => `${inputTypes(other)}` !== `${inputTypes(found)}`))
    throw new SqlError(SqlState.ambiguousFunction, `${kind} name "${written}" is not unique`);
  if (!isKind(found)) throw new SqlError(SqlState.wrongObjectType, `${written} is not a ${kind}`);
  return found;
}

for (const type of [
  'OBJECT_FUNCTION',
  'OBJECT_PROCEDURE',
  'OBJECT_ROUTINE',
  'OBJECT_AGGREGATE',
  'OBJECT_OPERATOR',
] as const)
  defineObjectKind(type, (statement, name) =>
    whole(findRoutine(statement, must(as(name, 'ObjectWithArgs')), typeWords(type).toLowerCase())),
  );
