// The constructors of users' range types. They come and go with their type, so the catalog does not store them.
import { must } from '../errors.ts';
import type { Catalog } from '../schema/catalog.ts';
import type { Oid } from '../schema/objects.ts';
import type { SqlFunction } from './function.ts';
import { rangeConstructors } from './ranges.ts';

/** Starts an id, which goes on with the range type's OID and the constructor's position. */
export const RANGE_CONSTRUCTOR = 'range constructor ';

function constructorsOf(catalog: Catalog, oid: Oid): SqlFunction[] {
  const { parent, multirange } = catalog.get(oid, 'range');
  const shared = { schema: catalog.get(parent, 'schema').name, volatility: 'immutable' } as const;
  return rangeConstructors(catalog.type(oid), catalog.type(multirange)).map((each, i) => ({
    ...each,
    ...shared,
    id: `${RANGE_CONSTRUCTOR}${oid} ${i}`,
  }));
}

export function userRangeConstructor(catalog: Catalog, id: string): SqlFunction {
  const [oid = 0, position = 0] = id.slice(RANGE_CONSTRUCTOR.length).split(' ').map(Number);
  return must(constructorsOf(catalog, oid)[position]);
}

export function rangeConstructorsNamed(catalog: Catalog, schema: Oid, name: string): SqlFunction[] {
  const type = catalog.named('type', schema, name);
  const range = type?.kind === 'multirange' ? type.range : type?.kind === 'range' ? type.oid : undefined;
  return range ? constructorsOf(catalog, range).filter((each) => each.name === name) : [];
}
