// Which node each fragment should be on. One sum decides both nearness and load, so that the two never undo each other:
// the cost of all requests between nodes, and the work of the busiest node.

import { groupBy } from '../../catalog/group-by.ts';
import type { Table } from '../../catalog/schema/objects.ts';
import { fragmentNumber, type NodeName, type StoreId } from '../../catalog/schema/placement.ts';
import { quoteLiteral, sqlNameOf } from '../../catalog/schema/quote.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import type { Task } from '../../storage/stream.ts';
import { nodesNamed, spreadOf } from '../commands/storage-options.ts';
import { type Group, groupsOf, homeOf } from '../growth/groups.ts';
import { COST } from '../optimizer/cost.ts';
import { type Advice, counted, LEAST, percent, sumOf, WRITE_COST } from './advice.ts';
import { rewritePrice } from './layouts.ts';
import { alterOptions } from './proposal.ts';
import { copiesOf, type Design, hasParity, type WhatIf } from './what-if.ts';
import { paced, type Workload } from './workload.ts';

const MAX_MOVES = 32;
const LEAST_REQUESTS = 10;
const LEAST_SHARE = 0.2;
/** A node is not called overloaded for less work than this. */
const LEAST_RELIEF = 20_000;

/** The fragments at one position of tables that move together. */
interface Piece {
  readonly position: number;
  home: NodeName;
  /** By origin. */
  readonly requests: Map<NodeName, number>;
  work: number;
  shipping: number;
}

/** Groups that lie alike and are joined, which would lose their local joins if one moved alone. */
interface Unit {
  readonly groups: readonly [Group, ...Group[]];
  readonly pieces: readonly Piece[];
}

interface Move {
  readonly unit: Unit;
  readonly targets: ReadonlyMap<Piece, NodeName>;
  /** Set if the tables' option `nodes` must change for it. */
  readonly nodes?: readonly NodeName[];
}

function unitsOf({ env, tables, jobs, reports }: Workload): Unit[] {
  const groups = env.catalog
    .derive(groupsOf)
    .filter(([first]) => tables.includes(first) && first.placement.distribution.kind !== 'replicated');
  const unitOf = new Map(groups.flatMap((group) => group.map(({ oid }) => [oid, group[0].oid])));
  const layoutOf = ({ placement }: Table) => placement.fragments.map(({ store }) => store).join();
  for (const [a, b] of jobs.flatMap(({ sample }) => sample.usage.joins)) {
    const [kept, merged] = [unitOf.get(a.table.oid), unitOf.get(b.table.oid)];
    if (kept === undefined || kept === merged || layoutOf(a.table) !== layoutOf(b.table)) continue;
    for (const [oid, unit] of unitOf) if (unit === merged) unitOf.set(oid, kept);
  }
  const units = new Map<number | undefined, Unit>();
  for (const [id, members] of groupBy(groups, ([first]) => unitOf.get(first.oid))) {
    const pieces = (members[0] as Group)[0].placement.fragments.map(
      ({ store }, position): Piece => ({ position, home: homeOf(store), requests: new Map(), work: 0, shipping: 0 }),
    );
    units.set(id, { groups: members as [Group], pieces });
  }
  for (const { storage, fragment, origin, recent } of reports.flatMap(({ accesses }) => accesses)) {
    const { table, index } = ownerOfStorage(env.catalog, storage) ?? {};
    const position = table?.placement.fragments.findIndex((other) => fragmentNumber(other) === fragment);
    const piece = table && units.get(unitOf.get(table.oid))?.pieces[position ?? -1];
    if (!piece) continue;
    const { lookups, scans, rowsRead, shortWrites, bytesShipped } = recent;
    // A write takes a second call to commit, and its index entries travel with it.
    const requests = lookups + scans + (index ? 0 : 2 * shortWrites);
    piece.requests.set(origin, (piece.requests.get(origin) ?? 0) + requests);
    piece.work += lookups * COST.keyLookup + scans * COST.openRange + shortWrites * WRITE_COST;
    piece.work += rowsRead * (index ? COST.keyLookup : COST.scanRow);
    piece.shipping += 2 * bytesShipped * COST.shipByte;
  }
  return [...units.values()];
}

function remoteCost({ requests, shipping }: Piece, home: NodeName): number {
  const all = sumOf(requests.values());
  return (all - (requests.get(home) ?? 0)) * (COST.remoteCall + shipping / Math.max(1, all));
}

function movesOf({ node }: Workload, unit: Unit, moved: ReadonlySet<Piece>): Move[] {
  const { groups, pieces } = unit;
  const [[first]] = groups;
  const named = nodesNamed({ ...node.options.tableDefaults, ...first.options });
  const busy = pieces.filter((piece) => sumOf(piece.requests.values()) >= LEAST_REQUESTS && !moved.has(piece));
  return node.map.workingNodes().flatMap((target): Move[] => {
    if (groups.every(([head]) => spreadOf(node, head.options).nodes.includes(target)))
      return busy.flatMap((piece) => (piece.home === target ? [] : { unit, targets: new Map([[piece, target]]) }));
    if (busy.length === 0 || pieces.some((piece) => moved.has(piece))) return [];
    // The table is then laid out afresh, on the nodes in order. It keeps as many copies as it has.
    const others = (named ?? [pieces[0]?.home ?? target]).filter((name) => name !== target);
    return [others.slice(0, copiesOf(first) - 1), others].map((kept) => {
      const nodes = [target, ...kept];
      return { unit, nodes, targets: new Map(pieces.map((piece, i) => [piece, nodes[i % nodes.length] as NodeName])) };
    });
  });
}

