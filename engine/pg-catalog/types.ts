// pg_type, and the tables that describe how types convert and compare.

import type { Env } from '../../catalog/env.ts';
import { builtinCasts } from '../../catalog/functions/cast.ts';
import { arrayNameOf } from '../../catalog/schema/array-names.ts';
import { BOOTSTRAP_ROLE, BUILTIN_SCHEMAS, type SystemRow } from '../../catalog/schema/builtins.ts';
import { ARRAY_OID_OFFSET } from '../../catalog/schema/definitions.ts';
import { extensionNamed } from '../../catalog/schema/names.ts';
import type { CatalogObject, Column, Oid } from '../../catalog/schema/objects.ts';
import { truncateName } from '../../catalog/types/text.ts';
import { builtinTypes, extensionOfType, type SqlType } from '../../catalog/types/type.ts';
import { aclArray, catalogRows, perObject } from './define.ts';
import { allHere } from './inventory.ts';
import { functionOid, ioRoutineOid } from './routine-ids.ts';
import { expressionText } from './sql-text.ts';

export const PG_CATALOG = BUILTIN_SCHEMAS.pg_catalog;
export const COLLATIONS: Readonly<Record<string, Oid>> = { default: 100, C: 950, POSIX: 951, ucs_basic: 12340 };
export const ACCESS_METHODS: Readonly<Record<string, Oid>> = {
  heap: 2,
  btree: 403,
  hash: 405,
  gist: 783,
  gin: 2742,
  brin: 3580,
  spgist: 4000,
};

export function collationOf(type: SqlType, column?: Pick<Column, 'collation'>): Oid {
  const { category, name } = (type.base ?? type).element ?? type.base ?? type;
  if (category !== 'S') return 0;
  return COLLATIONS[column?.collation ?? (name === 'name' ? 'C' : 'default')] ?? (COLLATIONS.C as Oid);
}

/** How PostgreSQL would lay out a value of this size. */
export function layoutOf({ byteLength, name, category }: Pick<SqlType, 'byteLength' | 'name' | 'category'>) {
  return {
    byValue: [1, 2, 4, 8].includes(byteLength),
    align: category === 'G' ? 'd' : ({ 1: 'c', 2: 's', 8: 'd', 16: 'c', 64: 'c' }[byteLength] ?? 'i'),
    storage: byteLength !== -1 ? 'p' : name === 'numeric' ? 'm' : 'x',
  };
}

const FAMILIES: Readonly<Record<string, string>> = { c: 'record', e: 'enum', d: 'domain', r: 'range', m: 'multirange' };

function typeRow(
  typtype: string,
  type: Pick<SqlType, 'byteLength' | 'name' | 'category'>,
  fields: SystemRow,
): SystemRow {
  const family = FAMILIES[typtype] ?? (type.name.startsWith('_') && type.category === 'A' ? 'array' : 'base');
  const { byValue, align, storage } = layoutOf(type);
  return {
    typname: type.name,
    typlen: type.byteLength,
    typbyval: byValue,
    typtype,
    typcategory: type.category,
    typisdefined: true,
    typdelim: ',',
    typsubscript: fields.typelem ? ioRoutineOid('array_subscript_handler') : 0,
    typinput: ioRoutineOid(`${family}_in`),
    typoutput: ioRoutineOid(`${family}_out`),
    typreceive: ioRoutineOid(`${family}_recv`),
    typsend: ioRoutineOid(`${family}_send`),
    typalign: align,
    typstorage: storage,
    typtypmod: -1,
    ...fields,
  };
}

const builtinRow = perObject((type: SqlType) =>
  typeRow('PX'.includes(type.category) ? 'p' : type.range ? 'm' : type.subtype ? 'r' : 'b', type, {
    oid: type.oid,
    typnamespace: PG_CATALOG,
    typowner: BOOTSTRAP_ROLE,
    typispreferred: type.preferred,
    typelem: type.element?.oid,
    typarray: type.arrayOid,
    typdelim: (type.element ?? type).delimiter ?? ',',
    typcollation: collationOf(type),
  }),
);

