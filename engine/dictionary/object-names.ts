// How the object identifier types find and print names.

import { lowerAscii } from '../../catalog/ascii.ts';
import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { fn, nullableFn } from '../../catalog/functions/function.ts';
import {
  displayName,
  findInSchemas,
  findSchema,
  type QualifiedName,
  requireSchema,
} from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { typeNameIn } from '../../catalog/schema/user-types.ts';
import { int4, oid } from '../../catalog/types/integer.ts';
import { defineNaming, REG_TYPES, regclass, regnamespace, regrole, regtype } from '../../catalog/types/reg.ts';
import { text, truncateName } from '../../catalog/types/text.ts';
import { findClass, indexesOf } from '../pg-catalog/inventory.ts';
import { as, qualifiedName, syntaxError } from '../sql/ast.ts';
import { parseExpression } from '../sql/parse.ts';
import { resolveTypeName } from '../sql/type-names.ts';

const stable = { volatility: 'stable' } as const;
const invalidName = () => new SqlError(SqlState.invalidName, 'invalid name syntax');

/** Splits `a."B"` at its dots, folding what is not quoted to lower case. */
export function nameParts(written: string): string[] {
  const matches = [...written.matchAll(/[ \t-\r]*(?:"((?:[^"]|"")*)"|([^ \t-\r."][^ \t-\r.]*))[ \t-\r]*(\.|$)/gy)];
  if (matches.at(-1)?.[3] !== '') throw invalidName();
  return matches.map(([, quoted, bare = '']) => truncateName(quoted?.replaceAll('""', '"') ?? lowerAscii(bare)));
}

function singleName(written: string): string {
  const [name, another] = nameParts(written);
  if (another !== undefined) throw invalidName();
  return must(name);
}

function relationOid(env: Env, name: QualifiedName): Oid {
  if (name.schema !== undefined) requireSchema(env, name.schema);
  const found = findInSchemas(env, 'relation', name);
  if (!found) throw new SqlError(SqlState.undefinedTable, `relation "${displayName(name)}" does not exist`);
  return indexesOf(found).find((index) => index.name === name.name)?.oid ?? found.oid;
}

defineNaming(regclass, {
  find: (written, env) => relationOid(env, qualifiedName(nameParts(written))),
  describe(id, env) {
    const { name = '', object: relation } = findClass(env.catalog, id) ?? {};
    if (!relation) return undefined;
    const visible = findInSchemas(env, 'relation', { name })?.oid === relation.oid;
    return (visible ? [name] : [env.catalog.find(relation.parent)?.name ?? '', name]).map(quoteIdentifier).join('.');
  },
});

export function parseTypeName(env: Env, written: string): { type: Oid; typmod: number } {
  try {
    const { arg, typeName } = as(parseExpression(`CAST(NULL AS ${written}\n)`), 'TypeCast') ?? {};
    if (!typeName || !as(arg, 'A_Const')) throw syntaxError(`invalid type name "${written}"`);
    return resolveTypeName(env, typeName);
  } catch (error) {
    if (error instanceof SqlError) error.fields.location = undefined;
    throw error;
  }
}

export function formatType(env: Env, id: Oid, typmod = -1): string | undefined {
  try {
    return typeNameIn(env, id, typmod);
  } catch {
    return undefined;
  }
}

defineNaming(regtype, {
  find: (written, env) => parseTypeName(env, written).type,
  describe: (id, env) => formatType(env, id),
});

nullableFn(
  'format_type',
  [oid, int4],
  text,
  (id, typmod, env) => (id === null ? null : id === 0 ? '-' : (formatType(env, id, typmod ?? -1) ?? '???')),
  stable,
);

const ownName = (id: Oid, env: Env) => {
  const object = env.catalog.find(id);
  return object && quoteIdentifier(object.name);
};

defineNaming(regnamespace, {
  find: (written, env) => (findSchema(env, singleName(written)) ?? requireSchema(env, singleName(written))).oid,
  describe: ownName,
});

defineNaming(regrole, {
  find(written, env) {
    const role = env.catalog.named('role', 0, singleName(written));
    if (!role) throw new SqlError(SqlState.undefinedObject, `role "${singleName(written)}" does not exist`);
    return role.oid;
  },
  describe: ownName,
});

const NOT_FOUND: readonly string[] = [
  SqlState.undefinedTable,
  SqlState.undefinedObject,
  SqlState.undefinedFunction,
  SqlState.ambiguousFunction,
  SqlState.invalidSchemaName,
];

for (const type of REG_TYPES) {
  const orNull = (written: string, env: Env) => {
    try {
      return /^\d+$/.test(written) ? null : type.parse(written, env);
    } catch (error) {
      if (error instanceof SqlError && NOT_FOUND.includes(error.code)) return null;
      throw error;
    }
  };
  fn(`to_${type.name}`, [text], type, orNull, stable);
}
