// For load balancers and Prometheus. These need no login, so they give only counts, and never ask another node for any.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Node } from '../../engine/cluster/node.ts';
import { parityOf } from '../../engine/cluster/replication/store-record.ts';
import { describeMachine } from '../../engine/resources/running.ts';
import { Sessions } from '../../engine/session/sessions.ts';
import { json, type Routes } from './http.ts';

const PATIENCE_MS = 2000;

/** Whether the node can get a snapshot, which needs its cluster. That also brings its catalog up to date. */
export function isServing(node: Node): Promise<boolean> {
  const snapshot = async () => {
    (await node.snapshots.take()).release();
    return true;
  };
  return Promise.race([snapshot().catch(() => false), sleep(PATIENCE_MS, false, { ref: false })]);
}

async function metrics(node: Node): Promise<string> {
  const [machine] = [await node.call(node.name, describeMachine, null)].flat();
  const { map, peers } = node;
  const isUp = (name: string) => peers.isUp(name);
  const short = [...map.stores.values()].filter((record) =>
    [record, parityOf(record)].some(({ inSync, wanted }) => inSync.filter(isUp).length < wanted.length),
  );
  const clients = [...node.service(Sessions).values()].filter(({ client }) => client);
  const { user, system } = process.cpuUsage();
  const all: [name: string, help: string, value: unknown][] = [
    ['skerry_nodes', 'Nodes in the cluster.', map.nodeNames().length],
    ['skerry_nodes_up', 'Nodes that this one takes to be up.', map.nodeNames().filter(isUp).length],
    ['skerry_stores', 'Stores in the cluster.', map.stores.size],
    ['skerry_stores_short_of_copies', 'Stores with fewer live copies or parity nodes than are wanted.', short.length],
    ['skerry_connections', 'Clients of this node.', clients.length],
    ['skerry_busy_connections', 'Clients with a request under way.', clients.filter((s) => s.client?.isBusy).length],
    ['skerry_active_statements', 'Statements that admission control has let in.', machine?.active_statements],
    ['skerry_queued_statements', 'Statements that wait to be let in.', machine?.queued_statements],
    ['skerry_promised_bytes', 'Memory promised to running statements.', machine?.promised_bytes],
    ['skerry_statements_total', 'Queries and writes begun here.', machine?.calls],
    ['skerry_statement_errors_total', 'Those that failed while running.', machine?.errors],
    ['skerry_statement_seconds_total', 'The time that they took.', Math.round(machine?.total_ms ?? 0) / 1000],
    ['skerry_sent_rows_total', 'Rows sent to other nodes.', machine?.rows_sent],
    ['skerry_sent_bytes_total', 'Bytes of rows sent to other nodes.', machine?.bytes_sent],
    ['skerry_received_rows_total', 'Rows received from other nodes.', machine?.rows_received],
    ['skerry_received_bytes_total', 'Bytes of rows received from other nodes.', machine?.bytes_received],
    ['process_cpu_seconds_total', 'User and system CPU time.', (user + system) / 1e6],
    ['process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()],
    ['process_start_time_seconds', 'When the process began, in Unix time.', performance.timeOrigin / 1000],
  ];
  return all
    .map(([name, help, value]) => {
      const type = name.endsWith('_total') ? 'counter' : 'gauge';
      return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${name} ${value}\n`;
    })
    .join('');
}

export const monitoringRoutes = (node: Node): Routes => ({
  'GET /health': async () => ((await isServing(node)) ? json({ status: 'ok' }) : json({ status: 'unavailable' }, 503)),
  'GET /metrics': async () => ({ type: 'text/plain; version=0.0.4', body: await metrics(node) }),
});
