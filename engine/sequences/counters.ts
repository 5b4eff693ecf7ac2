// Sequences' positions, served by the system store's primary. The log is kept ahead of the values handed out, so
// that few calls wait for a sync, and a crash skips values but never repeats one.
import type { MaybePromise } from '../../catalog/env.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { type Run, runAfter, type SequencePosition, type SequenceRule } from '../../catalog/schema/sequence.ts';
import { addExact, type Exact } from '../../catalog/types/exact.ts';
import type { Row } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import { lookUp, scan } from '../../storage/store/read.ts';
import type { TreeSpec } from '../../storage/store/tree.ts';
import { collect, runTask } from '../../storage/stream.ts';
import type { Authority } from '../cluster/authority.ts';
import { Deposed } from '../cluster/channel.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { repeat } from '../cluster/upkeep.ts';
import { Transaction } from '../transactions/transaction.ts';

const TREE: TreeSpec = { name: 'sequences', integerKey: true, columns: ['integer', 'bigint', 'boolean'] };
const LATEST = { snapshot: Infinity, transaction: '', statement: 0 };
const LOGGED_AHEAD = 32;
/** A sequence that uses up its logged values this quickly logs twice as many next time. */
const HURRY_MS = 100;
const MAX_LOGGED_AHEAD = 2 ** 16;
const SWEEP_MS = 60_000;

async function save(
  node: Node,
  authority: Authority,
  counters: readonly Oid[],
  rows: readonly (Row | null)[],
): Promise<void> {
  const transaction = new Transaction(node, 0);
  const writes = [{ tree: TREE, action: 'put', mode: RowLock.update, keys: counters, rows }] as const;
  await transaction.write(SYSTEM_STORE, { statement: 1, snapshot: Infinity, writes });
  // The write has followed the store to a new primary, whose own positions may be further on by now.
  if (node.authority !== authority) {
    transaction.abort();
    throw new Deposed(node.name, SYSTEM_STORE);
  }
  await transaction.commit();
}

class Counter {
  position: SequencePosition;
  /** How many more values the log covers, under `rule`. */
  covered = 0;
  #ahead = LOGGED_AHEAD;
  #loggedAt = -Infinity;
  #busy: Promise<unknown> | undefined;

  constructor(
    private readonly node: Node,
    private readonly authority: Authority,
    private rule: SequenceRule,
  ) {
    const { trees } = node.store(SYSTEM_STORE);
    this.position = rule.origin;
    const stored = runTask(lookUp(trees, LATEST, TREE.name, rule.counter, { columns: [1, 2] }));
    const restore = (row: Row | undefined) => {
      if (row) this.position = { last: row[0] as Exact, called: row[1] as boolean };
    };
    // If the read fails the store has failed, and nothing can be logged either.
    if (stored instanceof Promise) this.#occupy(stored.then(restore)).catch(() => {});
    else restore(stored);
  }

  /** Runs `work` once nothing is being logged. */
  whenIdle<T>(work: () => MaybePromise<T>): MaybePromise<T> {
    return this.#busy ? this.#busy.then(() => this.whenIdle(work)) : work();
  }

