// What needs what. The graph is derived from the definitions, so it cannot fall out of step with them.

import { builtinTypes, extensionOfType } from '../types/type.ts';
import type { Catalog } from './catalog.ts';
import { ARRAY_OID_OFFSET, type Dependency, inputTypes, routineKind } from './definitions.ts';
import { defineGrouping } from './grouping.ts';
import { type CatalogObject, type Column, FIRST_USER_OID, liveColumns, type Oid } from './objects.ts';

/** The lists of named parts that an object may have. */
export const PART_LISTS = ['indexes', 'checks', 'foreignKeys', 'triggers', 'policies'] as const;
export type PartList = (typeof PART_LISTS)[number];

/** Something that can be dropped or named. `id` is an OID, or for a column and its default the column's number. */
export interface Part {
  readonly object: CatalogObject;
  readonly kind: 'object' | 'column' | 'default' | PartList;
  readonly id: number;
}

export interface Edge {
  readonly part: Part;
  readonly on: Dependency;
  /** The part goes with what it depends on, even without CASCADE. */
  readonly automatic: boolean;
}

export const whole = (object: CatalogObject): Part => ({ object, kind: 'object', id: object.oid });
export const partKey = ({ object, kind, id }: Part): string => `${object.oid}:${kind}:${id}`;

type Member = { readonly oid: Oid; readonly name: string; readonly inheritedFrom?: Oid };

export const membersOf = (object: CatalogObject, list: PartList): readonly Member[] =>
  (object as Partial<Record<PartList, readonly Member[]>>)[list] ?? [];

export const columnsOf = (object: CatalogObject): readonly Column[] => ('columns' in object ? object.columns : []);

/** The object that defines a type: for an array, that of its element. */
export const definerOf = (type: Oid): Oid => (type >= ARRAY_OID_OFFSET ? type - ARRAY_OID_OFFSET : type);

function edgesFrom(object: CatalogObject): Edge[] {
  const edges: Edge[] = [];
  const add = (part: Part, on: Dependency, automatic = false) => {
    if (on.oid >= FIRST_USER_OID || on.oid === object.parent || extensionOfType(on.oid))
      edges.push({ part, on, automatic });
  };
  const self = whole(object);
  const own = (column: number): Dependency => ({ oid: object.oid, column });
  const usesType = (part: Part, type: Oid) => add(part, { oid: definerOf(type) });
  /** An index or a constraint goes with any column of its table that it uses. */
  const member = (kind: PartList, item: { oid: Oid; dependsOn?: readonly Dependency[]; inheritedFrom?: Oid }) => {
    const part = { object, kind, id: item.oid };
    for (const on of item.dependsOn ?? [])
      add(part, on, kind !== 'triggers' && kind !== 'policies' && on.oid === object.oid);
    if (item.inheritedFrom) add(part, { oid: item.inheritedFrom }, true);
    return part;
  };

  add(self, { oid: object.parent });
  for (const on of object.dependsOn ?? []) add(self, on);
  for (const { number, type, dependsOn = [], generated } of liveColumns({ columns: columnsOf(object) })) {
    const column: Part = { object, kind: 'column', id: number };
    usesType(object.kind === 'view' ? self : column, type);
    for (const on of dependsOn) add(generated ? column : { ...column, kind: 'default' }, on);
  }
  if (object.kind === 'table' || object.kind === 'domain') for (const check of object.checks) member('checks', check);
  if (object.kind === 'table' || object.kind === 'view') {
    for (const trigger of object.triggers ?? []) {
      const part = member('triggers', trigger);
      for (const on of [{ oid: trigger.routine }, ...trigger.columns.map(own)]) add(part, on);
    }
  }
  switch (object.kind) {
    case 'table':
      for (const index of object.indexes) {
        const part = member('indexes', index);
        for (const column of [...index.keys.map((key) => key.column), ...(index.include ?? [])])
          if (column > 0) add(part, own(column), true);
      }
      for (const key of object.foreignKeys) {
        const part = member('foreignKeys', key);
        const { table, index, columns } = key.referenced;
        for (const column of key.columns) add(part, own(column), true);
        for (const on of [{ oid: index }, ...columns.map((column) => ({ oid: table, column }))]) add(part, on);
      }
      for (const policy of object.policies ?? []) member('policies', policy);
      if (object.partitionOf) add(self, { oid: object.partitionOf.table }, true);
      if (object.ofType) add(self, { oid: object.ofType });
      break;
    case 'sequence':
      if (object.ownedBy) add(self, { oid: object.ownedBy.table, column: object.ownedBy.column }, true);
      break;
    case 'range':
      usesType(self, object.subtype);
      break;
    case 'multirange':
      add(self, { oid: object.range }, true);
      break;
    case 'domain':
      usesType(self, object.type);
      break;
    case 'routine':
      for (const type of [object.returns, ...object.parameters.map(({ type }) => type)]) usesType(self, type);
      break;
    case 'cast':
      for (const type of [object.source, object.target]) usesType(self, type);
      break;
    case 'extension':
      add(self, { oid: object.schema });
      break;
    case 'foreignTable':
      add(self, { oid: object.server });
  }
  return edges;
}

