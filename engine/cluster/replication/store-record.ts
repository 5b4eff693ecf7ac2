// What the coordinator holds about a store, and what follows from it.
import { type NodeName, type StoreId, SYSTEM_STORE } from '../../../catalog/schema/placement.ts';
import type { LogPosition } from '../../../storage/store/log.ts';
import type { Seat } from '../../../storage/store/orders.ts';
import type { ClusterMap } from '../cluster-map.ts';

/** One primary's time in office. The records from `start` on are its own. */
export interface Reign {
  readonly epoch: number;
  readonly start: LogPosition;
}

export interface Roster {
  /** The nodes that have every acknowledged commit. Only they may become primary. */
  readonly inSync: readonly NodeName[];
  /** The nodes that should, the preferred primary first. */
  readonly wanted: readonly NodeName[];
}

/** Its own roster is of whole copies. */
export interface StoreRecord extends Roster {
  /** Rises with every change of this record. */
  readonly epoch: number;
  readonly primary: NodeName;
  /** The primary's lease term. The store is vacant once that has ended. */
  readonly term: string;
  /** Its parity nodes. One that is in sync has parity of a checkpoint, and the log from there on. */
  readonly parity?: Roster;
  /** The primary is a parity node that is about to serve. It does that while it decodes, and is then not in sync. */
  readonly rebuilding?: true;
  /** The latest ones, oldest first. Empty until the store is first served. */
  readonly reigns: readonly Reign[];
}

export const REIGNS_KEPT = 64;
/** How long a restored store waits for a node that has never joined this cluster. */
const STRANGER_MS = 15_000;

export const newRecord = (wanted: readonly NodeName[]): StoreRecord => ({
  epoch: 0,
  primary: wanted[0] as NodeName,
  term: '',
  inSync: [],
  wanted,
  reigns: [],
});

const NOBODY: Roster = { inSync: [], wanted: [] };

export const parityOf = (record: StoreRecord): Roster => record.parity ?? NOBODY;

export const isFull = ({ wanted, inSync }: Roster): boolean => wanted.every((name) => inSync.includes(name));

export const isServed = (map: ClusterMap, { primary, term, rebuilding }: StoreRecord): boolean =>
  map.terms.get(primary) === term && !rebuilding;

/** Its primary is not one that is still decoding it from parity. */
export const isServedWhole = (map: ClusterMap, record: StoreRecord): boolean =>
  isServed(map, record) && record.inSync.includes(record.primary);

export const reignOf = (record: StoreRecord): number => record.reigns.at(-1)?.epoch ?? 0;

/** `n1+n2` has copies on n1 and n2. `n1+n2@n1+n2+n4` may also be rebuilt on n4, and on no other node. */
export const storeIdOf = (home: readonly NodeName[], allowed?: readonly NodeName[]): StoreId =>
  home.join('+') + (allowed && home.length > 1 ? `@${allowed.join('+')}` : '');

/** The name of a store that has parity goes on to name its group, after `~`. */
export function parseStoreId(store: StoreId): { home: NodeName[]; allowed?: NodeName[] } {
  const [home = [], allowed] = store.split('@').map((names) => names.replace(/~.*/, '').split('+'));
  return { home, allowed };
}

/** A stand-in has the seat of the node that it stands in for. */
export function seatOf(store: StoreId, record: StoreRecord | undefined, node: NodeName): Seat {
  const { home } = parseStoreId(store);
  const nodes = home.includes(node) ? home : (record?.wanted ?? []);
  return { position: Math.max(0, nodes.indexOf(node)), copies: home.length };
}

/** Where a log that followed `reign` and ends at `end` stops agreeing with the primary's. Undefined if unknown. */
export function commonEnd(reigns: readonly Reign[], reign: number, end: LogPosition): LogPosition | undefined {
  if (!reigns.some(({ epoch }) => epoch === reign)) return undefined;
  return Math.min(end, ...reigns.filter(({ epoch }) => epoch > reign).map(({ start }) => start));
}

/** The nodes in turn, from the one after the last of `home`. */
export function ringAfter(nodes: readonly NodeName[], home: readonly NodeName[]): NodeName[] {
  const after = nodes.indexOf(home.at(-1) as NodeName) + 1;
  return [...nodes.slice(after), ...nodes.slice(0, after)];
}

/** For a store without parity: its home nodes, with a stand-in for each that is draining or has been gone for `rebuildAfterMs`. */
export function wantedNodes(map: ClusterMap, store: StoreId, record: StoreRecord, rebuildAfterMs: number): NodeName[] {
  const working = map.workingNodes();
  if (store === SYSTEM_STORE)
    return [...new Set([...record.wanted.filter((node) => working.includes(node)), ...working])];
  const patienceFor = (node: NodeName) => Math.min(rebuildAfterMs, map.nodes.has(node) ? Infinity : STRANGER_MS);
  const isFit = (node: NodeName) =>
    !map.nodes.get(node)?.draining &&
    (map.isAlive(node) || (record.wanted.includes(node) && map.absentMs(node) < patienceFor(node)));
  const { home, allowed } = parseStoreId(store);
  const standIns = [...new Set([...record.wanted, ...ringAfter(working, home)])].filter(
    (node) => !home.includes(node) && isFit(node) && (allowed?.includes(node) ?? true),
  );
  const wanted = home.flatMap((node) =>
    isFit(node) ? node : (standIns.shift() ?? (map.nodes.get(node)?.draining ? [] : node)),
  );
  return wanted.length > 0 ? wanted : [...record.wanted];
}

/** How long a copy that is no longer wanted is kept for the reads that it may still be serving. */
export const SURPLUS_MS = 30_000;
