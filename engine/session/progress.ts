// How far a long statement has got: told to its client and the log now and then, and shown in `skerry.progress`.
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { askAll } from '../cluster/ask-all.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Session } from './session.ts';
import { Sessions } from './sessions.ts';
import type { Statement } from './statement.ts';

defineSetting({
  name: 'skerry.progress_interval',
  initial: '10000',
  kind: 'integer',
  unit: 'ms',
  range: [0, 2 ** 31 - 1],
  planNeutral: true,
  description: 'How often a long load, index build, move or backup says how far it has got. 0 never does.',
});

const latest = new WeakMap<Session, Progress>();

/** One phase of a statement. */
export class Progress {
  done = 0;
  readonly started: number;
  #toldAt: number;

  constructor(
    private readonly statement: Statement,
    readonly action: string,
    readonly expected?: number,
    readonly unit: 'rows' | 'bytes' = 'rows',
  ) {
    const { session, node } = statement;
    const earlier = latest.get(session);
    this.started = session.statementTime;
    this.#toldAt = earlier?.started === this.started ? earlier.#toldAt : node.host.clock.monotonicMs();
  }

  advance(count: number): void {
    const { session, node, settings } = this.statement;
    const [now, interval] = [node.host.clock.monotonicMs(), settings.number('skerry.progress_interval')];
    this.done += count;
    latest.set(session, this);
    if (interval === 0 || now - this.#toldAt < interval) return;
    this.#toldAt = now;
    const message = `${this.action}: ${this.#amount()}`;
    node.host.log.info({ pid: session.id }, message);
    session.notice({ severity: 'NOTICE', code: '00000', message });
  }

  #amount(): string {
    const { done, expected = 0, unit } = this;
    const shown = (count: number) => Math.round(count).toLocaleString('en');
    if (unit === 'bytes') return `${shown(done / 2 ** 20)} MB`;
    if (done > expected) return `${shown(done)} rows`;
    return `${shown(done)} of about ${shown(expected)} rows (${Math.floor((100 * done) / expected)}%)`;
  }
}

const listProgress = defineProcedure('session.progress', (node, _: null) =>
  [...node.service(Sessions).values()].flatMap((session) => {
    const progress = latest.get(session);
    if (progress?.started !== session.statementTime || session.client?.isBusy === false) return [];
    const { action, done, expected, unit, started } = progress;
    return { pid: session.id, node: node.name, action, done, expected, unit, started };
  }),
);

defineSystemTable({
  schema: 'skerry',
  name: 'progress',
  columns: { pid: int4, node: text, action: text, done: int8, expected: int8, unit: text, started: timestamptz },
  rows: async (env) => (await askAll((env as Statement).node, listProgress, null)).flat(),
});