const knownEdges = new WeakMap<CatalogObject, readonly Edge[]>();

export function edgesOf(object: CatalogObject): readonly Edge[] {
  const edges = knownEdges.get(object) ?? edgesFrom(object);
  knownEdges.set(object, edges);
  return edges;
}

const edgesByTarget = defineGrouping((object) => edgesOf(object).map((edge) => [edge.on.oid, edge]));

/** An extension's types have the same OIDs in every database. */
function usersOfTypes(catalog: Catalog, { name, parent: database }: CatalogObject): Edge[] {
  const isHere = ({ part: { object } }: Edge) =>
    [object.parent, catalog.find(object.parent)?.parent].includes(database);
  return [...builtinTypes().keys()]
    .filter((oid) => extensionOfType(oid) === name)
    .flatMap((oid) => catalog.group(edgesByTarget, oid))
    .filter(isHere);
}

/** What depends directly on a part or, for a whole object, on anything in it. */
export function dependentsOf(catalog: Catalog, { object, kind, id }: Part): readonly Edge[] {
  const on = (oid: Oid) => catalog.group(edgesByTarget, oid);
  switch (kind) {
    case 'object': {
      const members = PART_LISTS.flatMap((list) => membersOf(object, list));
      // A foreign key into a partitioned table needs each partition, through the index that serves the table's.
      const above = object.kind === 'table' ? object.indexes.flatMap(({ inheritedFrom = 0 }) => on(inheritedFrom)) : [];
      const edges = [
        ...(object.kind === 'extension' ? usersOfTypes(catalog, object) : []),
        ...[object, ...members].flatMap(({ oid }) => on(oid)),
        ...above.filter(({ part }) => part.kind === 'foreignKeys'),
      ];
      return edges.filter(({ part }) => part.object.oid !== id);
    }
    case 'column':
      return on(object.oid).filter((edge) => edge.on.column === id);
    case 'default':
      return [];
    default:
      return on(id);
  }
}

/** As a statement or a message calls it. */
export function kindName(object: CatalogObject): string {
  switch (object.kind) {
    case 'table':
      return object.materialized ? 'materialized view' : 'table';
    case 'foreignTable':
      return 'foreign table';
    case 'systemTable':
      return 'table';
    case 'enum':
    case 'range':
    case 'multirange':
    case 'domain':
    case 'composite':
      return 'type';
    case 'routine':
      return routineKind(object);
    default:
      return object.kind;
  }
}

export function describePart(catalog: Catalog, { object, kind, id }: Part): string {
  if (object.kind === 'cast')
    return `cast from ${catalog.type(object.source).displayName} to ${catalog.type(object.target).displayName}`;
  const args = object.kind === 'routine' && inputTypes(object).map((type) => catalog.type(type).displayName);
  const owner = `${kindName(object)} ${object.name}${args ? `(${args})` : ''}`;
  if (kind === 'object') return owner;
  if (kind === 'column' || kind === 'default')
    return `${kind === 'default' ? 'default value for ' : ''}column ${columnsOf(object)[id - 1]?.name} of ${owner}`;
  const member = membersOf(object, kind).find(({ oid }) => oid === id);
  if (kind === 'indexes' && member && !('constraint' in member && member.constraint)) return `index ${member.name}`;
  return `${{ triggers: 'trigger', policies: 'policy' }[kind as string] ?? 'constraint'} ${member?.name} on ${owner}`;
}

export const distinctDependencies = (all: readonly Dependency[]): Dependency[] => [
  ...new Map(all.map((on) => [`${on.oid}:${on.column}`, on])).values(),
];
