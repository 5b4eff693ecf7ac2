// Follows the advice on indexes and moves, one piece at a time, in each database that asks for it.
import { SqlError } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { onNodeStart, repeat } from '../cluster/upkeep.ts';
import { Ledger } from '../measurement/ledger.ts';
import { runAsSystem } from '../session/bootstrap.ts';
import { Sessions } from '../session/sessions.ts';
import type { Statement } from '../session/statement.ts';
import type { Advice } from './advice.ts';
import { advise } from './advise.ts';

const AUTO_TUNE = 'skerry.auto_tune';

defineSetting({
  name: AUTO_TUNE,
  initial: 'off',
  kind: 'bool',
  superuserOnly: true,
  planNeutral: true,
  description: "Whether the advice to add indexes and move fragments is followed by itself, in the session's database.",
});

const ROUND_MS = 3000;
/** After working out advice that led to nothing, it waits this many times as long as that took. */
const REST_FACTOR = 100;
/** A change is made once it would already have saved this share of its price. */
const REPAID = 0.1;
const LOCK_TIMEOUT_MS = 1000;
const RETRY_MS = 60_000;
/** So that a workload that comes and goes does not carry a table to and fro. */
const MOVE_AGAIN_MS = 3_600_000;

const sessionsAsking = defineProcedure('advisor.asking', (node, _: null) => [
  ...new Set(
    [...node.service(Sessions).values()].flatMap(({ settings, database }) =>
      settings.isOn(AUTO_TUNE) ? database : [],
    ),
  ),
]);

class Tuner {
  /** By database, and by what a change is about: when to look at it again. */
  readonly #notBefore = new Map<Oid | string, number>();

  constructor(private readonly node: Node) {}

  async round(): Promise<void> {
    const { node } = this;
    const stored = node.snapshots.catalog.all('database').filter(({ settings }) => settings?.[AUTO_TUNE] === 'on');
    const asking = (await askAll(node, sessionsAsking, null)).flat();
    const now = node.host.clock.monotonicMs();
    for (const [key, time] of this.#notBefore) if (time <= now) this.#notBefore.delete(key);
    for (const database of new Set([...stored.map(({ oid }) => oid), ...asking]))
      if (!this.#notBefore.has(database)) await this.#tune(database);
  }

  async #tune(database: Oid): Promise<void> {
    const { node } = this;
    const { clock, log } = node.host;
    const start = clock.monotonicMs();
    const all = await runAsSystem(node, (statement) => wait(advise(statement)), database);
    const subjectOf = ({ steps }: Advice) => steps.join().replace(/, '[^']*'\)/g, '');
    const advice = all.find(
      (one) => one.isAutomatic && one.gain >= REPAID * one.price && !this.#notBefore.has(subjectOf(one)),
    );
    if (!advice) return void this.#notBefore.set(database, start + REST_FACTOR * (clock.monotonicMs() - start));
    const error = await runAsSystem(node, (statement) => follow(statement, advice), database).catch((thrown) => {
      if (thrown instanceof SqlError) return thrown.message;
      throw thrown;
    });
    const pause = error ? RETRY_MS : advice.kind === 'add index' ? 0 : MOVE_AGAIN_MS;
    this.#notBefore.set(subjectOf(advice), clock.monotonicMs() + pause);
    const { steps, reason, gain } = advice;
    const done = { statement: steps.join('; '), reason, gainMs: gain / 1000, error };
    log.info(done, error ? 'auto_tune could not follow its advice' : 'auto_tune has followed its advice');
    node.service(Ledger).log({ ...done, at: clock.wallMs(), database });
  }
}

/** It gives way to the application: writers queue behind a lock that is waited for. */
function* follow(statement: Statement, { kind, tables, steps }: Advice): Task<undefined> {
  // Building an index may run routines of the table's owner, which must not get a superuser's rights.
  if (kind === 'add index') statement.session.definer = tables[0].owner;
  statement.session.changeSettings(
    (settings) => settings.with('lock_timeout', `${LOCK_TIMEOUT_MS}`).with('skerry.measure', 'off'),
    true,
  );
  for (const sql of steps) yield* statement.query(sql);
  return undefined;
}

// Only the system store's primary tunes, so no change is made twice.
onNodeStart((node) => repeat(node, ROUND_MS, () => (node.authority ? node.service(Tuner).round() : undefined)));
