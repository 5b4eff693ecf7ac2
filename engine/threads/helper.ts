// A helper thread's side of a shared aggregate. It has no store and no catalog: its scans are fed by the node's thread.
import type { MessagePort } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { Catalog } from '../../catalog/schema/catalog.ts';
import { Settings } from '../../catalog/settings.ts';
import type { SegmentStream } from '../../storage/columns/scan.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { asSqlError } from '../cluster/channel.ts';
import type { Host } from '../cluster/host.ts';
import type { Node } from '../cluster/node.ts';
import { compilePlan } from '../executor/compile.ts';
import { Control } from '../executor/control.ts';
import { Frame, type Runner } from '../executor/frame.ts';
import { sievesOf } from '../executor/sieves.ts';
import { feedScans } from '../executor/vector-scan.ts';
import { Mailbox } from './mailbox.ts';
import type { Delivery, FromHelper, HelperTask } from './messages.ts';

/** It asks for about this much work at a time: enough to outlast the node's thread's turn, and little to be left with. */
const REQUEST_MS = 4;
/** The node's thread sends them in one step. */
const MAX_SEGMENTS = 16;
const dismissed = () => new SqlError(SqlState.queryCanceled, 'the scan is no longer wanted');

const plans = new LRUCache<number, Runner>({ max: 200 });

function* askFor(host: Host, mailbox: Mailbox<Delivery, FromHelper>, scan: number): SegmentStream {
  mailbox.send({ kind: 'want', scan, count: 1, fromStart: true });
  for (let count = 1; ; ) {
    const delivery = yield* mailbox.receive();
    if (!delivery) throw dismissed();
    if (!delivery.done) mailbox.send({ kind: 'want', scan, count, fromStart: false });
    const start = host.clock.monotonicMs();
    yield* delivery.segments;
    if (delivery.done) return;
    count = Math.min(
      MAX_SEGMENTS,
      Math.ceil((delivery.segments.length * REQUEST_MS) / (host.clock.monotonicMs() - start + 0.01)),
    );
  }
}

function* work(host: Host, task: HelperTask, mailbox: Mailbox<Delivery, FromHelper>, control: Control): Task<void> {
  const run = plans.get(task.planId) ?? compilePlan(Catalog.empty, task.plan);
  plans.set(task.planId, run);
  const env = { ...task.env, catalog: Catalog.empty, settings: new Settings(task.settings) };
  // The operators of such a plan ask the node only for temporary files, and never read at a snapshot.
  const frame = new Frame(
    { host } as Node,
    env,
    { snapshot: 0, transaction: '', statement: 0 },
    control,
    task.params,
    task.outer,
  );
  for (const [id, sieves] of task.sieves) sievesOf(frame).set(id, sieves);
  for (const item of run(feedScans(frame, (scan) => askFor(host, mailbox, scan)))) {
    if (item instanceof Promise) yield item;
    else mailbox.send({ kind: 'rows', rows: item });
  }
  mailbox.send({ kind: 'done' });
}

export async function help(host: Host, task: HelperTask, port: MessagePort): Promise<void> {
  const mailbox = new Mailbox<Delivery, FromHelper>(port);
  const control = new Control(host.clock);
  port.on('close', () => control.stop(dismissed()));
  try {
    await runTask(work(host, task, mailbox, control), control);
  } catch (error) {
    const { code, message, fields } = asSqlError(host, error);
    mailbox.send({ kind: 'error', code, message, fields });
  }
}
