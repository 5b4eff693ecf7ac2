// A group is k stores, each on a node of its own, and the m further nodes that hold their parity.
import type { NodeName, StoreId } from '../../../catalog/schema/placement.ts';
import { MAX_ROWS } from '../../../storage/parity/code.ts';
import type { ClusterMap } from '../cluster-map.ts';
import { update } from '../coordinator.ts';
import type { Node } from '../node.ts';
import {
  isFull,
  isServedWhole,
  parityOf,
  parseStoreId,
  ringAfter,
  type StoreRecord,
} from '../replication/store-record.ts';

/** All that follows from a store's name. */
export interface Group {
  readonly id: string;
  /** The home node of each member. */
  readonly data: readonly NodeName[];
  readonly stores: readonly StoreId[];
  /** The least number of parity nodes. */
  readonly m: number;
  /** It gains more as its tables grow. */
  readonly isAuto: boolean;
  /** The only nodes that it may use. */
  readonly allowed?: readonly NodeName[];
  /** Which of `stores` was named. */
  readonly member: number;
}

/** The coordinator's key `groups/ID`. Members must agree on it, or their parity would be in different places. */
export interface GroupRecord {
  /** Where each member, and then each row of parity, belongs. */
  readonly homes: readonly NodeName[];
  /** The same, with a spare in place of each node that is lost or draining. No node is here twice. */
  readonly seats: readonly NodeName[];
  /** All that have ever had its parity. A node's position is its row of the code, so any of them can be used together. */
  readonly coders: readonly NodeName[];
}

/** `n2~n1+n2+n3+n4~2` is on n2, in a group of those four with two parity nodes. */
export const parityStoreId = (
  home: NodeName,
  data: readonly NodeName[],
  m: number | 'auto',
  allowed?: readonly NodeName[],
): StoreId => `${home}~${data.join('+')}~${m}${allowed ? `@${allowed.join('+')}` : ''}`;

/** Undefined for a store that has no parity. */
export function groupOfStore(store: StoreId): Group | undefined {
  const [, home = '', id, names = '', m] = /^([^~]+)~(([^~]+)~(\w+).*)$/.exec(store) ?? [];
  if (id === undefined) return undefined;
  const [data, isAuto] = [names.split('+'), m === 'auto'];
  const stores = data.map((name) => `${name}~${id}`);
  const { allowed } = parseStoreId(store);
  return { id, data, stores, m: isAuto ? 1 : Number(m), isAuto, allowed, member: data.indexOf(home) };
}

/** A node keeps its seat until it has been gone for `patienceMs`, and for longer if there is no spare. */
export function planSeats(
  map: ClusterMap,
  { data, allowed, m: least }: Group,
  old: GroupRecord = { homes: data, seats: [], coders: [] },
  patienceMs: number,
  m = least,
): GroupRecord {
  const mayCode = (name: NodeName) => old.coders.length < MAX_ROWS / 2 || old.coders.includes(name);
  const ring = ringAfter(map.workingNodes(), data).filter((name) => (allowed?.includes(name) ?? true) && mayCode(name));
  const homes = [...new Set([...old.homes, ...ring])].slice(0, Math.max(old.homes.length, data.length + m));
  const isFit = (name: NodeName, seat: number) =>
    !map.nodes.get(name)?.draining &&
    (map.isAlive(name) || (old.seats[seat] === name && map.absentMs(name) < patienceMs));
  const standInAt = (seat: number) => [old.seats[seat] ?? []].flat().filter((name) => !homes.includes(name));
  const kept = homes.map((home, seat) => [home, ...standInAt(seat)].find((name) => isFit(name, seat)));
  const spares = ring.filter((name) => map.isAlive(name) && !homes.includes(name) && !kept.includes(name));
  const seats = homes.map(
    (home, seat) => kept[seat] ?? spares.shift() ?? standInAt(seat).find((name) => map.isAlive(name)) ?? home,
  );
  return { homes, seats, coders: [...new Set([...old.coders, ...seats.slice(data.length)])] };
}

export async function updateGroup(node: Node, group: Group, patienceMs: number, m?: number): Promise<GroupRecord> {
  let planned!: GroupRecord;
  await update<GroupRecord>(node.options.coordinator, `groups/${group.id}`, (old) => {
    planned = planSeats(node.map, group, old, patienceMs, m);
    return planned;
  });
  return planned;
}

/** Where one member should be, and its parity. */
export const seatsIn = ({ seats }: GroupRecord, { member, data }: Group) => ({
  own: seats.slice(member, member + 1),
  parity: seats.slice(data.length),
});

export function seatsOf(map: ClusterMap, store: StoreId): ReturnType<typeof seatsIn> | undefined {
  const group = groupOfStore(store);
  const record = group && map.groups.get(group.id);
  return record && seatsIn(record, group);
}

/** Of the members that have ever been served. The others are empty. */
export const recordsOf = (map: ClusterMap, { stores }: Group): StoreRecord[] =>
  stores.flatMap((store) => map.stores.get(store) ?? []).filter(({ reigns }) => reigns.length > 0);

export const membersDown = (map: ClusterMap, group: Group): StoreRecord[] =>
  recordsOf(map, group).filter((record) => !isServedWhole(map, record));

/** Whether every member has all its parity where that should be. */
export function isGroupWhole(map: ClusterMap, group: Group): boolean {
  const wanted = map.groups.get(group.id)?.seats.slice(group.data.length);
  return !!wanted && recordsOf(map, group).every((record) => isFull({ ...parityOf(record), wanted }));
}

/** Whether enough nodes are alive, as far as the coordinator knows, for parity to give a store back. */
export function canRebuild(map: ClusterMap, store: StoreId): boolean {
  const [group, record] = [groupOfStore(store), map.stores.get(store)];
  if (!group || !record) return false;
  const isAlive = (name: NodeName) => map.isAlive(name);
  const lost = recordsOf(map, group).filter(({ inSync }) => !inSync.some(isAlive));
  return parityOf(record).inSync.filter(isAlive).length >= Math.max(1, lost.length);
}
