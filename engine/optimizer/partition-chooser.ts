// Which of a table's partitions may hold rows within some limits.
import { must } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { partitionsOf, routerOf } from '../../catalog/schema/partitions.ts';
import { orderOf, type Row, type TypeId } from '../../catalog/types/type.ts';
import { exclude, keyColumnsIn, type Limit, limitsOfBound } from './limits.ts';

/** Gives the leaves that may hold a row within some limits, which are by column number. */
type Chooser = (asked: readonly Limit[]) => readonly Oid[];

/** The values that a key may have, if the limits name them all and they are not too many to try. */
function pinnedKeys(keyColumns: readonly (number | undefined)[], asked: readonly Limit[]): Row[] | undefined {
  const lists = keyColumns.map((number) => asked.find(({ column, op }) => column === number && op === '=')?.values);
  if (lists.length === 1) return lists[0]?.map((value) => [value]);
  return lists.every((list) => list?.length === 1) ? [lists.map((list) => must(list?.[0]))] : undefined;
}

function compileChooser(catalog: Catalog, root: Table, table: Table): Chooser {
  if (!table.partitioning) return () => [table.oid];
  const route = routerOf(catalog, table);
  const keyColumns = keyColumnsIn(root, table).map((column) => column?.number);
  const children = new Map(
    partitionsOf(catalog, table.oid).map((child) => [
      child.oid,
      { limits: limitsOfBound(catalog, root, child), choose: compileChooser(catalog, root, child) },
    ]),
  );
  return (asked) => {
    const routed = pinnedKeys(keyColumns, asked)?.flatMap((key) => route(key)?.oid ?? []);
    const candidates = routed ? [...new Set(routed)].sort((a, b) => a - b) : [...children.keys()];
    return candidates.flatMap((oid) => {
      const { limits, choose } = must(children.get(oid));
      return asked.some((a) => limits.some((b) => exclude(catalog, a, b))) ? [] : choose(asked);
    });
  };
}

const choosers = (_: Catalog) => new WeakMap<Table, Chooser>();

export function chooserOf(catalog: Catalog, table: Table): Chooser {
  const known = catalog.derive(choosers);
  if (!known.has(table)) known.set(table, compileChooser(catalog, table, table));
  return must(known.get(table));
}

/** For a table whose keys are all columns. No row's key equals NULL. */
export const leavesWithKey = (catalog: Catalog, table: Table, key: Row): readonly Oid[] =>
  chooserOf(
    catalog,
    table,
  )(
    must(table.partitioning).keys.map(({ column, type }, i) => {
      const value = key[i] ?? null;
      return { column, type, op: '=', values: value === null ? [] : [value] };
    }),
  );

/** The numbers of the columns that divide a table, or any of its partitions. */
export const allKeyColumns = (catalog: Catalog, root: Table, table = root): number[] =>
  table.partitioning
    ? [
        ...keyColumnsIn(root, table).flatMap((column) => column?.number ?? []),
        ...partitionsOf(catalog, table.oid).flatMap((child) => allKeyColumns(catalog, root, child)),
      ]
    : [];

/** A key column may have been relabelled: from varchar to text, or to a type that its bounds say nothing of. */
export const sortAlike = (catalog: Catalog, key: TypeId, compared: TypeId): boolean =>
  orderOf(catalog.type(key)).compare === catalog.type(compared).order?.compare;