/** What the move is worth by the counts of requests, unless chance could explain that. */
function judged(move: Move, load: ReadonlyMap<NodeName, number>) {
  const after = new Map(load);
  let [nearer, requests] = [0, 0];
  // Nearness is worth little to statements that spend their time reading all the fragments.
  let before = sumOf(move.unit.pieces, ({ work }) => work);
  for (const [piece, target] of move.targets) {
    after.set(piece.home, (after.get(piece.home) ?? 0) - piece.work).set(target, (after.get(target) ?? 0) + piece.work);
    nearer += remoteCost(piece, piece.home) - remoteCost(piece, target);
    before += remoteCost(piece, piece.home);
    requests += sumOf(piece.requests.values());
  }
  const busiest = Math.max(...load.values());
  const relief = busiest - Math.max(...after.values());
  const isForLoad = relief > nearer;
  const least = isForLoad
    ? Math.max(LEAST_RELIEF, LEAST_SHARE * busiest)
    : Math.max(LEAST.gain, LEAST_SHARE * before, 3 * Math.sqrt(requests) * COST.remoteCall);
  return { ...move, gain: nearer + relief, before: isForLoad ? busiest : before, least, isForLoad, after };
}

type Judged = ReturnType<typeof judged>;

/** What joins with tables that stay behind would lose, which counts of requests cannot tell. */
function* lossToJoins(whatIf: WhatIf, design: Design, { unit, targets }: Move): Task<number> {
  const homes = unit.pieces.map((piece): StoreId => targets.get(piece) ?? piece.home);
  const tables = unit.groups.flat().map((table) => {
    const fragments = table.placement.fragments.map((fragment, i) =>
      homes[i] === homeOf(fragment.store)
        ? fragment
        : { ...fragment, store: [homes[i], ...fragment.store.split('+').slice(1)].join('+') },
    );
    return { ...table, placement: { ...table.placement, fragments } };
  });
  const joinsOthers = ({ sample: { usage } }: Workload['jobs'][number]) =>
    usage.joins.some(([own]) => !tables.some(({ oid }) => oid === own.table.oid));
  return Math.max(0, -(yield* whatIf.compare(design, tables, joinsOthers)).gain);
}

function adviceFor(whatIf: WhatIf, move: Judged, load: ReadonlyMap<NodeName, number>): Advice {
  const { env } = whatIf.workload;
  const { unit, targets, nodes, gain, before, isForLoad } = move;
  const tables = unit.groups.flat() as [Table, ...Table[]];
  const [piece, target] = [...targets][0] as [Piece, NodeName];
  const numberIn = ({ placement }: Table) => fragmentNumber(placement.fragments[piece.position] as never);
  const names = tables.map(({ name }) => name).join(' and ');
  const what = targets.size === unit.pieces.length ? names : `fragment ${numberIn(tables[0])} of ${names}`;
  const all = sumOf([...targets.keys()].map(({ requests }) => sumOf(requests.values())));
  const near = sumOf([...targets.keys()].map(({ requests }) => requests.get(target) ?? 0));
  const homes = [...new Set([...targets.keys()].map(({ home }) => home))].join(', ');
  const [[busiest = '', most = 0] = []] = [...load].sort((a, b) => b[1] - a[1]);
  const shareOf = (work = 0) => percent(work / sumOf(load.values()));
  const reason = isForLoad
    ? `Node ${busiest} does ${shareOf(most)} of the work on stored data, and ${target} ${shareOf(load.get(target))}. Moving ${what} evens that.`
    : `${percent(near / all)} of ${counted(all, 'request')} for ${what} came from ${target}, and the data is on ${homes}.`;
  return {
    kind: isForLoad ? 'overload' : 'move',
    tables,
    reason: nodes ? `${reason} The option nodes now keeps it off ${target}.` : reason,
    steps: unit.groups.map(([head]) =>
      nodes
        ? alterOptions(env, head, { nodes: nodes.join() })
        : `CALL skerry.move_fragment(${quoteLiteral(sqlNameOf(env, head))}, ${numberIn(head)}, ${quoteLiteral(target)})`,
    ),
    gain,
    before,
    price: (sumOf(tables.map((table) => rewritePrice(whatIf, table))) * targets.size) / unit.pieces.length,
    // Whoever set `nodes` may have had a reason that no measurement shows.
    isAutomatic: !nodes,
  };
}

/** A table that `design` changes is left until that is done, since its use will then be different. */
export function* moves(whatIf: WhatIf, design: Design): Task<Advice[]> {
  const { workload } = whatIf;
  if (!workload.isWhole || workload.node.map.nodes.size < 2) return [];
  const units = unitsOf(workload).filter(({ groups }) => !groups.flat().some(({ oid }) => design.has(oid)));
  let load = new Map(workload.node.map.workingNodes().map((name) => [name, 0]));
  for (const { home, work } of units.flatMap(({ pieces }) => pieces)) load.set(home, (load.get(home) ?? 0) + work);
  const movable = units.filter(({ groups }) => !groups.some(([head]) => hasParity(head)));
  const moved = new Set<Piece>();
  const advice: Advice[] = [];
  while (advice.length < MAX_MOVES) {
    const worthy: Judged[] = [];
    for (const unit of movable) {
      yield* paced(workload);
      for (const move of movesOf(workload, unit, moved).map((one) => judged(one, load)))
        if (move.gain >= move.least) worthy.push(move);
    }
    let best: Judged | undefined;
    for (const move of worthy.sort((a, b) => b.gain - a.gain).slice(0, MAX_MOVES)) {
      const gain = move.gain - (yield* lossToJoins(whatIf, design, move));
      if (gain < move.least) continue;
      best = { ...move, gain };
      break;
    }
    if (!best) break;
    advice.push(adviceFor(whatIf, best, load));
    load = best.after;
    for (const [piece, target] of best.targets) {
      piece.home = target;
      moved.add(piece);
    }
  }
  return advice;
}
