// `skerry experiment NAME`: runs it on a lab of its own, and writes NAME.md and NAME.svg.

import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { UsageError } from '../cli/data-folder.ts';
import { makeFolder } from '../host/make-folder.ts';
import { withScratchLab } from '../lab/scratch.ts';
import { drawChart } from './chart.ts';
import { type Experiment, type Findings, shown } from './experiment.ts';
import { joins } from './joins.ts';
import { locking } from './locking.ts';
import { parity } from './parity.ts';
import { speedup } from './speedup.ts';

/** The last kills a node, so the others cannot follow it on one lab. */
const EXPERIMENTS: Readonly<Record<string, Experiment>> = { speedup, joins, locking, parity };
const SIZES = { least: 0.001, most: 100 };

function markdownTable({ headings, rows }: Findings): string {
  const cells = [headings, ...rows.map((row) => row.map((cell) => (typeof cell === 'number' ? shown(cell) : cell)))];
  const columns = headings.map((_, i) => ({
    width: Math.max(3, ...cells.map((line) => line[i]?.length ?? 0)),
    isNumeric: rows.some((row) => typeof row[i] === 'number'),
  }));
  const [head = [], ...body] = cells.map((line) =>
    columns.map(({ width, isNumeric }, i) => (line[i] ?? '')[isNumeric ? 'padStart' : 'padEnd'](width)),
  );
  const rule = columns.map(({ width, isNumeric }) => (isNumeric ? ':' : '').padStart(width, '-'));
  return [head, rule, ...body].map((line) => `| ${line.join(' | ')} |`).join('\n');
}

export async function runExperiments(wanted: string, { size, out }: { size: number; out: string }): Promise<void> {
  const chosen = Object.entries(EXPERIMENTS).filter(([name]) => wanted === name || wanted === 'all');
  if (chosen.length === 0)
    throw new UsageError(`there is no experiment "${wanted}": choose ${Object.keys(EXPERIMENTS).join(', ')} or all`);
  if (!(size >= SIZES.least && size <= SIZES.most))
    throw new UsageError(`--size must be a number from ${SIZES.least} to ${SIZES.most}`);
  makeFolder(out);
  fs.accessSync(out, fs.constants.W_OK);
  const nodes = Math.max(...chosen.map(([, experiment]) => experiment.nodes));
  const [load = 0] = os.loadavg();
  const machine = `One machine with ${os.availableParallelism()} ${os.arch()} cores, at a load of ${load.toFixed(1)} beforehand.`;
  console.log(`Starting a lab of ${nodes}. ${machine}`);
  await withScratchLab(['--nodes', `${nodes}`, '--http-port', '0'], async (lab) => {
    for (const [name, { title, run }] of chosen) {
      console.log(`\n${title}\n`);
      const client = await lab.connect();
      await client.query('DROP SCHEMA public CASCADE; CREATE SCHEMA public');
      const findings = await run({ ...lab, client, size });
      await client.end();
      const caption = `skerry experiment ${name} --size ${size}. ${machine}`;
      const report = `${findings.setup}\n\n${markdownTable(findings)}\n`;
      const file = (extension: string) => path.join(out, `${name}.${extension}`);
      fs.writeFileSync(file('md'), `# ${title}\n\n${report}\n${caption}\n\n![${title}](${name}.svg)\n`);
      fs.writeFileSync(file('svg'), drawChart(title, caption, findings.panels));
      console.log(`${report}\nWrote ${file('md')} and ${file('svg')}.`);
    }
  });
}
