// `skerry demo`: a lab in a scratch folder, a join across its sites, and what each table can still say once one dies.
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { askLab } from '../lab/control.ts';
import { withScratchLab } from '../lab/scratch.ts';
import { ROWS, TABLES } from './suppliers.ts';

const JOIN = `SELECT name, city, part FROM supplier JOIN supply USING (supplier) ORDER BY supplier`;

function tableOf({ fields, rows }: pg.QueryArrayResult): string {
  const lines = [fields.map(({ name }) => name), ...rows.map((row) => row.map((cell) => cell ?? ''))];
  const widths = fields.map((_, i) => Math.max(...lines.map((line) => line[i].length)));
  const [head, ...body] = lines.map((line) =>
    ` ${line.map((cell, i) => cell.padEnd(widths[i])).join(' | ')}`.trimEnd(),
  );
  return [head, widths.map((width) => '-'.repeat(width + 2)).join('+'), ...body].join('\n');
}

async function tell(client: pg.Client, folder: string, pauseMs: number): Promise<void> {
  const say = async (words: string) => {
    await sleep(pauseMs);
    console.log(`\n-- ${words}\n`);
  };
  const show = async (text: string) => {
    console.log(`=> ${text};`);
    const result = await client.query({ text, rowMode: 'array' });
    if (result.fields.length > 0) console.log(`${tableOf(result)}\n`);
  };
  client.on('notice', ({ severity, message, detail }) =>
    console.log(`${severity}:  ${message}${detail ? `\nDETAIL:  ${detail}` : ''}`),
  );

  await say('Suppliers have two copies, every site has all the parts, and who supplies what is kept only once.');
  for (const table of TABLES) await show(table);
  await client.query(ROWS);
  await show(
    "SELECT table_name, fragment, node, role FROM skerry.fragments WHERE table_name <> 'part' ORDER BY 1, 2, 4 DESC",
  );

  await say('Each site reads its rows in key order, and a merge join pairs them as they arrive.');
  await show('SET enable_hashjoin = off');
  await show('SET enable_nestloop = off');
  await show(`EXPLAIN (COSTS OFF) ${JOIN}`);
  await show(JOIN);
  await client.query('RESET ALL');

  await say('Now site n3 crashes.');
  console.log(await askLab(folder, 'kill', ['n3']));
  await say('The table with copies carries on, from the backups.');
  await show('SELECT * FROM supplier ORDER BY supplier');

  await say('The table without them is an error, and never a shorter answer.');
  await show(JOIN).catch(({ code, message }) => console.log(`ERROR:  ${code}: ${message}`));

  await say('Unless you ask for one. Then Skerry says what it is worth.');
  await show('SET skerry.partial_results = on');
  await show(JOIN);
  await say('Counts can only be too low. Those that the lost fragment cannot reach are exact.');
  await show(`SELECT name, (SELECT count(*) FROM supply WHERE supplier = s.supplier) AS parts, skerry.row_is_exact()
  FROM supplier s ORDER BY supplier`);
  await show('SELECT cardinality, non_credible_columns, bounds FROM skerry.last_result');
  await say('Missing rows can also add rows: part 1236 does have a supplier.');
  await show('SELECT part, name FROM part WHERE part NOT IN (SELECT part FROM supply)');
  await say('A question that needs nothing from n3 is complete, and gets no warning.');
  await show('SELECT count(*) FROM supply WHERE supplier < 30');
  await say('To try your own, start a cluster with: skerry lab');
}

export function runDemo({ pause }: { pause: number }): Promise<void> {
  console.log('-- Starting three sites, each a process of its own.');
  return withScratchLab([], async ({ connect, folder }) => tell(await connect(), folder, pause * 1000));
}
