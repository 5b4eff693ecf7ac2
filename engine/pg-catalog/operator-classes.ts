import type { Env } from '../../catalog/env.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { effectiveSearchPath, extensionNamed } from '../../catalog/schema/names.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { builtinTypes, type SqlType } from '../../catalog/types/type.ts';
import { catalogRows } from './define.ts';
import { ACCESS_METHODS, PG_CATALOG } from './types.ts';

const [TEXT, BPCHAR, JSONB, TSVECTOR, ANY_ARRAY, ANY_ENUM, RECORD] = [25, 1042, 3802, 3614, 2277, 3500, 2249];

interface OperatorClass {
  readonly oid: Oid;
  readonly name: string;
  readonly type: Oid;
  readonly method: keyof typeof ACCESS_METHODS;
  readonly isDefault?: boolean;
  readonly extension?: string;
}

/** A type's default B-tree class has the type's own OID, and these follow all of those. */
const OTHER_CLASSES = (
  [
    { name: 'text_pattern_ops', type: TEXT, method: 'btree' },
    { name: 'varchar_pattern_ops', type: TEXT, method: 'btree' },
    { name: 'bpchar_pattern_ops', type: BPCHAR, method: 'btree' },
    { name: 'array_ops', type: ANY_ARRAY, method: 'gin', isDefault: true },
    { name: 'jsonb_ops', type: JSONB, method: 'gin', isDefault: true },
    { name: 'jsonb_path_ops', type: JSONB, method: 'gin' },
    { name: 'tsvector_ops', type: TSVECTOR, method: 'gin', isDefault: true },
    { name: 'tsvector_ops', type: TSVECTOR, method: 'gist', isDefault: true },
    { name: 'gin_trgm_ops', type: TEXT, method: 'gin', extension: 'pg_trgm' },
    { name: 'gist_trgm_ops', type: TEXT, method: 'gist', extension: 'pg_trgm' },
  ] as const
).map((each, i): OperatorClass => ({ ...each, oid: 10_000 + i }));

export function operatorClassOf(type: SqlType, declared?: string, method = 'btree'): Oid {
  const own =
    { A: ANY_ARRAY, E: ANY_ENUM, C: RECORD }[type.category] ??
    (type.name === 'varchar' ? TEXT : (type.base ?? type).oid);
  const isMeant = (each: OperatorClass) => (declared ? each.name === declared : each.isDefault && each.type === own);
  return OTHER_CLASSES.find((each) => each.method === method && isMeant(each))?.oid ?? own;
}

/** Of a built-in thing. Undefined if it belongs to an extension that is not installed. */
export const schemaOf = (env: Env, extension: string | undefined): Oid | undefined =>
  extension ? extensionNamed(env, extension)?.schema : PG_CATALOG;

/** With its schema, if the search path would not find it. */
export function operatorClassName(env: Env, name: string): string {
  const schema = schemaOf(env, OTHER_CLASSES.find((each) => each.name === name)?.extension) ?? PG_CATALOG;
  if (effectiveSearchPath(env).includes(schema)) return name;
  return `${quoteIdentifier(env.catalog.get(schema, 'schema').name)}.${name}`;
}

function operatorClasses(env: Env) {
  const defaults = [...builtinTypes().values()]
    .filter(({ oid, order, element }) => (order && !element) || [ANY_ARRAY, ANY_ENUM, RECORD].includes(oid))
    .map(({ oid, name, extension }): OperatorClass => {
      return { oid, name: `${name.replace(/^any/, '')}_ops`, type: oid, method: 'btree', isDefault: true, extension };
    });
  return [...defaults, ...OTHER_CLASSES]
    .map((each) => ({ ...each, schema: schemaOf(env, each.extension) }))
    .filter(({ schema }) => schema !== undefined);
}

/** The extensions' classes and families, which a dump leaves to CREATE EXTENSION. */
export const extensionClasses = (env: Env) => operatorClasses(env).filter(({ extension }) => extension);

catalogRows('pg_opclass', (env) =>
  operatorClasses(env).map(({ oid, name, type, method, isDefault, schema }) => ({
    oid,
    opcmethod: ACCESS_METHODS[method],
    opcname: name,
    opcnamespace: schema,
    opcowner: BOOTSTRAP_ROLE,
    opcfamily: oid,
    opcintype: type,
    opcdefault: isDefault,
  })),
);

catalogRows('pg_opfamily', (env) =>
  operatorClasses(env).map(({ oid, name, method, schema }) => ({
    oid,
    opfmethod: ACCESS_METHODS[method],
    opfname: name,
    opfnamespace: schema,
    opfowner: BOOTSTRAP_ROLE,
  })),
);
