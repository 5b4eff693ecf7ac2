import type { TypeName } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { located, SqlError, SqlState } from '../../catalog/errors.ts';
import { elementOfArrayNamed } from '../../catalog/schema/array-names.ts';
import { BUILTIN_SCHEMAS } from '../../catalog/schema/builtins.ts';
import {
  displayName,
  effectiveSearchPath,
  extensionNamed,
  findInSchemas,
  findSchema,
  type QualifiedName,
  requireSchema,
} from '../../catalog/schema/names.ts';
import { findColumn } from '../../catalog/schema/objects.ts';
import { arrayType } from '../../catalog/types/array.ts';
import { builtinTypeNamed, extensionOfType, type SqlType, type TypeId } from '../../catalog/types/type.ts';
import { literalText, qualifiedName, stringsOf, syntaxError } from './ast.ts';
import { refuseUnbuilt } from './unbuilt.ts';

export function findType(env: Env, { schema, name }: QualifiedName): SqlType | undefined {
  const schemas = schema === undefined ? effectiveSearchPath(env) : [findSchema(env, schema)?.oid ?? -1];
  const builtin = builtinTypeNamed(name);
  const extension = builtin && extensionOfType(builtin.oid);
  const home = extension ? extensionNamed(env, extension)?.schema : BUILTIN_SCHEMAS.pg_catalog;
  for (const parent of schemas) {
    if (builtin && parent === home) return builtin;
    const object = env.catalog.named('type', parent, name) ?? env.catalog.named('relation', parent, name);
    if (object?.name === name && object.kind !== 'sequence') return env.catalog.type(object.oid);
    const element = elementOfArrayNamed(env.catalog, parent, name);
    if (element) return arrayType(env.catalog.type(element));
  }
  return undefined;
}

/** `table.column%TYPE`. */
function typeOfColumn(env: Env, path: readonly string[]): { type: TypeId; typmod: number } {
  if (path.length < 2) throw syntaxError(`improper %TYPE reference (too few dotted names): ${path[0]}`);
  const relation = findInSchemas(env, 'relation', qualifiedName(path.slice(0, -1)));
  if (!relation || !('columns' in relation))
    throw new SqlError(SqlState.undefinedTable, `relation "${path.at(-2)}" does not exist`);
  const column = findColumn(relation, path.at(-1) ?? '');
  if (!column)
    throw new SqlError(
      SqlState.undefinedColumn,
      `column "${path.at(-1)}" of relation "${relation.name}" does not exist`,
    );
  return { type: column.type, typmod: column.typmod };
}

export function resolveTypeName(
  env: Env,
  { names, typmods = [], arrayBounds, location, pct_type }: TypeName,
): { type: TypeId; typmod: number } {
  if (pct_type) return typeOfColumn(env, stringsOf(names));
  const name = qualifiedName(stringsOf(names));
  const type = findType(env, name);
  if (!type && name.schema !== undefined) requireSchema(env, name.schema, location);
  if (!type) refuseUnbuilt('type', name.name, location);
  if (!type) throw new SqlError(SqlState.undefinedObject, `type "${displayName(name)}" does not exist`, { location });
  const { oid } = arrayBounds ? located(location, () => arrayType(type)) : type;
  if (typmods.length === 0) return { type: oid, typmod: -1 };
  const { modifier } = type;
  if (!modifier) throw syntaxError(`type modifier is not allowed for type "${type.name}"`, location);
  const args = typmods.map((node) => Number(literalText(node)));
  if (!args.every(Number.isInteger))
    throw syntaxError('type modifiers must be simple constants or identifiers', location);
  return { type: oid, typmod: located(location, () => modifier.parse(args)) };
}
