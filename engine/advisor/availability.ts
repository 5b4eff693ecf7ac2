// Whether tables have enough copies for how often nodes have been seen to fail.
import type { Table } from '../../catalog/schema/objects.ts';
import type { Task } from '../../storage/stream.ts';
import { spreadOf } from '../commands/storage-options.ts';
import { groupsOf } from '../growth/groups.ts';
import { type Advice, counted } from './advice.ts';
import { rewritePrice } from './layouts.ts';
import { alterOptions } from './proposal.ts';
import { copiesOf, type Design, hasParity, type WhatIf } from './what-if.ts';
import type { Workload } from './workload.ts';

/** The share of the time for which a table may be out of reach. */
const TARGET = 1e-4;
/** A short watch proves little either way: an outage counts as at least a minute, and the watch as at least a day. */
const LEAST_MS = { outage: 60_000, watch: 86_400_000 };

/** Nodes are taken to be alike, and to fail independently. */
function failureRate({ node, reports }: Workload) {
  const nodes = node.map.workingNodes();
  const seen = nodes.map((name) => {
    const views = reports.map(({ outages }) => outages[name] ?? { failures: 0, downMs: 0 });
    const failures = Math.max(...views.map(({ failures }) => failures));
    return { failures, downMs: Math.max(failures * LEAST_MS.outage, ...views.map(({ downMs }) => downMs)) };
  });
  const watchedMs = Math.max(LEAST_MS.watch, ...reports.map(({ watchedMs }) => watchedMs));
  return {
    failures: seen.reduce((sum, { failures }) => sum + failures, 0),
    share: seen.reduce((sum, { downMs }) => sum + downMs, 0) / watchedMs / nodes.length,
  };
}

function perYear(share: number): string {
  const minutes = share * 525_960;
  return minutes < 1 ? 'under a minute' : minutes < 120 ? counted(minutes, 'minute') : counted(minutes / 60, 'hour');
}

export function* moreCopies(whatIf: WhatIf, design: Design): Task<Advice[]> {
  const { workload } = whatIf;
  const { env, node } = workload;
  const { failures, share } = failureRate(workload);
  const working = node.map.workingNodes();
  const advice: Advice[] = [];
  for (const group of env.catalog.derive(groupsOf)) {
    const [table] = group;
    const { fragments, distribution } = table.placement;
    if (!workload.tables.includes(table) || hasParity(table) || distribution.kind === 'replicated') continue;
    const stores = new Set(fragments.map(({ store }) => store)).size;
    const lostWith = (copies: number) => 1 - (1 - share ** copies) ** stores;
    const now = copiesOf(table);
    let copies = now;
    while (copies < working.length && lostWith(copies) > TARGET) copies++;
    if (copies === now) continue;
    const { nodes } = spreadOf(node, table.options);
    const more = nodes.length < copies && { nodes: [...new Set([...nodes, ...working])].slice(0, copies).join() };
    let work = 0;
    for (const job of new Set(group.flatMap(({ oid }) => workload.jobsOn(oid))))
      work += job.calls * (yield* whatIf.cost(job, design));
    advice.push({
      kind: 'copies',
      tables: group as readonly [Table],
      reason: `There ${failures === 1 ? 'has' : 'have'} been ${counted(failures, 'node failure')}. At that rate, with ${counted(now, 'copy', 'copies')}, part of ${table.name} is out of reach for ${perYear(lostWith(now))} a year, and with ${copies} for ${perYear(lostWith(copies))}.`,
      steps: [alterOptions(env, table, { copies, ...more })],
      gain: work * (lostWith(now) - lostWith(copies)),
      before: work * lostWith(now),
      price: (group.reduce((sum, member) => sum + rewritePrice(whatIf, member), 0) * copies) / now,
    });
  }
  return advice;
}
