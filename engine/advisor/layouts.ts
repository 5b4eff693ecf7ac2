// Other ways to distribute and order a table's rows.
import { keyColumns, primaryKeyOf, type Table } from '../../catalog/schema/objects.ts';
import { type IndexStorage, type Placement, ROW_ID } from '../../catalog/schema/placement.ts';
import { sqlNameOf } from '../../catalog/schema/quote.ts';
import { needsGuard, spreadOf } from '../commands/storage-options.ts';
import { groupOf, homeOf } from '../growth/groups.ts';
import { Statistics } from '../statistics/statistics.ts';
import { counted, WRITE_COST } from './advice.ts';
import { narrowingOf, usefulKeys } from './indexes.ts';
import { alterOptions, columnList, type Proposal } from './proposal.ts';
import { copiesOf, type Design, hasParity, type WhatIf } from './what-if.ts';

const MAX_REPLICATED_ROWS = 50_000;
const LEAST = { share: 0.1, perCall: 50 };
/** An index gives much the same for far less, unless each call reads many rows. */
const LEAST_FOR_CLUSTERING = { share: 0.5, perCall: 500 };

type Layout = Partial<Pick<Placement, 'distribution' | 'fragments' | 'rowKey'>>;

/** The table as `ALTER TABLE ... SET` would leave it. */
function laidOut(whatIf: WhatIf, design: Design, { oid }: Table, layout: Layout): Table {
  const table = whatIf.tableIn(design, oid);
  const placement = { ...table.placement, ...layout };
  const { distribution, fragments, rowKey } = placement;
  const primary = primaryKeyOf(table);
  const indexes: Record<number, IndexStorage> = {};
  for (const index of table.indexes) {
    indexes[index.oid] = {
      entries: index === primary && `${keyColumns(index)}` === `${rowKey}` ? undefined : whatIf.newId(),
      guard: fragments.length > 1 && needsGuard(index, distribution) ? whatIf.newId() : undefined,
    };
  }
  const rows = layout.fragments ? whatIf.newRows(placement, whatIf.rowsOf(table)) : placement.rows;
  return {
    ...table,
    placement: { ...placement, indexes, rows },
  };
}

export const rewritePrice = (whatIf: WhatIf, table: Table): number =>
  whatIf.rowsOf(table) * WRITE_COST * copiesOf(table) * Math.max(1, table.indexes.length);

function fragmentsOf({ workload }: WhatIf, table: Table, count: number): Placement['fragments'] {
  const { storeAt } = spreadOf(workload.node, table.options);
  return Array.from({ length: count }, (_, id) => ({ id, store: storeAt(id) }));
}

/** A column with few values, or a very common one, would leave some fragments with far more than their share. */
function spreadsEvenly({ workload }: WhatIf, table: Table, column: number, count: number): boolean {
  const found = workload.node.service(Statistics).of(table.oid)?.columns[column];
  if (!found) return false;
  const commonest = Math.max(found.nullFraction, ...found.common.map(([, share]) => share));
  return found.distinct >= 10 * count && commonest <= 0.5 / count;
}

const isHashedBy = ({ placement: { distribution } }: Table, column: number): boolean =>
  distribution.kind === 'hash' && `${distribution.columns}` === `${column}`;

/** One that heads a colocated group cannot change without the others. */
const leadsOthers = ({ workload }: WhatIf, table: Table): boolean => {
  const [first, second] = groupOf(workload.env.catalog, table);
  return first.oid === table.oid && second !== undefined;
};

function describeDistribution(table: Table): string {
  const { kind, columns } = table.placement.distribution;
  return columns.length > 0 && kind !== 'round_robin' ? `by ${columnList(table, columns)}` : 'by no column';
}

function byHash(whatIf: WhatIf, table: Table, column: number, count: number): Proposal {
  const name = columnList(table, [column]);
  const layout = {
    distribution: { kind: 'hash', columns: [column] },
    fragments: fragmentsOf(whatIf, table, count),
  } as const;
  const options = { distribution: `hash(${name})`, fragments: count, bounds: undefined, colocate_with: undefined };
  return {
    kind: 'distribution',
    tables: [table],
    steps: [alterOptions(whatIf.workload.env, table, options)],
    price: rewritePrice(whatIf, table),
    least: LEAST,
    apply: (design) => [laidOut(whatIf, design, table, layout)],
    reason: ({ calls }) =>
      `${counted(calls, 'call')} searched, joined or grouped ${table.name} by ${name}, but it is distributed ${describeDistribution(table)}, so each needs all ${count} fragments.`,
  };
}

/** Puts `table` beside `other`. If that is not hashed by its own side of the join, it is changed first. */
function besides(whatIf: WhatIf, table: Table, column: number, other: Table, theirs: number): Proposal {
  const { env } = whatIf.workload;
  const count = other.placement.fragments.length;
  const first = isHashedBy(other, theirs) ? undefined : byHash(whatIf, other, theirs, count);
  const name = columnList(table, [column]);
  const options = {
    distribution: `hash(${name})`,
    colocate_with: sqlNameOf(env, other),
    fragments: table.options.fragments === undefined ? undefined : count,
    bounds: undefined,
  };
  return {
    kind: 'colocation',
    tables: first ? [table, other] : [table],
    steps: [...(first?.steps ?? []), alterOptions(env, table, options)],
    price: rewritePrice(whatIf, table) + (first?.price ?? 0),
    least: LEAST,
    apply(design) {
      // The other is given back even if it stays as it is, so that no further advice moves it away.
      const [host = whatIf.tableIn(design, other.oid)] = first?.apply(design) ?? [];
      const distribution = { kind: 'hash', columns: [column] } as const;
      return [laidOut(whatIf, design, table, { distribution, fragments: host.placement.fragments }), host];
    },
    reason: ({ calls }) =>
      `${counted(calls, 'call')} joined ${table.name} to ${other.name} on ${name} = ${columnList(other, [theirs])}. Matching rows lie on different nodes, so they are shipped each time.`,
  };
}

