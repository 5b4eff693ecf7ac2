import { SqlError, SqlState } from '../errors.ts';
import { deriveFunction, splitDerivedId } from '../functions/derived.ts';
import { builtinFunctions, type SqlFunction } from '../functions/function.ts';
import { routineFunction } from '../functions/routines.ts';
import { RANGE_CONSTRUCTOR, userRangeConstructor } from '../functions/user-ranges.ts';
import { arrayType } from '../types/array.ts';
import { RECORD_ARRAY_OID, RECORD_OID, recordType } from '../types/record.ts';
import { builtinTypes, type SqlType, type TypeId } from '../types/type.ts';
import { builtinNamed, builtinObjects } from './builtins.ts';
import {
  BTree,
  compareKeys,
  defineGrouping,
  type Grouping,
  type GroupKey,
  Groups,
  groupings,
  type Replacement,
} from './grouping.ts';
import {
  type CatalogObject,
  type ForeignKey,
  type NameSpace,
  nameKey,
  nameKeysOf,
  type ObjectOf,
  type Oid,
  type Table,
} from './objects.ts';
import { userType } from './user-types.ts';

/** A new definition for an OID, or null if it was dropped. */
export type CatalogChange = readonly [oid: Oid, object: CatalogObject | null];

export interface Reference {
  readonly from: Table;
  readonly key: ForeignKey;
}

/**
 * One immutable version of every definition in the cluster. Anything derived from it can be cached on it. What a
 * change of definition itself needs is a grouping instead, since deriving reads every object again.
 */
export class Catalog {
  static readonly empty = new Catalog(
    0,
    new BTree<Oid, CatalogObject>([], compareKeys),
    new BTree<string, CatalogObject>([], compareKeys),
    new Map(),
  );
  readonly #derived = new Map<unknown, unknown>();

  private constructor(
    /** The commit timestamp of the last change that it holds. Splits and a transaction's own changes do not count. */
    readonly version: number,
    readonly objects: Pick<BTree<Oid, CatalogObject>, 'get' | 'has' | 'size' | 'keys' | 'values' | 'entries' | 'clone'>,
    private readonly names: BTree<string, CatalogObject>,
    private readonly groups: Map<Grouping<unknown>, Groups<unknown>>,
    /** The same object in catalogs that differ only in how far their tables have split. */
    readonly definitions: object = {},
  ) {}

  /** With later images of some tables. */
  grown(tables: readonly Table[]): Catalog {
    const changes = tables.map((table): CatalogChange => [table.oid, table]);
    return changes.length === 0 ? this : this.with(changes, this.version, this.definitions);
  }

  with(changes: Iterable<CatalogChange>, version = this.version, definitions?: object): Catalog {
    const objects = this.objects.clone();
    const names = this.names.clone();
    const replacements: Replacement[] = [];
    for (const [oid, object] of changes) {
      const previous = objects.get(oid);
      replacements.push([previous, object]);
      for (const key of previous ? nameKeysOf(previous) : []) if (names.get(key) === previous) names.delete(key);
      if (object) {
        objects.set(oid, object);
        for (const key of nameKeysOf(object)) names.set(key, object);
      } else objects.delete(oid);
    }
    const groups = new Map(groupings.map((grouping) => [grouping, this.#groupsOf(grouping).with(replacements)]));
    return new Catalog(version, objects, names, groups, definitions);
  }

  find(oid: Oid): CatalogObject | undefined {
    return this.objects.get(oid) ?? builtinObjects().get(oid);
  }

  get<K extends CatalogObject['kind']>(oid: Oid, kind: K): ObjectOf<K> {
    const object = this.find(oid);
    if (object?.kind !== kind) throw new SqlError(SqlState.undefinedObject, `${kind} with OID ${oid} does not exist`);
    return object as ObjectOf<K>;
  }

  /** For an index's name, this gives its table. */
  named(space: NameSpace, parent: Oid, name: string): CatalogObject | undefined {
    const key = nameKey(space, parent, name);
    return this.names.get(key) ?? builtinNamed(key);
  }

  hasName(key: string): boolean {
    return this.names.has(key) || builtinNamed(key) !== undefined;
  }

  /** The result of `compute`, kept for as long as this version lives. */
  derive<T>(compute: (catalog: Catalog) => T): T {
    if (!this.#derived.has(compute)) this.#derived.set(compute, compute(this));
    return this.#derived.get(compute) as T;
  }

  group<T>(grouping: Grouping<T>, key: GroupKey): readonly T[] {
    return this.#groupsOf(grouping).get(key);
  }

  #groupsOf<T>(grouping: Grouping<T>): Groups<T> {
    if (!this.groups.has(grouping))
      this.groups.set(
        grouping,
        new Groups(grouping).with([...this.objects.values()].map((object) => [undefined, object])),
      );
    return this.groups.get(grouping) as Groups<T>;
  }

  /** Stored objects only, from every database. */
  all<K extends CatalogObject['kind']>(kind: K): readonly ObjectOf<K>[] {
    return this.group(byKind, kind) as ObjectOf<K>[];
  }

  childrenOf(parent: Oid): readonly CatalogObject[] {
    return this.group(byParent, parent);
  }

  /** The foreign keys that point at a table. */
  referencesTo(table: Oid): readonly Reference[] {
    return this.group(referencesByTarget, table);
  }

  type(oid: TypeId): SqlType {
    if (oid === RECORD_OID) return this.derive(ownRecord);
    if (oid === RECORD_ARRAY_OID) return arrayType(this.derive(ownRecord));
    const type = builtinTypes().get(oid) ?? this.#made(oid, () => userType(this, oid));
    if (!type) throw new SqlError(SqlState.undefinedObject, `type with OID ${oid} does not exist`);
    return type;
  }

  #made<T>(key: TypeId | string, make: () => T): T {
    if (!this.#derived.has(key)) this.#derived.set(key, make());
    return this.#derived.get(key) as T;
  }

  function(id: string): SqlFunction {
    if (/^#\d/.test(id)) return this.#made(id, () => routineFunction(this, this.get(Number(id.slice(1)), 'routine')));
    if (id.startsWith(RANGE_CONSTRUCTOR)) return this.#made(id, () => userRangeConstructor(this, id));
    const found = builtinFunctions().get(id);
    const derived = found ? undefined : splitDerivedId(id);
    if (derived) return deriveFunction(derived[0], this.function(derived[1]));
    if (!found) throw new SqlError(SqlState.undefinedFunction, `function ${id} does not exist`);
    return found;
  }
}

const ownRecord = (catalog: Catalog) => recordType((oid) => catalog.type(oid));
const byKind = defineGrouping((object) => [[object.kind, object]]);
const byParent = defineGrouping((object) => [[object.parent, object]]);
const referencesByTarget = defineGrouping<Reference>((from) =>
  from.kind === 'table' ? from.foreignKeys.map((key) => [key.referenced.table, { from, key }]) : [],
);
