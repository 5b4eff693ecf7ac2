import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnAt, type Index, isOrdered, keyColumns, type Table } from '../../catalog/schema/objects.ts';
import {
  bucketOf,
  type Fragment,
  fragmentNumber,
  hashKey,
  type OrderedRows,
  ROW_ID,
  type StorageId,
} from '../../catalog/schema/placement.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int8, isIntegerType } from '../../catalog/types/integer.ts';
import { integerKey } from '../../catalog/types/key.ts';
import { builtinTypes, type Row, type StorageClass, type TypeId, type Value } from '../../catalog/types/type.ts';
import type { Key, OrderSpec, Projection, TreeSpec } from '../../storage/store/tree.ts';
import { ordersOf, router, textKeyOf } from './keys.ts';

export const treeName = (storage: StorageId, fragment: number): string => `t${storage}_${fragment}`;
export const storageOfTree = (name: string): StorageId => Number.parseInt(name.slice(1), 10);
export const fragmentOfTree = (name: string): number => Number(name.slice(name.indexOf('_') + 1));

export const typeOfColumn = (table: Table, number: number): TypeId =>
  number === ROW_ID ? int8.oid : columnAt(table, number).type;

/** A lone integer is SQLite's own rowid, which is its fastest key. */
export const isIntegerKey = (types: readonly TypeId[]): boolean =>
  types.length === 1 && isIntegerType(types[0] as TypeId);

export function projectionOf(table: Table, columns: readonly number[]): Projection {
  const added = table.columns.filter(({ number, missing }) => missing !== undefined && columns.includes(number));
  if (added.length === 0) return { columns };
  return { columns, missing: Object.fromEntries(added.map(({ number, missing }) => [number, missing ?? null])) };
}

/** By a loop, since `map` starts each result as an array of small integers, and converting that is slow. */
export function pick(row: Row, positions: readonly number[]): Value[] {
  const picked = Array<Value>(positions.length);
  for (let i = 0; i < positions.length; i++) picked[i] = row[positions[i] as number] ?? null;
  return picked;
}

/** What plans and findings call the copy of a table's rows at this position among its orders. */
export function orderName(table: Table, { rowKey }: OrderedRows, position: number): string {
  const names = rowKey.flatMap((number) => (number === ROW_ID ? [] : columnAt(table, number).name));
  return `copy ${position + 1} (${names.join(', ')})`;
}

/** A built-in type whose values make the same keys, if there is one. */
function keyTypeOf(catalog: Catalog, type: TypeId): TypeId | undefined {
  const { oid, category } = catalog.type(type).base ?? catalog.type(type);
  return category === 'E' ? float8.oid : builtinTypes().get(oid)?.oid;
}

/** Undefined if every copy keeps every order: there is only one, each node reads its own, or a key needs the catalog. */
export function ordersToShare(catalog: Catalog, table: Table): OrderSpec[] | undefined {
  const { placement } = table;
  if (!placement.otherOrders || placement.distribution.kind === 'replicated') return undefined;
  const orders = [placement, ...placement.otherOrders].map(({ rows, rowKey }, position) => {
    const own = rowKey.map((number) => typeOfColumn(table, number));
    const integerKey = position === 0 && isIntegerKey(own);
    return { storage: rows, integerKey, columns: rowKey, types: own.flatMap((type) => keyTypeOf(catalog, type) ?? []) };
  });
  return orders.every(({ columns, types }) => types.length === columns.length) ? orders : undefined;
}

/** All that a layout needs of the catalog. Its closures last as long as the table, and must not keep that version alive. */
function typesIn(catalog: Catalog, table: Table) {
  const { rowKey, distribution, otherOrders = [] } = table.placement;
  const ordersOfColumns = (columns: readonly number[]) =>
    ordersOf(
      catalog,
      columns.map((number) => typeOfColumn(table, number)),
    );
  return {
    storageClasses: table.columns.map((column) => (column.dropped ? 'packed' : catalog.type(column.type).storage)),
    shared: ordersToShare(catalog, table),
    rowOrders: ordersOfColumns(rowKey),
    routeOrders: ordersOfColumns(distribution.columns),
    copyOrders: otherOrders.map((order) => ordersOfColumns(order.rowKey)),
    indexOrders: table.indexes.filter(isOrdered).map(({ keys }) =>
      ordersOf(
        catalog,
        keys.map(({ column, expression }) => expression?.type ?? typeOfColumn(table, column)),
      ),
    ),
  };
}

/** A key in one fragment's tree. */
export interface Address {
  readonly fragment: Fragment;
  readonly tree: TreeSpec;
  readonly key: Key;
  /** The row that decided the fragment. Absent if the key's own hash did. */
  readonly by?: Row;
}

/** An index entry or a guard. A `unique` one refuses a second row, and is what a foreign key locks. */
export interface IndexEntry extends Address {
  readonly index: Index;
  readonly unique: boolean;
  readonly row: Row;
  /** It belongs to a conformal copy, and holds the whole row. */
  readonly isWhole?: boolean;
}