function replicated(whatIf: WhatIf, table: Table, nodes: number): Proposal {
  const layout = {
    distribution: { kind: 'replicated', columns: [] },
    fragments: fragmentsOf(whatIf, table, nodes),
  } as const;
  const options = { distribution: 'replicated', bounds: undefined, colocate_with: undefined };
  return {
    kind: 'replication',
    tables: [table],
    steps: [alterOptions(whatIf.workload.env, table, options)],
    price: rewritePrice(whatIf, table) * nodes,
    least: LEAST,
    apply: (design) => [laidOut(whatIf, design, table, layout)],
    reason: ({ calls }) =>
      `${counted(calls, 'call')} fetched rows of ${table.name} from other nodes. It has only ${counted(whatIf.rowsOf(table), 'row')} and is seldom written, so each node can keep it whole.`,
  };
}

/** For a table in one piece, whose node does all the work of scanning it. */
function inPieces(whatIf: WhatIf, table: Table, count: number): Proposal {
  const holder = homeOf(table.placement.fragments[0]?.store ?? '');
  return {
    kind: 'overload',
    tables: [table],
    steps: [alterOptions(whatIf.workload.env, table, { fragments: count })],
    price: rewritePrice(whatIf, table),
    least: { share: 0.3, perCall: 2000 },
    apply: (design) => [laidOut(whatIf, design, table, { fragments: fragmentsOf(whatIf, table, count) })],
    reason: ({ calls }) =>
      `Node ${holder} holds all of ${table.name}, and did the work of ${counted(calls, 'long read')} that ${count} nodes could share.`,
  };
}

function clustered(whatIf: WhatIf, table: Table, columns: readonly number[]): Proposal {
  const list = columnList(table, columns);
  return {
    kind: 'clustering',
    tables: [table],
    steps: [alterOptions(whatIf.workload.env, table, { cluster_by: list })],
    price: rewritePrice(whatIf, table),
    least: LEAST_FOR_CLUSTERING,
    apply: (design) => [laidOut(whatIf, design, table, { rowKey: [...columns, ROW_ID] })],
    reason: ({ calls }) =>
      `${counted(calls, 'call')} read long runs of ${table.name} by ${list}. Kept in that order, each run's rows would lie together.`,
  };
}

export function clusterings(whatIf: WhatIf, table: Table): Proposal[] {
  return usefulKeys(whatIf.workload, table)
    .filter((columns) => columns.some((column, i) => table.placement.rowKey[i] !== column))
    .map((columns) => clustered(whatIf, table, columns));
}

export function distributions(whatIf: WhatIf, table: Table): Proposal[] {
  const { workload } = whatIf;
  const { distribution, fragments, colocation } = table.placement;
  const { nodes } = spreadOf(workload.node, table.options);
  if (workload.node.map.nodes.size < 2 || hasParity(table) || leadsOthers(whatIf, table)) return [];
  const jobs = workload.jobsOn(table.oid);
  const proposals = new Map<string, Proposal>();
  const add = (proposal: Proposal) => proposals.set(proposal.steps.join(), proposal);
  const count = distribution.kind === 'replicated' ? nodes.length : fragments.length;
  let isJoined = false;
  for (const { usage } of jobs.map(({ sample }) => sample)) {
    for (const [{ number, table: own }, { table: other, number: theirs }] of usage.joins) {
      if (own.oid !== table.oid || other.oid === table.oid) continue;
      isJoined = true;
      const pieces = other.placement.fragments.length;
      const canHost =
        isHashedBy(other, theirs) || (!leadsOthers(whatIf, other) && spreadsEvenly(whatIf, other, theirs, pieces));
      const isAlike =
        table.options.nodes === other.options.nodes && !hasParity(other) && copiesOf(other) >= copiesOf(table);
      // If this one is hashed by its side already, it is the other that should come to it.
      if (
        pieces > 1 &&
        !isHashedBy(table, number) &&
        canHost &&
        isAlike &&
        workload.tables.includes(other) &&
        spreadsEvenly(whatIf, table, number, pieces)
      )
        add(besides(whatIf, table, number, other, theirs));
    }
    for (const read of count > 1 ? usage.reads.filter((read) => read.table.oid === table.oid) : []) {
      const { fixed, joined, groups } = narrowingOf(workload, usage, read);
      for (const column of [...fixed, ...joined, ...groups.flat()])
        if (!isHashedBy(table, column) && spreadsEvenly(whatIf, table, column, count))
          add(byHash(whatIf, table, column, count));
    }
  }
  // A table that only one node's clients read is better moved there.
  const isShared = isJoined || new Set(jobs.map(({ origin }) => origin)).size > 1;
  if (nodes.length > 1 && isShared && distribution.kind !== 'replicated' && whatIf.rowsOf(table) <= MAX_REPLICATED_ROWS)
    add(replicated(whatIf, table, nodes.length));
  const canSplit = (distribution.kind === 'hash' || distribution.kind === 'round_robin') && colocation === undefined;
  if (nodes.length > 1 && fragments.length === 1 && canSplit) add(inPieces(whatIf, table, nodes.length));
  return [...proposals.values()];
}
