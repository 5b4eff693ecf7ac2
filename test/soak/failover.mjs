// Each fault at each node of a real lab, on both coordinators and default settings, against the wall clock.
import assert from 'node:assert/strict';
import { Drill, LAB_FAULTS } from '../support/drill.mjs';
import { startEtcd } from '../support/etcd.mjs';
import { startLab } from '../support/servers.mjs';

const { COORDINATORS = 'embedded,etcd', FAULTS = [...Object.keys(LAB_FAULTS), 'member'].join() } = process.env;
const pauses = {};

/** The longest that a commit takes while etcd gets over the loss of a member. No store may change hands. */
async function killMember(drill, etcd, member) {
  const primaries = () => drill.run('SELECT name, primary_node FROM skerry.stores ORDER BY 1');
  const before = await primaries();
  await member.kill();
  let longest = 0;
  for (const end = Date.now() + 5000; Date.now() < end; ) longest = Math.max(longest, await drill.timeToCommit());
  assert.deepEqual(await primaries(), before);
  member.start();
  await etcd.healthy();
  return longest;
}

for (const coordinator of COORDINATORS.split(',')) {
  const etcd = coordinator === 'etcd' ? await startEtcd({ size: 3 }) : undefined;
  const lab = await startLab({ args: etcd ? ['--etcd', etcd.urls] : [], sourceMaps: false });
  const drill = new Drill(lab);
  const note = (fault, ms) => {
    const row = `${coordinator}: ${fault}`;
    pauses[row] = [...(pauses[row] ?? []), Math.round(ms)];
    console.log(`${row}: ${Math.round(ms)} ms`);
  };
  try {
    await drill.start();
    for (const fault of FAULTS.split(',')) {
      if (fault !== 'member') for (const { name } of lab.nodes) note(fault, await drill.strike(fault, name));
      else if (etcd) {
        note('its leader killed', await killMember(drill, etcd, etcd.leader()));
        for (const member of etcd.members) note('each member killed', await killMember(drill, etcd, member));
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
