// Makes a signature's polymorphic types actual (manual, "Polymorphic Types").
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { arrayType } from '../../catalog/types/array.ts';
import * as pseudo from '../../catalog/types/pseudo.ts';
import type { SqlType, TypeId } from '../../catalog/types/type.ts';
import { canCoerce, findCommonType } from './coerce.ts';
import type { Family, Role } from './polymorphic-types.ts';
import { isPolymorphic, roleOf } from './polymorphic-types.ts';

interface Solution {
  element?: SqlType;
  array?: SqlType;
  range?: SqlType;
}

function solve(catalog: Catalog, family: Family, uses: readonly (readonly [Role, SqlType])[]): Solution | undefined {
  const solution: Solution = {};
  const elements: TypeId[] = [];
  for (const [role, given] of uses) {
    if (given.oid === pseudo.unknown.oid) continue;
    const type = given.base ?? given;
    const range = role === 'range' ? type : role === 'multirange' ? type.range : undefined;
    const element = role === 'array' ? type.element : role.endsWith('range') ? range?.subtype : given;
    if (!element || (range && (solution.range ?? range).oid !== range.oid)) return undefined;
    solution.range ??= range;
    if (role === 'array' && family === 'exact') solution.array ??= type;
    elements.push(element.oid);
  }
  const [first] = elements;
  const common = family === 'exact' ? first : findCommonType(catalog, elements);
  if (Array.isArray(common)) return undefined;
  if (common !== undefined) {
    if (!elements.every((type) => type === common || (family === 'compatible' && canCoerce(catalog, type, common))))
      return undefined;
    solution.element = catalog.type(common);
    if (solution.range && solution.range.subtype?.oid !== common) return undefined;
  }
  const { element } = solution;
  const breaks = (role: Role) =>
    (role === 'nonarray' && (element?.base ?? element)?.element) ||
    (role === 'enum' && (element?.category !== 'E' || element.base));
  return uses.some(([role]) => breaks(role)) ? undefined : solution;
}

/** Undefined if the arguments do not fit. Otherwise it gives the actual type for any type of the signature. */
export function bindPolymorphic(
  catalog: Catalog,
  declared: readonly TypeId[],
  actual: readonly TypeId[],
): ((type: TypeId) => TypeId) | undefined {
  if (!declared.some(isPolymorphic)) return (type) => type;
  const [exact, compatible] = (['exact', 'compatible'] as const).map((family) =>
    solve(
      catalog,
      family,
      declared.flatMap((type, i) => {
        const [own, role] = roleOf(type) ?? [];
        return own === family && role ? [[role, catalog.type(actual[i] as TypeId)] as const] : [];
      }),
    ),
  );
  if (!exact || !compatible) return undefined;
  return (type) => {
    const [family, role] = roleOf(type) ?? [];
    if (!role) return type;
    const { element, array, range } = family === 'exact' ? exact : compatible;
    const found =
      role === 'range'
        ? range?.oid
        : role === 'multirange'
          ? range?.multirangeOid
          : role !== 'array'
            ? element?.oid
            : (array ?? (element && arrayType(element)))?.oid;
    if (found !== undefined) return found;
    throw new SqlError(
      SqlState.datatypeMismatch,
      'could not determine polymorphic type because input has type unknown',
    );
  };
}
