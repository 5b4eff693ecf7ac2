// CREATE CAST.
import type { CreateCastStmt, TypeName } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type CastContext, isBuiltinCast } from '../../catalog/functions/cast.ts';
import { castName } from '../../catalog/schema/definitions.ts';
import { definerOf, whole } from '../../catalog/schema/dependencies.ts';
import { denied, hasRightsOf } from '../../catalog/schema/privileges.ts';
import type { SqlType } from '../../catalog/types/type.ts';
import type { Statement } from '../session/statement.ts';
import { allAs, itemsOf } from '../sql/ast.ts';
import { resolveTypeName } from '../sql/type-names.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { defineDdl } from './command.ts';
import { findHelper, type Helper, needsNoConversion } from './helpers.ts';
import { defineObjectKind } from './object-kinds.ts';

const CONTEXTS: Readonly<Record<string, CastContext>> = {
  COERCION_IMPLICIT: 'implicit',
  COERCION_ASSIGNMENT: 'assignment',
};

const typeOf = (statement: Statement, name: TypeName | undefined): SqlType =>
  statement.catalog.type(resolveTypeName(statement, must(name)).type);

const words = (source: SqlType, target: SqlType) =>
  `cast from type ${source.displayName} to type ${target.displayName}`;

defineObjectKind('OBJECT_CAST', (statement, written) => {
  const [source, target] = allAs(itemsOf(written), 'TypeName').map((name) => typeOf(statement, name)) as [
    SqlType,
    SqlType,
  ];
  const cast = statement.catalog.named('cast', statement.database, castName(source.oid, target.oid));
  if (!cast) throw new SqlError(SqlState.undefinedObject, `${words(source, target)} does not exist`);
  return whole(cast);
});

function converterOf(
  statement: Statement,
  { func, inout }: CreateCastStmt,
  source: SqlType,
  target: SqlType,
): Helper | undefined {
  if (inout) return undefined;
  if (!func) throw unsupported('a cast WITHOUT FUNCTION');
  const args = func.args_unspecified
    ? [source]
    : allAs(func.objargs, 'TypeName').map((name) => typeOf(statement, name));
  const helper = findHelper(
    statement,
    func.objname,
    args.map(({ oid }) => oid),
  );
  if (args.length > 1) throw unsupported('a cast function with more than one argument');
  const fits =
    args[0] &&
    needsNoConversion(statement, source.oid, args[0].oid) &&
    needsNoConversion(statement, helper.returns, target.oid);
  if (!fits || helper.definition.returnsSet)
    throw new SqlError(
      SqlState.invalidObjectDefinition,
      'a cast function must take the source type and return the target type',
    );
  return helper;
}

defineDdl('CreateCastStmt', 'CREATE CAST', function* (statement, node) {
  const { catalog, database, user } = statement;
  const [source, target] = [typeOf(statement, node.sourcetype), typeOf(statement, node.targettype)];
  const name = castName(source.oid, target.oid);
  if ('PX'.includes(source.category) || 'PX'.includes(target.category))
    throw new SqlError(SqlState.wrongObjectType, 'a cast cannot be from or to a pseudo-type');
  if (source === target)
    throw new SqlError(SqlState.invalidObjectDefinition, 'source data type and target data type are the same');
  if (isBuiltinCast(source.oid, target.oid) || catalog.named('cast', database, name))
    throw new SqlError(SqlState.duplicateObject, `${words(source, target)} already exists`);
  const definers = [source, target].flatMap(({ oid }) => catalog.objects.get(definerOf(oid)) ?? []);
  // Casts are looked up by their types alone, which must therefore say what database they belong to.
  if (definers.length === 0) throw unsupported('a cast between two built-in types');
  if (!definers.some(({ owner }) => hasRightsOf(statement, owner)))
    throw denied(`must be owner of type ${source.displayName} or type ${target.displayName}`);
  const helper = converterOf(statement, node, source, target);
  yield* createObject(statement, {
    kind: 'cast',
    oid: yield* newOid(statement),
    name,
    parent: database,
    owner: user,
    source: source.oid,
    target: target.oid,
    context: CONTEXTS[must(node.context)] ?? 'explicit',
    delegate: helper?.definition.id,
    dependsOn: helper?.dependsOn,
  });
});
