// An array type's name is its element's, after as many underscores as it takes to make it unique in its schema.
import { truncateName } from '../types/text.ts';
import type { Catalog } from './catalog.ts';
import type { CatalogObject, Oid } from './objects.ts';

const MAX_UNDERSCORES = 63;

const definesType = (object: CatalogObject): boolean =>
  ['table', 'view', 'foreignTable', 'composite', 'enum', 'domain', 'range', 'multirange'].includes(object.kind);

function arrayNames(catalog: Catalog) {
  const elements = [...catalog.objects.values()].filter(definesType).sort((a, b) => a.oid - b.oid);
  const plain = new Set(elements.map(({ parent, name }) => `${parent}:${name}`));
  const [byElement, byName] = [new Map<Oid, string>(), new Map<string, Oid>()];
  for (const { oid, parent, name } of elements) {
    const isTaken = (candidate: string) => plain.has(`${parent}:${candidate}`) || byName.has(`${parent}:${candidate}`);
    let own = truncateName(`_${name}`);
    for (let i = 1; i < MAX_UNDERSCORES && isTaken(own); i++) own = truncateName(`_${own}`);
    byElement.set(oid, own);
    byName.set(`${parent}:${own}`, oid);
  }
  return { byElement, byName };
}

export const arrayNameOf = (catalog: Catalog, { oid, name }: CatalogObject): string =>
  catalog.derive(arrayNames).byElement.get(oid) ?? `_${name}`;

export const elementOfArrayNamed = (catalog: Catalog, schema: Oid, name: string): Oid | undefined =>
  name.startsWith('_') ? catalog.derive(arrayNames).byName.get(`${schema}:${name}`) : undefined;
