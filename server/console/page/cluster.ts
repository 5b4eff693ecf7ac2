// The panels that show the cluster: its nodes, where its data is, and what it is running.
import { button, type Child, counted, fill, group, html, note, size, table } from './dom.ts';
import { select, selectIfAllowed } from './server.ts';

type Member = Record<'name' | 'state', string>;
type Load = Record<'node' | 'stores' | 'load' | 'active' | 'queued' | 'sent' | 'received' | 'calls', string>;
type Copy = Record<'name' | 'distribution' | 'fragment' | 'node' | 'role' | 'row_count' | 'bytes', string>;

const NODES = 'SELECT name, state FROM skerry.nodes ORDER BY length(name), name';

const LOADS = `SELECT node, stores, load, calls, active_statements AS active, queued_statements AS queued,
  bytes_sent AS sent, bytes_received AS received FROM skerry.machine_description`;

const LAYOUT = `SELECT concat(name, primary_node, in_sync) FROM skerry.stores
UNION ALL SELECT concat(schema_name, table_name, stores) FROM skerry.storage_areas ORDER BY 1`;

const COPIES = `SELECT format('%I.%I', schema_name, table_name) AS name, distribution, fragment, node, role, row_count, bytes
FROM skerry.fragments JOIN skerry.storage_areas USING (schema_name, table_name) ORDER BY name, fragment`;

const RUNNING = `SELECT pid, usename, query, round(extract(epoch FROM clock_timestamp() - query_start)::numeric, 1) AS seconds
FROM pg_stat_activity WHERE state = 'active' AND pid <> pg_backend_pid() ORDER BY query_start`;

const PLACES = 'SELECT query_id, node, state FROM skerry.queries';

let members: Member[] = [];
let drawnLayout = '';

/** By node: how many statements it had begun when it was last asked. */
const lastCalls = new Map<string, { calls: number; at: number }>();

function callsPerSecond(node: string, calls: number): string {
  const [last, at] = [lastCalls.get(node), performance.now()];
  lastCalls.set(node, { calls, at });
  return last ? Math.round((1000 * Math.max(0, calls - last.calls)) / (at - last.at)).toLocaleString('en') : '–';
}

async function nodes(): Promise<Child[]> {
  members = await select(NODES);
  const loads = await selectIfAllowed<keyof Load>(LOADS);
  const max = Math.max(4, ...loads.map(({ load }) => Number(load)));
  const figures = ({ node, load, calls, active, queued, stores, sent, received }: Load) => [
    group([html('meter', { max, value: Number(load) }), load]),
    callsPerSecond(node, Number(calls)),
    active,
    queued,
    stores,
    size(Number(sent)),
    size(Number(received)),
  ];
  const rows = members.map(({ name, state }) => {
    const found = loads.find(({ node }) => node === name);
    return [name, html('span', { className: state }, `● ${state}`), ...(found ? figures(found) : Array(7).fill('–'))];
  });
  return [table(['Node', 'State', 'Load', 'Calls/s', 'Active', 'Queued', 'Stores', 'Sent', 'Received'], rows)];
}

const COPY_STYLES: Readonly<Record<string, string>> = { primary: 'leads', parity: 'parity' };

function chip({ fragment, role, row_count, bytes }: Copy, isUp: boolean): Child {
  const rows = row_count && `${counted(Number(row_count), 'row')}, `;
  const holds = bytes ? `${rows}${size(Number(bytes))}` : 'cannot be reached';
  const className = `copy ${isUp ? (COPY_STYLES[role] ?? '') : 'lost'}`;
  return html('span', { className, title: `Fragment ${fragment}, ${role}: ${holds}` }, fragment);
}

function rowsIn(copies: readonly Copy[]): string {
  const primaries = copies.filter(({ role }) => role === 'primary');
  // Each fragment of a replicated table is the whole of it.
  const whole = primaries.find(({ distribution, row_count }) => distribution === 'replicated' && row_count);
  const parts = whole ? [whole] : primaries;
  const total = parts.reduce((sum, { row_count }) => sum + Number(row_count), 0);
  return `${parts.every(({ row_count }) => row_count) ? '' : '≥ '}${total.toLocaleString('en')}`;
}

async function fragments(): Promise<Child[]> {
  const tables = new Map<string, Copy[]>();
  for (const copy of await select<keyof Copy>(COPIES)) {
    if (!tables.has(copy.name)) tables.set(copy.name, []);
    tables.get(copy.name)?.push(copy);
  }
  if (tables.size === 0) return [note('faint', 'This database has no tables yet.')];
  const rows = [...tables].map(([name, copies]) => {
    return [
      name,
      rowsIn(copies),
      ...members.map(({ name, state }) =>
        group(copies.filter(({ node }) => node === name).map((copy) => chip(copy, state === 'up'))),
      ),
    ];
  });
  return [
    table(['Table', 'Rows', ...members.map(({ name }) => name)], rows),
    note('faint', 'Filled: the primary copy. Outlined: a backup. Round: parity. Struck out: on a node that is down.'),
  ];
}

async function running(): Promise<Child[]> {
  const queries = await select<'pid' | 'usename' | 'query' | 'seconds'>(RUNNING);
  if (queries.length === 0) return [note('faint', 'Nothing is running.')];
  const places = await selectIfAllowed<'query_id' | 'node' | 'state'>(PLACES);
  const rows = queries.map(({ pid, usename, query, seconds }) => {
    const { node = '–', state = 'running' } = places.find(({ query_id }) => query_id === pid) ?? {};
    const cancel = () => select(`SELECT pg_cancel_backend(${Number(pid)})`).catch((error) => alert(error.message));
    return [pid, usename, node, state, `${seconds} s`, html('code', {}, query), button('Cancel', cancel)];
  });
  return [table(['Process', 'User', 'Node', 'State', 'Time', 'Query', ''], rows)];
}

export const showFragments = (): Promise<void> =>
  fill('fragments', () =>
    fragments().catch((error) => {
      drawnLayout = '';
      throw error;
    }),
  );

export async function showCluster(): Promise<void> {
  await fill('nodes', nodes);
  await fill('running', running);
  // The map counts every table's rows, so it is drawn again only when something has moved.
  const layout = JSON.stringify([members.map(({ state }) => state), await select(LAYOUT).catch(() => [])]);
  if (layout === drawnLayout) return;
  drawnLayout = layout;
  await showFragments();
}
