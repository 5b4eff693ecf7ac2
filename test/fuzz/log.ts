// Recovery from a log whose files are damaged. It gives the first records unchanged and can be appended to, or it
// refuses with XX001. It never gives a false record. A record does not hold its own position, so whole records that
// are moved or removed exactly at their borders go unnoticed: those inputs are counted as `rearranged`.
import assert from 'node:assert/strict';
import { Log } from '../../storage/store/log.ts';
import { attempt } from './harness.ts';
import { mutateBytes } from './mutate.ts';

const clock = { soon: queueMicrotask };
const recordAt = (position) => ({ kind: 'commit', id: `n1:${position}`, rows: [[position, 'x'.repeat(position % 9)]] });

/** Writes past the records' end are left out, since they only pad the file. */
function diskOver(files) {
  return {
    list: () => [...files.keys()].map((name) => name.slice('log/'.length)),
    read: (name) => files.get(name),
    remove: (name) => files.delete(name),
    openFile(name) {
      const cut = (length) => Buffer.concat([files.get(name) ?? Buffer.alloc(0)], length);
      return {
        write: (bytes, offset) => bytes.length < 4096 && files.set(name, Buffer.concat([cut(offset), bytes])),
        truncate: (length) => files.set(name, cut(length)),
        sync: async () => {},
        close() {},
      };
    },
  };
}

function open(files, from) {
  const replayed = [];
  const log = new Log(diskOver(files), clock, 'log', from, (entry) => replayed.push(entry));
  return { log, replayed };
}

/** Two files of six records each, synced in pairs. */
async function writeLog() {
  const files = new Map();
  for (const start of [0, 6]) {
    const own = new Map();
    const { log } = open(own, start);
    while (log.end < start + 6) if (log.append(recordAt(log.end)) % 2 === 1) await log.sync();
    for (const [name, bytes] of own) files.set(name, Buffer.concat([bytes, Buffer.alloc(32)]));
  }
  return files;
}

export async function logRecovery() {
  const intact = await writeLog();
  assert.equal(open(new Map(intact), 0).replayed.length, 12);
  return async (random, note) => {
    const [files, name, from] = [new Map(intact), random.pick([...intact.keys()]), random.below(9)];
    if (random.chance(0.02)) files.delete(name);
    else files.set(name, mutateBytes(random, files.get(name), [...intact.values()]));
    note({ name, from, bytes: files.get(name)?.toString('hex') });
    const { value, code } = attempt(() => open(files, from));
    if (code) {
      assert.equal(code, 'XX001');
      return 'refused';
    }
    const { log, replayed } = value;
    const positions = replayed.map(({ rows }) => rows[0][0]);
    assert.deepEqual(replayed, positions.map(recordAt));
    if (positions.some((position, i) => position !== from + i)) return 'rearranged';
    log.append('after');
    await log.close();
    assert.deepEqual(open(files, from).replayed, [...replayed, 'after']);
    return 'accepted';
  };
}
