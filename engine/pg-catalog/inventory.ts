// One database's definitions, grouped as PostgreSQL's catalog groups them.
import type { Env } from '../../catalog/env.ts';
import { builtinObjects } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { CompositeType, Trigger } from '../../catalog/schema/definitions.ts';
import type { CatalogObject, Check, ForeignKey, Index, ObjectOf, Oid, Relation } from '../../catalog/schema/objects.ts';
import { isCatalogTable, kept } from './define.ts';

/** The built-in objects, and all that lie in the current database. */
export const objectsHere = kept(({ catalog, database }): CatalogObject[] => {
  const top = catalog.childrenOf(database);
  return [...builtinObjects().values(), ...top, ...top.flatMap(({ oid }) => catalog.childrenOf(oid))];
});

export const allHere = <K extends CatalogObject['kind']>(env: Env, ...kinds: K[]): ObjectOf<K>[] =>
  objectsHere(env).filter((object): object is ObjectOf<K> => (kinds as string[]).includes(object.kind));

/** What has a row of its own in `pg_class`, as an index does too. */
export type ClassObject = Relation | CompositeType;

export const classesHere = kept((env): ClassObject[] =>
  allHere(env, 'table', 'view', 'sequence', 'foreignTable', 'systemTable', 'composite'),
);

export function relkindOf(object: ClassObject): string {
  switch (object.kind) {
    case 'table':
      return object.materialized ? 'm' : object.partitioning ? 'p' : 'r';
    case 'foreignTable':
      return object.origin === 'attached' ? 'r' : 'f';
    case 'systemTable':
      return isCatalogTable(object) ? 'r' : 'v';
    default:
      return { view: 'v', sequence: 'S', composite: 'c' }[object.kind];
  }
}

export const indexesOf = (object: CatalogObject): readonly Index[] => ('indexes' in object ? object.indexes : []);
export const checksOf = (object: CatalogObject): readonly Check[] => ('checks' in object ? object.checks : []);
export const foreignKeysOf = (object: CatalogObject): readonly ForeignKey[] =>
  'foreignKeys' in object ? object.foreignKeys : [];
export const triggersOf = (object: CatalogObject): readonly Trigger[] =>
  ('triggers' in object && object.triggers) || [];

interface Deferral {
  readonly deferrable?: boolean;
  readonly initiallyDeferred?: boolean;
}

export type Constraint = { readonly oid: Oid; readonly name: string; readonly on: CatalogObject } & Deferral &
  (
    | { readonly type: 'p' | 'u' | 'x'; readonly index: Index }
    | { readonly type: 'c'; readonly check: Check }
    | { readonly type: 'f'; readonly key: ForeignKey }
    | { readonly type: 't'; readonly trigger: Trigger }
  );

export function constraintsOf(on: CatalogObject): Constraint[] {
  return [
    ...indexesOf(on).flatMap((index): Constraint[] =>
      index.constraint
        ? [
            {
              ...index.constraint,
              name: index.name,
              on,
              type: index.constraint.kind === 'primary' ? 'p' : index.excludes ? 'x' : 'u',
              index,
            },
          ]
        : [],
    ),
    ...checksOf(on).map((check): Constraint => ({ oid: check.oid, name: check.name, on, type: 'c', check })),
    ...foreignKeysOf(on).map((key): Constraint => ({ ...key, on, type: 'f', key })),
    ...triggersOf(on).flatMap((trigger): Constraint[] =>
      trigger.constraint ? [{ ...trigger.constraint, name: trigger.name, on, type: 't', trigger }] : [],
    ),
  ];
}

export const constraintsHere = kept((env) => objectsHere(env).flatMap(constraintsOf));

function holdersOfParts(catalog: Catalog): Map<Oid, CatalogObject> {
  const holders = new Map<Oid, CatalogObject>();
  for (const object of catalog.objects.values()) {
    for (const parts of [indexesOf(object), triggersOf(object), constraintsOf(object)])
      for (const { oid } of parts) holders.set(oid, object);
  }
  return holders;
}

/** The object that an index, a constraint or a trigger belongs to. */
export const holderOf = (catalog: Catalog, oid: Oid): CatalogObject | undefined =>
  catalog.derive(holdersOfParts).get(oid);

export function findIndex(catalog: Catalog, oid: Oid): { table: Relation; index: Index } | undefined {
  const table = holderOf(catalog, oid) as Relation | undefined;
  const index = table && indexesOf(table).find((candidate) => candidate.oid === oid);
  return index && { table, index };
}

/** The row of `pg_class` that has this OID, with the object that holds it. */
export function findClass(catalog: Catalog, oid: Oid): { name: string; object: ClassObject } | undefined {
  const object = catalog.find(oid);
  if (object) return 'columns' in object ? { name: object.name, object } : undefined;
  const found = findIndex(catalog, oid);
  return found && { name: found.index.name, object: found.table };
}

export const nameOf = ({ catalog }: Pick<Env, 'catalog'>, oid: Oid): string | undefined => catalog.find(oid)?.name;

/** A default has no OID of its own, so one is made up, above all that are handed out. */
export const defaultOid = (relation: Oid, column: number): Oid => 2 ** 31 + ((relation * 1601 + column) % 2 ** 31);

const SYSTEM_SCHEMA = /^(pg_|information_schema$|skerry$)/;
export const isUsers = (env: Env, { parent }: CatalogObject): boolean => !SYSTEM_SCHEMA.test(nameOf(env, parent) ?? '');
export const isTemporary = (env: Env, { parent }: CatalogObject): boolean =>
  nameOf(env, parent)?.startsWith('pg_temp_') === true;
