// Each fault at each node of a real lab, on both coordinators and default settings, against the wall clock.
import assert from 'node:assert/strict';
import { Drill, LAB_FAULTS } from '../support/drill.mjs';
import { startEtcd } from '../support/etcd.mjs';
import { startLab } from '../support/servers.mjs';

const pauses = {};
for (const etcd of [undefined, await startEtcd({ size: 3 })]) {
  const lab = await startLab({ args: etcd ? ['--etcd', etcd.urls] : [] });
  const drill = new Drill(lab);
  const note = (fault, ms) => {
    const row = `${etcd ? 'etcd' : 'embedded'}: ${fault}`;
    pauses[row] = [...(pauses[row] ?? []), Math.round(ms)];
    console.log(`${row}: ${Math.round(ms)} ms`);
  };
  try {
    await drill.start();
    for (const fault of Object.keys(LAB_FAULTS))
      for (const { name } of lab.nodes) note(fault, await drill.strike(fault, name));
    if (etcd) {
      await etcd.leader().kill();
      for (const end = Date.now() + 6000; Date.now() < end; ) {
        const ms = await drill.timeToCommit();
        pauses['etcd: its leader killed'] = [Math.round(Math.max(ms, ...(pauses['etcd: its leader killed'] ?? [])))];
      }
    }
    await drill.verify();
  } finally {
    await drill.bank.stop();
    await lab.remove();
    await etcd?.remove();
  }
}
console.table(pauses);
assert.ok(Math.max(...Object.values(pauses).flat()) < 5000, 'commits took more than 5 s to resume');