/** Where each row of a table goes, and which index entries it has. All of it follows from the row alone. */
export class TableLayout {
  static readonly #cache = new WeakMap<Table, TableLayout>();
  /** The index whose order the rows themselves are in, if any. */
  readonly clusteringIndex: Index | undefined;
  readonly hasEntries: boolean;
  /** The unique indexes that are stored as plain ones, and checked later. */
  readonly deferrable: readonly Index[];
  readonly hasGenerated: boolean;
  readonly hasExclusions: boolean;
  /** The conditions and key expressions of its indexes. */
  readonly expressions: string[] = [];
  /** Their values, by row. `computeIndexed` must have put a row here before its entries are asked for. */
  readonly computed = new WeakMap<Row, Row>();
  readonly #rowTrees: TreeSpec[];
  readonly #readdressed = new Map<StorageId, TreeSpec[]>();
  /** By fragment number. The split of a range shifts positions, and must not shift guards. */
  readonly #positions: number[] = [];
  /** Each is kept as an index is, whose entries are whole rows. */
  readonly #otherOrders: { index: Index; trees: TreeSpec[]; keyOf(row: Row): string }[];
  readonly #rowKey: (row: Row) => Key;
  readonly #route: (row: Row) => number;
  readonly #indexes: {
    index: Index;
    valuesOf(row: Row): Row;
    /** The position of its condition among `expressions`. */
    condition?: number;
    keyOf(values: Row): string;
    entries?: TreeSpec[];
    guards?: TreeSpec[];
  }[];

  static of(catalog: Catalog, table: Table): TableLayout {
    const layout = TableLayout.#cache.get(table) ?? new TableLayout(table, typesIn(catalog, table));
    TableLayout.#cache.set(table, layout);
    return layout;
  }

  private constructor(
    readonly table: Table,
    { storageClasses, shared, rowOrders, routeOrders, copyOrders, indexOrders }: ReturnType<typeof typesIn>,
  ) {
    const { rows, rowKey, distribution, fragments, indexes } = table.placement;
    const trees = (storage: StorageId, integerKey: boolean, columns: StorageClass[]) =>
      fragments.map(({ id }) => ({ name: treeName(storage, id), integerKey, columns }));

    for (const [position, fragment] of fragments.entries()) this.#positions[fragmentNumber(fragment)] = position;
    const integer = isIntegerKey(rowKey.map((number) => typeOfColumn(table, number)));
    const treesOfRows = (storage: StorageId, integerKey: boolean): TreeSpec[] =>
      trees(storage, integerKey, ['integer', ...storageClasses]).map((spec) =>
        shared ? { ...spec, orders: shared } : spec,
      );
    this.#rowTrees = treesOfRows(rows, integer);
    this.#otherOrders = (table.placement.otherOrders ?? []).map((order, i) => {
      const orders = must(copyOrders[i]);
      return {
        index: { oid: order.rows, name: orderName(table, order, i + 1), keys: [], unique: false },
        trees: treesOfRows(order.rows, false),
        keyOf: (row) => textKeyOf(orders, pick(row, order.rowKey)),
      };
    });
    this.#rowKey = integer
      ? (row) => row[rowKey[0] as number] as Key
      : (row) => textKeyOf(rowOrders, pick(row, rowKey));
    const route = router(distribution, routeOrders, fragments.length);
    this.#route = fragments.length === 1 ? () => 0 : (row) => route(pick(row, distribution.columns));

    this.#indexes = table.indexes.filter(isOrdered).map((index, position) => {
      const { entries, guard } = indexes[index.oid] ?? {};
      const orders = must(indexOrders[position]);
      const columns = keyColumns(index);
      // A key is not computed for a row that the index leaves out, where it might fail.
      const guarded = (text: string) => (index.predicate ? `CASE WHEN ${index.predicate} THEN ${text} END` : text);
      const slots = index.keys.map(
        ({ expression }) => expression && this.expressions.push(guarded(expression.text)) - 1,
      );
      const mixed = (row: Row) =>
        slots.map(
          (slot, i) => (slot === undefined ? row[columns[i] as number] : must(this.computed.get(row))[slot]) ?? null,
        );
      return {
        index,
        valuesOf: columns.includes(-1) ? mixed : (row) => pick(row, columns),
        condition: index.predicate === undefined ? undefined : this.expressions.push(index.predicate) - 1,
        keyOf: (values) => textKeyOf(orders, values),
        entries: entries === undefined ? undefined : trees(entries, false, [integer ? 'bigint' : 'text']),
        guards: guard === undefined ? undefined : trees(guard, false, []),
      };
    });
    this.deferrable = table.indexes.filter(({ constraint }) => constraint?.deferrable);
    this.hasExclusions = table.indexes.some(({ excludes }) => excludes);
    this.hasGenerated = table.columns.some(({ generated }) => generated);
    this.clusteringIndex = this.#indexes.find(({ entries }) => !entries)?.index;
    this.hasEntries = this.#otherOrders.length > 0 || this.#indexes.some(({ entries, guards }) => entries || guards);
  }

  addressOf(row: Row): Address {
    return this.#address(this.#rowTrees, this.#route(row), this.#rowKey(row), row);
  }

  /** An index entry holds its row's key. Unless its own columns make it unique, its key ends with that too. */
  entriesOf(row: Row, only?: Index): IndexEntry[] {
    const position = this.#route(row);
    const rowKey = this.#rowKey(row);
    const fragment = this.table.placement.fragments[position] as Fragment;
    const found: IndexEntry[] = [];
    const pointer = [rowKey];
    let suffix = typeof rowKey === 'string' ? rowKey : undefined;
    for (const { index, valuesOf, condition, keyOf, entries, guards } of this.#indexes) {
      if ((!entries && !guards) || (only && index.oid !== only.oid)) continue;
      if (condition !== undefined && must(this.computed.get(row))[condition] !== true) continue;
      const values = valuesOf(row);
      const key = keyOf(values);
      const unique =
        index.unique && !index.constraint?.deferrable && (index.nullsNotDistinct === true || !values.includes(null));
      if (entries) {
        if (!unique) suffix ??= integerKey(rowKey as number | bigint);
        const tree = entries[position] as TreeSpec;
        found.push({ fragment, tree, key: unique ? key : key + suffix, by: row, index, unique, row: pointer });
      }
      if (guards && unique) {
        const guard = this.#guardAddress(guards, key);
        found.push({ fragment: guard.fragment, tree: guard.tree, key, index, unique, row: [] });
      }
    }
    if (only) return found;
    for (const { index, trees, keyOf } of this.#otherOrders) {
      const tree = trees[position] as TreeSpec;
      found.push({ fragment, tree, key: keyOf(row), by: row, index, unique: false, row, isWhole: true });
    }
    return found;
  }

  /** A row's keys in the further orders of a fragment. */
  otherOrdersAt(position: number, row: Row): Address[] {
    return this.#otherOrders.map(({ trees, keyOf }) => this.#address(trees, position, keyOf(row), row));
  }

  /** The one key that exists exactly while some row has these values of a unique index. `row` needs only those. */
  uniqueAddressOf(index: Index, row: Row): Address {
    const found = this.#indexes.find((candidate) => candidate.index.oid === index.oid);
    if (!found?.entries && !found?.guards) return this.addressOf(row);
    const key = found.keyOf(found.valuesOf(row));
    return found.guards
      ? this.#guardAddress(found.guards, key)
      : this.#address(found.entries as TreeSpec[], this.#route(row), key, row);
  }

  /** A key that no entry has, and that all rows with these values of a deferrable index agree on. */
  reservationOf(index: Index, row: Row): Address {
    const { entries, keyOf, valuesOf } = must(this.#indexes.find((candidate) => candidate.index.oid === index.oid));
    return this.#guardAddress(must(entries), keyOf(valuesOf(row)));
  }

  keyValuesOf(index: Index, row: Row): Row {
    return must(this.#indexes.find((candidate) => candidate.index.oid === index.oid)).valuesOf(row);
  }

  guardAddressOf(index: Index, key: string): Address {
    return this.#guardAddress(must(this.#indexes.find((found) => found.index.oid === index.oid)?.guards), key);
  }

  /** Where a key belongs, given its address under an earlier image of the table. */
  readdress({ tree, key, by }: Omit<Address, 'fragment'>): Address {
    const storage = storageOfTree(tree.name);
    const { fragments } = this.table.placement;
    const trees =
      this.#readdressed.get(storage) ?? fragments.map(({ id }) => ({ ...tree, name: treeName(storage, id) }));
    this.#readdressed.set(storage, trees);
    return by ? this.#address(trees, this.#route(by), key, by) : this.#guardAddress(trees, key as string);
  }

  /** A fragment's trees, its rows first. */
  treesAt(position: number): { readonly spec: TreeSpec; readonly index?: Index }[] {
    const ofIndexes = this.#indexes.flatMap(({ index, entries, guards }) =>
      [entries, guards].flatMap((trees) => (trees ? { spec: must(trees[position]), index } : [])),
    );
    const ofOrders = this.#otherOrders.map(({ index, trees }) => ({ spec: must(trees[position]), index }));
    return [{ spec: must(this.#rowTrees[position]) }, ...ofIndexes, ...ofOrders];
  }

  /** For a replicated table: the same key in each fragment, given its address in the first. */
  mirrorsOf<A extends Address>(address: A): A[] {
    const which = this.treesAt(0).findIndex(({ spec }) => spec === address.tree);
    return this.table.placement.fragments.map((fragment, position) => ({
      ...address,
      fragment,
      tree: must(this.treesAt(position)[which]).spec,
    }));
  }

  #guardAddress(guards: TreeSpec[], key: string): Address {
    return this.#address(guards, this.#positions[bucketOf(hashKey(key), guards.length)] as number, key);
  }

  #address(trees: TreeSpec[], position: number, key: Key, by?: Row): Address {
    const fragment = this.table.placement.fragments[position] as Fragment;
    return { fragment, tree: trees[position] as TreeSpec, key, by };
  }
}
