// Thirty minutes (`MINUTES`) of mixed load on a lab, with a fault each minute. Memory, open files, logs and temporary
// files must be no larger in the last third than in the middle one. Only n3 is killed, so the others keep any leak.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Bank } from '../support/bank.mjs';
import { MIXED_TABLES, runMixedLoad } from '../support/mixed-load.mjs';
import { run } from '../support/programs.mjs';
import { connect, eventually, SKERRY, scratchFolder, startLab } from '../support/servers.mjs';

const MINUTES = Number(process.env.MINUTES ?? 30);
const MB = 2 ** 20;
const FAULTS = [
  ['kill', 'start', 'n3'],
  ['pause', 'resume', 'n2'],
  ['isolate', 'heal', 'n1'],
  ['isolate', 'heal', 'n2'],
  ['pause', 'resume', 'n1'],
];
/** How far each may rise. A log file is 16 MB, and is removed whole. */
const SLACK = { heapMB: 4, residentMB: 60, files: 8, threads: 2, logMB: 50, baseMB: 16, temporaryMB: 1 };

const probes = scratchFolder();
const bugs = [];
const lab = await startLab({
  sourceMaps: false,
  env: {
    HEAP_PROBE_FOLDER: probes,
    NODE_OPTIONS: `--expose-gc --import=${new URL('../support/heap-probe.mjs', import.meta.url)}`,
  },
  onLog(line) {
    console.log(line);
    if (/internal error/.test(line)) bugs.push(line);
  },
});
const order = (...args) => run(process.execPath, [SKERRY, 'lab', ...args, '--data', lab.data]);
const connectors = lab.nodes.map(({ port }) => connect.bind(null, port));
const connectAny = () => connectors[Math.floor(Math.random() * 3)]();

/** A file may go while it is being looked at. */
const sizeOf = (file) => fs.statSync(file, { throwIfNoEntry: false })?.size ?? 0;
const megabytes = (files) => files.reduce((sum, file) => sum + sizeOf(file), 0) / MB;

async function liveHeapMB({ pid }) {
  const probe = path.join(probes, `heap-${pid}`);
  fs.rmSync(probe, { force: true });
  process.kill(pid, 'SIGUSR2');
  return (await eventually(() => Number(fs.readFileSync(probe, 'utf8')))) / MB;
}

/** Work that is under way holds up to 30 MB for a moment, so the heap is the least of a few readings. */
async function measure({ pid, dir }, heaps) {
  const heapMB = Math.min(...heaps, await liveHeapMB({ pid }));
  const status = (name) =>
    Number(new RegExp(`${name}:\\s*(\\d+)`).exec(fs.readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  const open = fs.readdirSync(`/proc/${pid}/fd`).map((number) => `/proc/${pid}/fd/${number}`);
  const stored = dir ? fs.readdirSync(dir, { recursive: true }).map((name) => path.join(dir, name)) : [];
  return {
    heapMB,
    residentMB: status('VmRSS') / 1024,
    files: open.length,
    threads: status('Threads'),
    logMB: megabytes(stored.filter((file) => file.endsWith('.log'))),
    baseMB: megabytes(stored.filter((file) => file.includes('.sqlite'))),
    temporaryMB: megabytes(open.filter((file) => fs.statSync(file, { throwIfNoEntry: false })?.nlink === 0)),
  };
}

const admin = await connectAny();
await admin.query(MIXED_TABLES);
await admin.end();
const bank = new Bank({ connect: connectAny, sleep, pauseMs: 500 });
await bank.create('fragments = 3');
bank.start({ writers: 2 });
let over = false;
const loading = runMixedLoad(connectors, () => over);

const watched = [{ name: 'lab', pid: lab.pid }, ...lab.nodes.slice(0, 2)].map((process) => ({
  ...process,
  samples: [],
}));
for (let minute = 0; minute < MINUTES; minute++) {
  const [next, [harm, mend, node]] = [sleep(60_000), FAULTS[minute % FAULTS.length]];
  const probesDue = [sleep(37_000), sleep(49_000)];
  await order(harm, node);
  await sleep(8000);
  await order(mend, node);
  const heaps = [];
  for (const due of probesDue) heaps.push(await due.then(() => Promise.all(watched.map(liveHeapMB))));
  await next;
  for (const [i, each] of watched.entries()) {
    const earlier = heaps.map((readings) => readings[i]);
    const sample = await eventually(() => measure(each, earlier));
    each.samples.push(sample);
    console.log(
      minute + 1,
      each.name,
      ...Object.entries(sample).map(([name, value]) => `${name}=${+value.toFixed(1)}`),
    );
  }
}
over = true;
const [outcomes] = await Promise.all([loading, bank.stop()]);
console.log(outcomes, `${bank.acknowledged.size} transfers, ${bank.audits} audits`);
await bank.verify();
await lab.remove();
fs.rmSync(probes, { recursive: true });

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
const third = Math.floor(MINUTES / 3);
const rises = watched.flatMap(({ name, samples }) =>
  Object.entries(SLACK).flatMap(([what, slack]) => {
    const [middle, last] = [samples.slice(third, -third), samples.slice(-third)].map((part) =>
      median(part.map((sample) => sample[what])),
    );
    console.log(`${name} ${what}: ${middle.toFixed(1)}, then ${last.toFixed(1)}`);
    return last > middle + slack ? `${name} ${what}` : [];
  }),
);
const neverWorked = Object.keys(outcomes).filter((name) => !outcomes[name][name === 'timeOut' ? '57014' : 'ok']);
assert.deepEqual({ rises, bugs, neverWorked }, { rises: [], bugs: [], neverWorked: [] });
