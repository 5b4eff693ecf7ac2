// The panels that show what the workload has cost, and what would make it cheaper.
import { button, type Child, fill, group, html, note, size, table } from './dom.ts';
import { isDenial, select } from './server.ts';

const ADVICE = 'SELECT kind, reason, statement, gain_ms, gain_percent FROM skerry.advice ORDER BY step';

const COSTLIEST = `SELECT left(query, 200) AS query, calls, total_ms, rows_read, bytes_shipped
FROM skerry.statement_statistics ORDER BY total_ms DESC LIMIT 5`;

const duration = (ms: number): string =>
  ms < 1000 ? `${ms.toFixed(ms < 10 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(1)} s`;

const fillIfAllowed = (id: string, content: () => Promise<Child[]>): Promise<void> =>
  fill(id, () =>
    content().catch((error) =>
      isDenial(error) ? [note('faint', 'This needs the role pg_read_all_stats.')] : Promise.reject(error),
    ),
  );

async function apply(statement: string): Promise<void> {
  if (!confirm(`Run this now? It may rewrite the table, and make its writers wait.\n\n${statement}`)) return;
  await fill('advice-message', async () => [note('faint', `Running ${statement}`)]);
  await fill('advice-message', () => select(statement).then(() => []));
  await showAdvice();
}

async function advice(): Promise<Child[]> {
  const all = await select<'kind' | 'reason' | 'statement' | 'gain_ms' | 'gain_percent'>(ADVICE);
  if (all.length === 0) return [note('faint', 'The recorded workload calls for no change.')];
  const rows = all.map(({ kind, reason, statement, gain_ms, gain_percent }) => [
    group([html('code', {}, statement), note('faint', reason)]),
    kind,
    `${duration(Number(gain_ms))}${gain_percent && `, ${gain_percent}%`}`,
    button('Apply', () => apply(statement)),
  ]);
  return [table(['Statement and reason', 'Kind', 'Would save', ''], rows)];
}

async function costliest(): Promise<Child[]> {
  const all = await select<'query' | 'calls' | 'total_ms' | 'rows_read' | 'bytes_shipped'>(COSTLIEST);
  if (all.length === 0) return [note('faint', 'None has been recorded yet.')];
  const rows = all.map(({ query, calls, total_ms, rows_read, bytes_shipped }) => [
    html('code', {}, query),
    Number(calls).toLocaleString('en'),
    duration(Number(total_ms)),
    Number(rows_read).toLocaleString('en'),
    size(Number(bytes_shipped)),
  ]);
  return [table(['Shape', 'Calls', 'Time', 'Rows read', 'Shipped'], rows)];
}

export const showAdvice = (): Promise<void> => fillIfAllowed('advice', advice);
export const showCostliest = (): Promise<void> => fillIfAllowed('costliest', costliest);