  take(rule: SequenceRule, wanted: number): MaybePromise<Run | null> {
    if (this.#busy) return this.whenIdle(() => this.take(rule, wanted));
    if (rule !== this.rule) {
      const { increment, min, max } = this.rule;
      if (rule.increment !== increment || rule.min !== min || rule.max !== max) this.covered = 0;
      this.rule = rule;
    }
    const last = addExact(this.position.last, rule.increment);
    if (wanted === 1 && this.covered > 0 && this.position.called && last <= rule.max && last >= rule.min) {
      this.position = { last, called: true };
      this.covered--;
      return { first: last, last, count: 1 };
    }
    const run = runAfter(rule, this.position, wanted);
    if (!run) return null;
    if (run.count > this.covered) return this.#logAhead(wanted).then(() => this.take(rule, wanted));
    this.position = { last: run.last, called: true };
    this.covered -= run.count;
    return run;
  }

  set(position: SequencePosition): Promise<void> {
    this.covered = 0;
    return this.#log(position, () => {
      this.position = position;
    });
  }

  /** Takes back the end of the last run, unless a later one has been handed out. */
  giveBack(unused: Run, lastUsed: Exact): void {
    if (this.#busy || this.position.last !== unused.last || !this.position.called) return;
    this.position = { last: lastUsed, called: true };
    this.covered += unused.count;
  }

  #logAhead(wanted: number): Promise<void> {
    const { clock } = this.node.host;
    const hurried = clock.monotonicMs() - this.#loggedAt < HURRY_MS;
    this.#ahead = hurried ? Math.min(2 * this.#ahead, MAX_LOGGED_AHEAD) : LOGGED_AHEAD;
    const { last, count } = runAfter(this.rule, this.position, wanted + this.#ahead) as Run;
    return this.#log({ last, called: true }, () => {
      this.covered = count;
      this.#loggedAt = clock.monotonicMs();
    });
  }

  #log({ last, called }: SequencePosition, then: () => void): Promise<void> {
    const { counter } = this.rule;
    return this.#occupy(save(this.node, this.authority, [counter], [[counter, last, called]]).then(then));
  }

  #occupy(work: Promise<void>): Promise<void> {
    const done = work.finally(() => {
      this.#busy = undefined;
    });
    this.#busy = done.catch(() => {});
    return done;
  }
}

class Counters {
  #byId = new Map<Oid, Counter>();
  #authority: Authority | undefined;

  constructor(private readonly node: Node) {
    repeat(node, SWEEP_MS, () => this.#removeUnused());
    // A clean stop logs the true positions, so that it skips no value.
    node.beforeStop.push(async () => {
      if (node.authority !== this.#authority) return;
      const counters = [...this.#byId.values()].filter(({ covered }) => covered > 0);
      await Promise.allSettled(counters.map((counter) => counter.whenIdle(() => counter.set(counter.position))));
    });
  }

  of(rule: SequenceRule): Counter {
    const authority = this.node.requireAuthority();
    // Another node may have served them in between.
    if (authority !== this.#authority) [this.#authority, this.#byId] = [authority, new Map()];
    let counter = this.#byId.get(rule.counter);
    if (!counter) {
      counter = new Counter(this.node, authority, rule);
      this.#byId.set(rule.counter, counter);
    }
    return counter;
  }

  /** Forgets the counters of dropped and restarted sequences, once no snapshot or open DDL can name them. */
  async #removeUnused(): Promise<void> {
    const { node } = this;
    const { authority } = node;
    if (!authority) return;
    const { trees, transactions } = node.store(SYSTEM_STORE);
    const request = { tree: TREE.name, projection: { columns: [0] }, range: {} };
    const stored = (await runTask(collect(scan(trees, LATEST, request)))).flat() as Oid[];
    const { catalog, horizon } = node.snapshots;
    if (horizon < catalog.version || [...transactions.values()].some(({ altered }) => altered.length > 0)) return;
    const live = new Set(catalog.all('sequence').map(({ counter }) => counter));
    const unused = stored.filter((counter) => !live.has(counter));
    for (const counter of unused) this.#byId.delete(counter);
    if (unused.length > 0) await save(node, authority, unused, []);
  }
}

/** Null once the sequence has reached its end. */
export const takeValues = defineProcedure('sequence.take', (node, [rule, wanted]: [SequenceRule, number]) =>
  node.service(Counters).of(rule).take(rule, wanted),
);

export const returnValues = defineProcedure(
  'sequence.return',
  (node, [rule, unused, lastUsed]: [SequenceRule, Run, Exact]) =>
    node.service(Counters).of(rule).giveBack(unused, lastUsed),
);

export const setPosition = defineProcedure('sequence.set', (node, [rule, to]: [SequenceRule, SequencePosition]) => {
  const counter = node.service(Counters).of(rule);
  return counter.whenIdle(() => counter.set(to));
});

export const readPosition = defineProcedure('sequence.read', (node, rule: SequenceRule) => {
  const counter = node.service(Counters).of(rule);
  return counter.whenIdle(() => ({ ...counter.position, covered: counter.covered }));
});
