// From a table's storage options (the DSDL) to its placement.

import { invalidParameter, must, SqlError, SqlState } from '../../catalog/errors.ts';
import { findInSchemas, splitIdentifiers } from '../../catalog/schema/names.ts';
import { columnAt, type Index, keyColumns, primaryKeyOf, type TableShape } from '../../catalog/schema/objects.ts';
import {
  type Distribution,
  type IndexStorage,
  type NodeName,
  type OrderedRows,
  type Placement,
  ROW_ID,
  type StoreId,
} from '../../catalog/schema/placement.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { type Datum, orderOf } from '../../catalog/types/type.ts';
import type { Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { groupOfStore } from '../cluster/parity/group.ts';
import { parseParity, spreadWithParity } from '../cluster/parity/option.ts';
import { chainAt, ensureStores } from '../cluster/replication/placement.ts';
import { storeIdOf } from '../cluster/replication/store-record.ts';
import type { Statement } from '../session/statement.ts';
import { qualifiedName } from '../sql/ast.ts';
import { dependOn, newOid } from './catalog-changes.ts';
import { requireColumn } from './object-kinds.ts';

type Options = Readonly<Record<string, string>>;

const DEFAULT_COPIES = 2;
export const MAX_FRAGMENTS = 4096;
const MAX_ORDERS = 4;
const BUILT = [
  'distribution',
  'fragments',
  'bounds',
  'copies',
  'parity',
  'split_rows',
  'incomplete',
  'nodes',
  'colocate_with',
  'cluster_by',
  'layout',
];
/** PostgreSQL's own tuning options, which dumps and tools set, and which mean nothing here. */
const IGNORED = /^(fillfactor|autovacuum_\w+|toast_tuple_target|parallel_workers|vacuum_\w+|user_catalog_table)$/;

export function checkStorageOptions(options: Options): void {
  for (const [name, value] of Object.entries(options)) {
    if (name === 'layout' && !/^(auto|rows|columns)$/.test(value))
      throw invalidParameter('layout must be auto, rows or columns');
    if (name === 'split_rows' && !/^(0|[1-9]\d{0,14})$/.test(value))
      throw invalidParameter('split_rows must be a whole number');
    if (name === 'incomplete' && parseBoolean(value) === undefined)
      throw invalidParameter('incomplete must be true or false');
    if (name === 'parity' && value !== '') parseParity(value);
    if (!BUILT.includes(name) && !IGNORED.test(name)) throw invalidParameter(`unrecognized parameter "${name}"`);
  }
}

function columnsNamed(statement: Statement, table: TableShape, list: string): number[] {
  const columns = splitIdentifiers(list).map((name) => requireColumn(table, name));
  for (const { type } of columns) orderOf(statement.catalog.type(type));
  return columns.map(({ number }) => number);
}

function ordersNamed(statement: Statement, table: TableShape, lists: string | undefined): number[][] {
  const orders = lists?.split(';').map((list) => columnsNamed(statement, table, list)) ?? [];
  if (orders.length > MAX_ORDERS) throw invalidParameter(`cluster_by may give at most ${MAX_ORDERS} orders`);
  if (
    orders.length > 1 &&
    (orders.some(({ length }) => length === 0) || new Set(orders.map(String)).size < orders.length)
  )
    throw invalidParameter('each order of cluster_by must name a column, and differ from the others');
  return orders;
}

function boundsOf(statement: Statement, table: TableShape, column: number, text = '{}'): Datum[] {
  const type = statement.catalog.type(columnAt(table, column).type);
  const [, list] = /^\s*\{(.*)\}\s*$/s.exec(text) ?? [];
  if (list === undefined) throw invalidParameter(`bounds must be an array, such as '{100,200}'`);
  const items = [...list.matchAll(/[ \t-\r]*(?:"((?:[^"\\]|\\.)*)"|([^,]*[^, \t-\r]))/gs)];
  return items.map(([, quoted, bare]) => type.parse(quoted?.replace(/\\(.)/gs, '$1') ?? must(bare), statement));
}

function distributionOf(statement: Statement, table: TableShape, options: Options): Distribution {
  const key = primaryKeyOf(table);
  if (options.distribution === undefined && key) return { kind: 'hash', columns: keyColumns(key) };
  const [, word = '', list] = /^\s*(\w+)\s*(?:\((.*)\)\s*)?$/s.exec(options.distribution ?? 'round_robin') ?? [];
  const kind = word.toLowerCase();
  const columns = columnsNamed(statement, table, list ?? '');
  if (kind === 'round_robin' && list === undefined) return { kind, columns: [ROW_ID] };
  if ((kind === 'replicated' || kind === 'single') && list === undefined) return { kind, columns: [] };
  if (kind === 'hash' && columns.length > 0) return { kind, columns };
  if (!((kind === 'range' && columns.length > 0) || (kind === 'list' && columns.length === 1))) {
    throw invalidParameter(
      'distribution must be hash(columns), range(columns), list(column), round_robin, replicated or single',
    );
  }
  const first = must(columns[0]);
  const { compare } = orderOf(statement.catalog.type(columnAt(table, first).type));
  const bounds = boundsOf(statement, table, first, options.bounds);
  const ascending = kind === 'range' ? bounds : bounds.toSorted(compare);
  if (ascending.some((bound, i) => i > 0 && compare(must(ascending[i - 1]), bound) >= 0)) {
    throw invalidParameter(kind === 'range' ? 'the bounds of a range must ascend' : 'the values of a list must differ');
  }
  return { kind, columns, bounds };
}

export const nodesNamed = ({ nodes }: Options): NodeName[] | undefined => nodes?.split(',').map((name) => name.trim());

/** The nodes that a table may use, and the store of a fragment whose primary is at each. */
export interface Spread {
  readonly nodes: readonly NodeName[];
  /** How many fragments a table needs to begin with, unless it says otherwise. */
  readonly fragments: number;
  storeAt(position: number): StoreId;
}

/** Copies and parity give way where there are too few nodes, unless the table asks for them and `check` is set. */
export function spreadOf({ map, options: { tableDefaults } }: Node, own: Options, check = false): Spread {
  const options = { ...tableDefaults, ...own };
  const named = nodesNamed(options);
  const unfit = check ? named?.find((name) => !map.workingNodes().includes(name)) : undefined;
  if (unfit !== undefined)
    throw invalidParameter(map.nodes.has(unfit) ? `node "${unfit}" has been drained` : `there is no node "${unfit}"`);
  const nodes = [...new Set(named ?? map.workingNodes())];
  const isReplicated = /^\s*replicated\s*$/i.test(options.distribution ?? '');
  if (own.parity && (own.copies !== undefined || isReplicated))
    throw invalidParameter(`a table with parity cannot also ${isReplicated ? 'be replicated' : 'set copies'}`, {
      hint: 'Parity takes the place of copies.',
    });
  const parity = options.parity && own.copies === undefined && !isReplicated ? parseParity(options.parity) : undefined;
  if (parity && parity.nodes <= nodes.length) return spreadWithParity(parity, nodes, !!named);
  if (check && parity && own.parity)
    throw invalidParameter(
      `parity ${own.parity} needs ${parity.nodes} nodes, and this table can use only ${nodes.length}`,
    );
  const copies = parity ? 1 + parity.nodes - parity.k : Number(options.copies ?? DEFAULT_COPIES);
  if (!Number.isInteger(copies) || copies < 1) throw invalidParameter('copies must be a whole number from 1 up');
  if (check && copies > nodes.length && own.copies !== undefined)
    throw invalidParameter(`${copies} copies need as many nodes, and this table can use only ${nodes.length}`);
  const chain = (position: number) => chainAt(nodes, position, Math.min(copies, nodes.length));
  return { nodes, fragments: 1, storeAt: (position) => storeIdOf(chain(position), named && nodes) };
}

type Layout = Pick<Placement, 'distribution' | 'fragments' | 'colocation'>;

/** What a table that is placed afresh keeps: the shape that it has grown to, or its place beside another. */
export interface Kept {
  readonly grown?: Readonly<{ distribution: Distribution; count: number }>;
  readonly beside?: Layout;
}

function layoutOf(
  statement: Statement,
  table: TableShape,
  options: Options,
  distribution: Distribution,
  grownTo?: number,
): Layout {
  const { nodes, storeAt, fragments: fewest } = spreadOf(statement.node, table.options, true);
  if (options.bounds !== undefined && !('bounds' in distribution))
    throw invalidParameter('bounds apply only to range and list distributions');
  let count = options.fragments === undefined ? Math.max(grownTo ?? 1, fewest) : (grownTo ?? Number(options.fragments));
  if (!Number.isInteger(count) || count < 1 || count > MAX_FRAGMENTS)
    throw invalidParameter(`fragments must be a whole number from 1 to ${MAX_FRAGMENTS}`);
  if ('bounds' in distribution) count = distribution.bounds.length + 1;
  else if (distribution.columns.length === 0) count = distribution.kind === 'replicated' ? nodes.length : 1;

  if (options.colocate_with !== undefined) {
    const other = findInSchemas(
      statement,
      'relation',
      qualifiedName(splitIdentifiers(options.colocate_with.replaceAll('.', ','))),
    );
    if (other?.kind !== 'table')
      throw new SqlError(SqlState.undefinedTable, `table "${options.colocate_with}" does not exist`);
    const { fragments, distribution: theirs, colocation = other.oid } = other.placement;
    const counted = 'bounds' in distribution || table.options.fragments !== undefined;
    if (theirs.kind !== distribution.kind || (counted && count !== fragments.length)) {
      throw invalidParameter(
        `a table colocated with "${other.name}" needs the same kind of distribution and the same fragments`,
      );
    }
    if (table.options.parity && !fragments.every(({ store }) => groupOfStore(store)))
      throw invalidParameter(`a table colocated with "${other.name}" has parity only if that table does`);
    return { distribution, fragments, colocation: colocation === table.oid ? undefined : colocation };
  }
  return { distribution, fragments: Array.from({ length: count }, (_, id) => ({ id, store: storeAt(id) })) };
}

/** Whether, in a table of several fragments, two rows with one key of this index could be in different ones. */
export const needsGuard = (index: Index, { columns }: Distribution): boolean =>
  index.unique && !index.constraint?.deferrable && !columns.every((column) => keyColumns(index).includes(column));

/** Storage is kept from `previous` wherever it still fits, so the caller can tell what must be built by what is new. */
export function* placementOf(
  statement: Statement,
  table: TableShape,
  previous?: Placement,
  { grown, beside }: Kept = {},
): Task<Placement> {
  checkStorageOptions(table.options);
  const options = { ...statement.node.options.tableDefaults, ...table.options };
  const key = primaryKeyOf(table);
  const [order, ...others] = ordersNamed(statement, table, options.cluster_by);
  const byKey = key && !key.constraint?.deferrable && (!order || String(order) === String(keyColumns(key)));
  const rowKey = byKey ? keyColumns(key) : [...(order ?? []), ROW_ID];
  const otherKeys = others.map((columns) => [...columns, ROW_ID]);
  const wanted = grown?.distribution ?? distributionOf(statement, table, options);
  const keeps =
    previous &&
    [previous, ...(previous.otherOrders ?? [])].map((kept) => kept.rowKey).join(';') ===
      [rowKey, ...otherKeys].join(';') &&
    String(previous.distribution.columns) === String(wanted.columns);
  const otherOrders: OrderedRows[] = [];
  for (const columns of keeps ? [] : otherKeys) otherOrders.push({ rows: yield* newOid(statement), rowKey: columns });
  const base = keeps
    ? previous
    : {
        rows: yield* newOid(statement),
        rowKey,
        ...(otherOrders.length > 0 && { otherOrders }),
        ...(beside ?? layoutOf(statement, table, options, wanted, grown?.count)),
      };

  const { distribution, fragments, colocation } = base;
  // Those that it joins must not split without it.
  if (!keeps && !beside && colocation !== undefined) yield* dependOn(statement, colocation);
  yield* ensureStores(
    statement.node,
    fragments.map(({ store }) => store),
  );
  const indexes: Record<number, IndexStorage> = {};
  for (const index of table.indexes) {
    indexes[index.oid] = (keeps ? previous.indexes[index.oid] : undefined) ?? {
      entries: byKey && index === key ? undefined : yield* newOid(statement),
      guard: fragments.length > 1 && needsGuard(index, distribution) ? yield* newOid(statement) : undefined,
    };
  }
  return { ...base, indexes };
}

/** Storage options name columns. Those that name one that is dropped, and so has no `name`, go back to their defaults. */
export function renamedInOptions(options: Options, old: string, name?: string): Options {
  const result = { ...options };
  for (const [option, pattern] of Object.entries({
    distribution: /^([^(]*\()(.*)(\)\s*)$/s,
    cluster_by: /^()(.*)()$/s,
  })) {
    const [, before, lists, after] = pattern.exec(options[option] ?? '') ?? [];
    const orders = lists?.split(';').map(splitIdentifiers);
    if (!orders?.flat().includes(old)) continue;
    const renamed = orders.map((order) =>
      order.map((column) => quoteIdentifier(column === old ? (name ?? '') : column)),
    );
    if (name !== undefined) result[option] = `${before}${renamed.map((order) => order.join(', ')).join(';')}${after}`;
    else
      for (const key of option === 'distribution' ? [option, 'bounds', 'colocate_with'] : [option]) delete result[key];
  }
  return result;
}
