// Conformal copies. Every copy of a store gets the changes of every order of a fragment, and can answer for each. But
// it stores the rows only in its own order. Of another it keeps just the keys, each with the place of its row, behind
// a view that reads like the table that it stands for.
import type { Database } from 'better-sqlite3';
import { must } from '../../catalog/errors.ts';
import { textKeyOf } from '../../catalog/types/compound-key.ts';
import { builtinTypes, orderOf, type Row } from '../../catalog/types/type.ts';
import type { Key, OrderSpec, TreeSpec } from './tree.ts';

/** Which of a store's copies one is. */
export interface Seat {
  readonly position: number;
  readonly copies: number;
}

export interface KeptOrder extends OrderSpec {
  readonly name: string;
  /** This copy has the rows in this order. */
  readonly isWhole: boolean;
}

/** One fragment's orders, as one copy keeps them. */
export type Arrangement = readonly KeptOrder[];

/** Orders are dealt to the copies in turn, and dealt again if there are more copies. */
export function arrange(orders: readonly (OrderSpec & { readonly name: string })[], seat: Seat): Arrangement {
  const hands = Math.min(seat.copies, orders.length);
  return orders.map((order, i) => ({ ...order, isWhole: i % hands === seat.position % hands }));
}

/** The trees of one fragment differ only in the storage that their names begin with. */
export const namedOrders = ({ name, orders = [] }: TreeSpec) =>
  orders.map((order) => ({ ...order, name: name.replace(/\d+/, String(order.storage)) }));

/** Where the places of the orders that are not whole point to. */
export const sourceOf = (orders: Arrangement): KeptOrder => must(orders.find(({ isWhole }) => isWhole));

export const keysTable = (name: string): string => `${name}_keys`;

export function keyMaker({ integerKey, columns, types }: OrderSpec): (row: Row) => Key {
  if (integerKey) return (row) => row[columns[0] as number] as Key;
  const orders = types.map((type) => orderOf(must(builtinTypes().get(type))));
  return (row) =>
    textKeyOf(
      orders,
      columns.map((position) => row[position] ?? null),
    );
}

const keyType = ({ integerKey }: Pick<OrderSpec, 'integerKey'>): string => (integerKey ? 'INTEGER' : 'TEXT');

/** `columns` follow the key. All are made at once, since SQLite reads its whole schema again for each that is added. */
const keyedTable = (name: string, key: Pick<OrderSpec, 'integerKey'>, columns: string): string =>
  `CREATE TABLE ${name} (key ${keyType(key)} PRIMARY KEY, ${columns})${key.integerKey ? '' : ' WITHOUT ROWID'}`;

/** `declared` has the type of each of the row's columns. */
export const rowsTable = (tree: Pick<TreeSpec, 'name' | 'integerKey'>, declared: readonly string[]): string =>
  keyedTable(tree.name, tree, `width INTEGER${declared.map((type, i) => `, c${i} ${type}`).join('')}`);

/** `CROSS` keeps the keys in the outer loop, and so the rows in their order. */
export function viewOf(name: string, source: string, width: number): string {
  const columns = Array.from({ length: width }, (_, i) => `, r.c${i}`).join('');
  const from = `${keysTable(name)} k CROSS JOIN ${source} r ON r.key = k.place`;
  return `CREATE VIEW ${name} AS SELECT k.key, r.width${columns} FROM ${from}`;
}

export const ORDERS_TABLE = 'skerry_orders';
export const ORDERS_SCHEMA = `CREATE TABLE IF NOT EXISTS ${ORDERS_TABLE} (first TEXT PRIMARY KEY, orders TEXT)`;

export const recordOf = (orders: Arrangement): [string, string] => [must(orders[0]).name, JSON.stringify(orders)];

/** The statements that make all of a fragment's orders. */
export function schemaOf(orders: Arrangement, declared: readonly string[]): string[] {
  const source = sourceOf(orders);
  return orders.flatMap((order) =>
    order.isWhole
      ? rowsTable(order, declared)
      : [
          keyedTable(keysTable(order.name), order, `place ${keyType(source)}`),
          viewOf(order.name, source.name, declared.length),
        ],
  );
}

export function arrangementsIn(db: Database): Arrangement[] {
  if (!db.prepare('SELECT 1 FROM sqlite_schema WHERE name = ?').get(ORDERS_TABLE)) return [];
  const texts = db.prepare<[], string>(`SELECT orders FROM ${ORDERS_TABLE}`).pluck().all();
  return texts.map((text) => JSON.parse(text));
}