const userRows = perObject((object: CatalogObject, env): SystemRow[] => {
  const { oid, name } = object;
  const base = object.kind === 'domain' ? env.catalog.type(object.type) : undefined;
  const common = { typnamespace: object.parent, typowner: object.owner, typcollation: base && collationOf(base) };
  const own = { ...common, oid, typarray: oid + ARRAY_OID_OFFSET };
  const array = typeRow(
    'b',
    { name: truncateName(`_${name}`), byteLength: -1, category: 'A' },
    { ...common, oid: own.typarray, typelem: oid },
  );
  const typacl = aclArray(object.acl);
  if (object.kind === 'enum') return [typeRow('e', { name, byteLength: 4, category: 'E' }, { ...own, typacl }), array];
  if (object.kind !== 'domain' || !base) {
    const fields = { ...own, typrelid: oid, typacl: object.kind === 'composite' ? typacl : null };
    return [typeRow('c', { name, byteLength: -1, category: 'C' }, fields), array];
  }
  const domain = {
    ...own,
    typacl,
    typnotnull: object.notNull,
    typbasetype: object.type,
    typtypmod: object.typmod,
    typndims: Number(base.category === 'A'),
    typdefaultbin: object.default,
    typdefault: (reader: Env) => object.default && expressionText(reader, object.default),
  };
  return [typeRow('d', { ...base, name }, domain), array];
});

catalogRows('pg_type', (env) => [
  ...[...builtinTypes().values()].flatMap((type): SystemRow[] => {
    const extension = extensionOfType(type.oid);
    if (!extension) return [builtinRow(type, env)];
    const typnamespace = extensionNamed(env, extension)?.schema;
    return typnamespace ? [{ ...builtinRow(type, env), typnamespace }] : [];
  }),
  ...allHere(env, 'table', 'view', 'composite', 'enum', 'domain').flatMap((object) => {
    // An array's name may give way to another type's, so it does not follow from its element alone.
    const typname = arrayNameOf(env.catalog, object);
    return userRows(object, env).map((row) =>
      row.typelem === object.oid && row.typname !== typname ? { ...row, typname } : row,
    );
  }),
]);

catalogRows('pg_enum', (env) =>
  allHere(env, 'enum').flatMap(({ oid: enumtypid, labels }) =>
    labels.map(({ oid, name, order }, i) => ({
      oid,
      enumtypid,
      // Orders that a float4 cannot hold are given as positions.
      enumsortorder: labels.every((label) => Math.fround(label.order) === label.order) ? order : i + 1,
      enumlabel: name,
    })),
  ),
);

catalogRows('pg_range', () =>
  [...builtinTypes().values()].flatMap(({ oid, subtype, multirangeOid, range }) =>
    subtype && !range ? { rngtypid: oid, rngsubtype: subtype.oid, rngmultitypid: multirangeOid } : [],
  ),
);

catalogRows('pg_cast', (env) => [
  ...Array.from(builtinCasts(), ({ source, target, context, convert }, i) => ({
    oid: 10_000 + i,
    castsource: source,
    casttarget: target,
    castcontext: context[0],
    castmethod: convert ? 'i' : 'b',
  })),
  ...allHere(env, 'cast').map(({ oid, source, target, context, delegate }) => ({
    oid,
    castsource: source,
    casttarget: target,
    castfunc: functionOid(env, delegate),
    castcontext: context[0],
    castmethod: delegate ? 'f' : 'i',
  })),
]);

catalogRows('pg_collation', () =>
  Object.entries(COLLATIONS).map(([collname, oid]) => ({
    oid,
    collname,
    collnamespace: PG_CATALOG,
    collowner: BOOTSTRAP_ROLE,
    collprovider: collname === 'default' ? 'd' : 'c',
    collisdeterministic: true,
    collencoding: -1,
    collcollate: collname === 'default' ? null : 'C',
    collctype: collname === 'default' ? null : 'C',
  })),
);

catalogRows('pg_am', () =>
  Object.entries(ACCESS_METHODS).map(([amname, oid]) => ({ oid, amname, amtype: amname === 'heap' ? 't' : 'i' })),
);
