// The node's side of a shared aggregate: it works on the scan itself, and hands segments to the helpers between its own.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { SegmentStream, Stretches } from '../../storage/columns/scan.ts';
import type { Stream } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { compilePlan } from '../executor/compile.ts';
import type { Frame, Runner } from '../executor/frame.ts';
import { interleave } from '../executor/interleave.ts';
import { compileSegmentSource } from '../executor/segment-source.ts';
import { feedScans } from '../executor/vector-scan.ts';
import { treeName } from '../tables/layout.ts';
import { Mailbox } from './mailbox.ts';
import type { Delivery, FromHelper } from './messages.ts';
import { MIN_SHARED_ROWS, type Split } from './split.ts';
import { taskMaker } from './task.ts';

/** One scan that several readers take segments from. */
class SharedScan {
  done = false;
  #waiting: Promise<unknown> | undefined;

  constructor(readonly stream: SegmentStream) {}

  *read(): SegmentStream {
    while (!this.done) {
      const item = this.#waiting ?? this.stream.next().value;
      if (item instanceof Promise) {
        this.#waiting ??= item.then(() => {
          this.#waiting = undefined;
        });
        yield this.#waiting;
      } else if (item) yield item;
      else this.done = true;
    }
  }
}

class Helper {
  /** Whether it has had any of the driving scan. If not, its result is empty and need not be waited for. */
  involved = false;
  #reading: SegmentStream | undefined;

  constructor(
    readonly mailbox: Mailbox<FromHelper, Delivery>,
    private readonly driver: number,
    private readonly open: (scan: number) => SegmentStream,
  ) {}

  *serve(): Stream {
    try {
      for (
        let message = yield* this.mailbox.receive();
        message?.kind !== 'done';
        message = yield* this.mailbox.receive()
      ) {
        if (!message && !this.involved) return;
        if (!message) throw new SqlError(SqlState.systemError, 'a helper thread ended before its work was done');
        if (message.kind === 'error') throw new SqlError(message.code, message.message, message.fields);
        if (message.kind === 'rows') yield message.rows;
        else yield* this.#deliver(message);
      }
    } finally {
      this.#reading?.return();
    }
  }

  *#deliver({ scan, count, fromStart }: Extract<FromHelper, { kind: 'want' }>): Stream {
    if (fromStart) {
      this.#reading?.return();
      this.#reading = this.open(scan);
    }
    const segments: Stretches[] = [];
    let done = false;
    while (!done && segments.length < count) {
      const item = this.#reading?.next().value;
      if (item instanceof Promise) yield item;
      else if (!item) done = true;
      else {
        segments.push(item);
        this.involved ||= scan === this.driver;
      }
    }
    this.mailbox.send({ segments, done });
  }
}

/** Gives the partial aggregates of this thread and of any helpers that are free. */
export function compileShared(catalog: Catalog, { plan, scans, driver }: Split): Runner {
  const sources = scans.map((scan) => compileSegmentSource(catalog, scan));
  const own = compilePlan(catalog, plan);
  const taskFor = taskMaker(plan);

  /** The estimate was for all sites, and a scan with no gather of its own reads only this site's fragment. */
  function isLong({ node, fragment, site }: Frame): boolean {
    const scan = scans[driver] as Split['scans'][number];
    if (scan.kind === 'gather' && !scan.colocated) return true;
    const { storage } = (scan.kind === 'gather' ? scan.input : scan) as PlanOf<'fragmentScan'>;
    const { id, store } = must(scan.kind === 'gather' ? scan.fragments[site?.position ?? 0] : fragment);
    return node.estimatedRows(store, treeName(storage, id)) >= MIN_SHARED_ROWS;
  }

  function* workThenDismiss(frame: Frame, helpers: readonly Helper[]): Stream {
    yield* own(frame);
    for (const { involved, mailbox } of helpers) if (!involved) mailbox.close();
  }

  return function* (frame) {
    const start = (scan: number) => (sources[scan] as (typeof sources)[number])(frame);
    const shared = new SharedScan(start(driver));
    const open = (scan: number) => (scan === driver ? shared.read() : start(scan));
    const most = isLong(frame) ? frame.env.settings.number('max_parallel_workers_per_gather') : 0;
    const ports = (most > 0 && frame.node.host.threads?.start(taskFor(frame), most)) || [];
    const helpers = ports.map((port) => new Helper(new Mailbox(port), driver, open));
    try {
      yield* interleave([workThenDismiss(feedScans(frame, open), helpers), ...helpers.map((helper) => helper.serve())]);
    } finally {
      for (const { mailbox } of helpers) mailbox.close();
      shared.stream.return();
    }
  };
}
