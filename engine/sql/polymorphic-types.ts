// What each polymorphic type stands for.

import * as pseudo from '../../catalog/types/pseudo.ts';
import type { TypeId } from '../../catalog/types/type.ts';

export type Role = 'element' | 'nonarray' | 'enum' | 'array' | 'range' | 'multirange';

/** The types of one family stand for one element type. Those of `compatible` may be cast to it. */
export type Family = 'exact' | 'compatible';

let roles: ReadonlyMap<TypeId, readonly [Family, Role]> | undefined;

export function roleOf(type: TypeId): readonly [Family, Role] | undefined {
  roles ??= new Map([
    [pseudo.anyelement.oid, ['exact', 'element']],
    [pseudo.anynonarray.oid, ['exact', 'nonarray']],
    [pseudo.anyenum.oid, ['exact', 'enum']],
    [pseudo.anyarray.oid, ['exact', 'array']],
    [pseudo.anyrange.oid, ['exact', 'range']],
    [pseudo.anymultirange.oid, ['exact', 'multirange']],
    [pseudo.anycompatible.oid, ['compatible', 'element']],
    [pseudo.anycompatiblenonarray.oid, ['compatible', 'nonarray']],
    [pseudo.anycompatiblearray.oid, ['compatible', 'array']],
    [pseudo.anycompatiblerange.oid, ['compatible', 'range']],
    [pseudo.anycompatiblemultirange.oid, ['compatible', 'multirange']],
  ]);
  return roles.get(type);
}

export const isPolymorphic = (type: TypeId): boolean => roleOf(type) !== undefined;
