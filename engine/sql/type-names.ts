import type { TypeName } from 'libpg-query';
import type { Env } from '../../catalog/env.ts';
import { located, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { displayName, type QualifiedName } from '../../catalog/schema/names.ts';
import { arrayType } from '../../catalog/types/array.ts';
import { builtinTypeNamed, type SqlType, type TypeId } from '../../catalog/types/type.ts';
import { literalText, qualifiedName, stringsOf, syntaxError } from './ast.ts';

/** PostgreSQL's other types. Naming one that is not defined here is a missing feature, and not a user's mistake. */
const POSTGRES_TYPES = new RegExp(
  `^(${`bytea char time timetz timestamptz interval uuid jsonb? jsonpath xml money inet cidr macaddr8? bit varbit point line
  lseg box path polygon circle tsvector tsquery (int[48]|num|ts|tstz|date)(multi)?range reg[a-z]+ [tcx]id xid8 pg_lsn record
  refcursor (big|small)?serial[248]? int2vector oidvector aclitem`.replace(/\s+/g, '|')})$`,
);

export function findType(_env: Env, { schema = 'pg_catalog', name }: QualifiedName): SqlType | undefined {
  return schema === 'pg_catalog' ? builtinTypeNamed(name) : undefined;
}

export function resolveTypeName(
  env: Env,
  { names, typmods = [], arrayBounds, location }: TypeName,
): { type: TypeId; typmod: number } {
  const name = qualifiedName(stringsOf(names));
  const type = findType(env, name);
  if (!type && POSTGRES_TYPES.test(name.name)) throw unsupported(`type ${name.name}`, location);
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
