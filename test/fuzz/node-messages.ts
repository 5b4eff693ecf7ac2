// What one node receives from another: bytes that were damaged on the way, a stranger's handshake, and whole frames
// that hold nonsense. Damage must close the link and deliver nothing false, and no call may be left waiting.
import assert from 'node:assert/strict';
import { pino } from 'pino';
import { Channel } from '../../engine/cluster/channel.ts';
import { ByteQueue } from '../../server/host/byte-queue.ts';
import { takeFrame, writeHeader } from '../../server/host/frames.ts';
import { ByteWriter } from '../../storage/byte-writer.ts';
import { encode } from '../../storage/codec.ts';
import { cutAnywhere, mutateBytes } from './mutate.ts';

const ROWS = [[1, 'one', 2n ** 70n, { units: 15, scale: 1 }, Buffer.from('bytes'), null, 0.5]];
const FRAMES = [
  ['call', 1, 'store.write', { store: 'n1', writes: [{ tree: 't1', keys: [1, 'a'], rows: ROWS }], lock: undefined }],
  ['call', 2, 'cursor.fetch', { rows: [...ROWS, [-0]] }],
  ['result', 0, { rows: ROWS, done: true }],
  ['error', 0, { code: '23505', message: 'duplicate', fields: { detail: 'a key' } }],
  ['notServing', 0, 'n1+n2', false],
  ['deposed', 0, 'n1+n2'],
].map((frame) => Buffer.from(encode(frame)));

function damagedStream(random, note) {
  const sent = [random.pick(FRAMES), random.pick(FRAMES), random.pick(FRAMES)];
  const stream = note(
    mutateBytes(random, Buffer.concat(sent.map((frame) => writeHeader(new ByteWriter(), frame).bytes(frame).take()))),
  );
  const received = new ByteQueue();
  for (const chunk of cutAnywhere(random, stream)) {
    received.push(chunk);
    for (let frame = takeFrame(received, 2 ** 20); frame; frame = takeFrame(received, 2 ** 20)) {
      if (frame === 'damaged') return 'stream';
      assert.ok(
        sent.some((original) => original.equals(frame)),
        'a damaged frame got through',
      );
    }
  }
  return 'stream';
}

export async function nodeMessages(cluster) {
  const host = { ...cluster.node('n1').host, log: pino({ level: 'silent' }) };

  /** Two ends of a link, whose frames pass through `spoil`. */
  function connect(spoil) {
    const ends = [0, 1].map((side) => ({
      open: true,
      send: (frame) => queueMicrotask(() => ends[1 - side].open && ends[1 - side].onFrame(spoil(frame))),
      close() {
        for (const end of ends.filter(({ open }) => open)) Object.assign(end, { open: false }).onClose();
      },
    }));
    const opening = ['dialer', 'listener'].map((side, i) =>
      Channel.open(host, ends[i], side, { name: side, secret: 's', cluster: 'c' }, (_, args) => args),
    );
    return { ends, opened: Promise.allSettled(opening) };
  }

  async function spoiltHandshake(random, note) {
    let [left, changed] = [random.below(4), false];
    const { opened } = connect((frame) => {
      const sent = left-- === 0 ? note(mutateBytes(random, frame)) : frame;
      changed ||= !sent.equals(frame);
      return sent;
    });
    assert.equal(
      (await opened).some(({ status }) => status === 'rejected'),
      changed,
    );
    return 'handshake';
  }

  async function nonsense(random, note) {
    const { ends, opened } = connect((frame) => frame);
    const [{ value: channel }] = await opened;
    const waiting = channel.call('echo', 1).catch(() => {});
    for (let left = 3; left > 0; left--) ends[0].onFrame(note(mutateBytes(random, random.pick(FRAMES), FRAMES)));
    await waiting;
    channel.close();
    return 'frame';
  }

  return (random, note) => random.pick([damagedStream, damagedStream, spoiltHandshake, nonsense])(random, note);
}
