// What the views of the information schema share: who sees a row, and how names and types are described.

import type { Env } from '../../../catalog/env.ts';
import { fn } from '../../../catalog/functions/function.ts';
import { PRIVILEGES, type Privilege } from '../../../catalog/schema/access.ts';
import { arrayNameOf } from '../../../catalog/schema/array-names.ts';
import type { SystemRow } from '../../../catalog/schema/builtins.ts';
import { ARRAY_OID_OFFSET } from '../../../catalog/schema/definitions.ts';
import { definerOf } from '../../../catalog/schema/dependencies.ts';
import { extensionNamed } from '../../../catalog/schema/names.ts';
import type { CatalogObject, Column, Oid } from '../../../catalog/schema/objects.ts';
import { hasOnAnyColumn, hasPrivilege, hasRightsOf } from '../../../catalog/schema/privileges.ts';
import { int4, oid } from '../../../catalog/types/integer.ts';
import { builtinTypes, describeType, extensionOfType } from '../../../catalog/types/type.ts';
import { isTemporary, nameOf } from '../inventory.ts';

export const yesNo = (value: boolean | undefined): string => (value ? 'YES' : 'NO');

const ALL = Object.keys(PRIVILEGES) as Privilege[];

export const owns = (env: Env, { owner }: CatalogObject): boolean => hasRightsOf(env, owner);

/** A role sees what it owns or has some privilege on, but not another session's temporary objects. */
export function sees(env: Env, object: CatalogObject, column?: Column): boolean {
  if (object.parent !== env.temporarySchema && isTemporary(env, object)) return false;
  const has = (privilege: Privilege) =>
    column ? hasPrivilege(env, object, privilege, column) : hasOnAnyColumn(env, object, privilege);
  return owns(env, object) || ALL.some(has);
}

/** The three columns that name an object, such as `table_catalog`, `table_schema` and `table_name`. */
export const named = (
  env: Env,
  prefix: string,
  { parent, name }: Pick<CatalogObject, 'parent' | 'name'>,
): SystemRow => ({
  [`${prefix}_catalog`]: nameOf(env, env.database),
  [`${prefix}_schema`]: nameOf(env, parent),
  [`${prefix}_name`]: name,
});

/** A type as something that `named` takes. */
export function typeName(env: Env, type: Oid): Pick<CatalogObject, 'parent' | 'name'> {
  const object = builtinTypes().has(type) ? undefined : env.catalog.find(definerOf(type));
  if (!object)
    return { parent: extensionNamed(env, extensionOfType(type))?.schema ?? 11, name: env.catalog.type(type).name };
  return { parent: object.parent, name: type >= ARRAY_OID_OFFSET ? arrayNameOf(env.catalog, object) : object.name };
}

const BINARY_PRECISIONS: Readonly<Record<string, number>> = { int2: 16, int4: 32, int8: 64, float4: 24, float8: 53 };
const MAX_TEXT_BYTES = 2 ** 30;

function measuresOf(name: string, typmod: number) {
  const length = ['bpchar', 'varchar'].includes(name) && typmod >= 0 ? typmod - 4 : null;
  const declared = name === 'numeric' && typmod >= 0 ? typmod - 4 : undefined;
  const fraction = typmod < 0 || (typmod & 0xffff) === 0xffff ? 6 : typmod & 0xffff;
  return {
    character_maximum_length: name.endsWith('bit') && typmod >= 0 ? typmod : length,
    character_octet_length: ['text', 'bpchar', 'varchar'].includes(name)
      ? length === null
        ? MAX_TEXT_BYTES
        : length * 4
      : null,
    numeric_precision: BINARY_PRECISIONS[name] ?? (declared === undefined ? null : declared >> 16),
    numeric_precision_radix: name in BINARY_PRECISIONS ? 2 : name === 'numeric' ? 10 : null,
    numeric_scale: /^int\d$/.test(name) ? 0 : declared === undefined ? null : declared & 0xffff,
    datetime_precision: name === 'date' ? 0 : /^(time|interval)/.test(name) ? fraction : null,
  };
}

/** `data_type`, and the columns that go with it. */
export function typeFacts(env: Env, id: Oid, typmod = -1): SystemRow {
  const type = env.catalog.type(id);
  const builtin = builtinTypes().has(id) && !extensionOfType(id);
  const fields =
    type.name === 'interval' &&
    describeType(type, typmod)
      .replace(/^interval(\(\d\))? ?/, '')
      .toUpperCase();
  return {
    data_type: type.element && !type.base ? 'ARRAY' : builtin ? type.displayName : 'USER-DEFINED',
    ...measuresOf(builtin ? type.name : '', typmod),
    interval_type: fields || null,
    ...named(env, 'udt', typeName(env, id)),
  };
}

const HELPERS = {
  char_max_length: 'character_maximum_length',
  char_octet_length: 'character_octet_length',
  numeric_precision: 'numeric_precision',
  numeric_precision_radix: 'numeric_precision_radix',
  numeric_scale: 'numeric_scale',
  datetime_precision: 'datetime_precision',
} as const;

for (const [helper, measure] of Object.entries(HELPERS)) {
  fn(
    `_pg_${helper}`,
    [oid, int4],
    int4,
    (type, typmod) => measuresOf(builtinTypes().get(type)?.name ?? '', typmod)[measure],
    {
      schema: 'information_schema',
    },
  );
}
