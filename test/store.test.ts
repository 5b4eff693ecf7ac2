// One store against a model in plain maps, with limits so low that nearly everything spills.
import { afterEach, expect, test } from 'vitest';
import { RowLock } from '../storage/store/lock-modes.ts';
import { lookUp, scan } from '../storage/store/read.ts';
import { spillLimits } from '../storage/store/spill/limits.ts';
import { Store } from '../storage/store/store.ts';
import { collect, runTask } from '../storage/stream.ts';
import { SimulatedDisk } from './support/simulation/disk.ts';
import { Process, Random, Scheduler } from './support/simulation/scheduler.ts';

const usualLimits = { ...spillLimits };
afterEach(() => void Object.assign(spillLimits, usualLimits));

const KEYS = 400;
const ROWS = { name: 'rows', integerKey: true, columns: ['integer', 'integer'] };
/** One entry for each row, as an index on its value would have. */
const ENTRIES = { name: 'entries', integerKey: false, columns: ['integer', 'integer'] };
const entryKey = ([key, value]) => `${String(value).padStart(8, '0')}:${key}`;
const projection = { columns: [0, 1] };

class Trial {
  scheduler = new Scheduler();
  clock = 0;
  committed = new Map();
  snapshots = [];
  /** Each has the keys that it has locked or written, statement by statement. */
  open = [];
  names = 0;

  constructor(seed) {
    this.random = new Random(seed);
    this.disk = new SimulatedDisk(this.random);
    this.boot();
  }

  boot() {
    this.process = new Process(this.scheduler, this.random, 'n1');
    this.store = new Store('n1', this.disk.seenBy(this.process), this.process.clock);
    this.store.dropUnprepared();
  }

  seenBy({ steps }) {
    const rows = new Map(this.committed);
    for (const { changes } of steps)
      for (const [key, value] of changes) value === null ? rows.delete(key) : rows.set(key, value);
    return rows;
  }

  send(transaction, statement, writes) {
    const request = {
      transaction: transaction.id,
      joined: transaction.joined,
      statement,
      snapshot: this.clock,
      writes,
    };
    transaction.joined = true;
    return runTask(this.store.write(request));
  }

  pickKeys() {
    const { random } = this;
    const [start, count] = [random.below(KEYS), 1 + random.below(random.pick([3, 20, 90]))];
    const inOrder = random.chance(0.5);
    return [...new Set(Array.from({ length: count }, (_, i) => (inOrder ? start + i : random.below(KEYS))))];
  }

  async write(transaction) {
    const { random } = this;
    const action = random.pick(['insert', 'insert', 'change', 'change', 'delete', 'lock']);
    const before = this.seenBy(transaction);
    const taken = new Set(
      this.open.flatMap((other) => (other === transaction ? [] : other.steps.flatMap(({ keys }) => keys))),
    );
    const wanted = this.pickKeys().filter((key) => (action === 'insert' ? !taken.has(key) : before.has(key)));
    const rows = wanted.map((key) => (action === 'delete' ? null : [key, ++this.names]));
    const statement = ++transaction.statements;
    const write = {
      tree: ROWS,
      action: action === 'delete' ? 'change' : action,
      mode: RowLock.update,
      keys: wanted,
      rows,
      noWait: true,
    };
    const refused = await this.send(transaction, statement, [write]);
    const refusal = (key) =>
      taken.has(key) ? 'busy' : action === 'insert' && before.has(key) ? 'duplicate' : undefined;
    expect(refused.map(({ index, refusal }) => [wanted[index], refusal.kind])).toEqual(
      wanted.filter(refusal).map((key) => [key, refusal(key)]),
    );

    const keys = wanted.filter((key) => !refusal(key));
    const changes = action === 'lock' ? [] : keys.map((key) => [key, rows[wanted.indexOf(key)]?.[1] ?? null]);
    transaction.steps.push({ statement, keys, changes });
    const removed = changes.filter(([key]) => before.has(key)).map(([key]) => entryKey([key, before.get(key)]));
    const added = changes.filter(([, value]) => value !== null).sort(() => random.pick([-1, 1]));
    const put = { tree: ENTRIES, action: 'put', mode: RowLock.update };
    await this.send(transaction, statement, [
      { ...put, keys: removed },
      { ...put, action: 'add', keys: added.map(entryKey), rows: added },
    ]);
  }

  async check(view, model) {
    const { random, store } = this;
    const read = (tree, range, reverse) =>
      runTask(collect(scan(store.trees, view, { tree: tree.name, projection, range, reverse })));
    const [low, high] = [random.below(KEYS), random.below(KEYS)].sort((a, b) => a - b);
    const [lowOpen, highOpen, reverse] = [random.chance(0.5), random.chance(0.5), random.chance(0.5)];
    const all = [...model].sort(([a], [b]) => a - b);
    const inRange = all.filter(([key]) => key >= low + lowOpen && key <= high - highOpen);
    expect(String(await read(ROWS, { low, high, lowOpen, highOpen }, reverse))).toBe(
      String(reverse ? inRange.reverse() : inRange),
    );
    if (random.chance(0.4)) expect(String(await read(ENTRIES, {}))).toBe(String(all.toSorted(([, a], [, b]) => a - b)));
    for (const key of this.pickKeys().slice(0, 8))
      expect((await runTask(lookUp(store.trees, view, ROWS.name, key, projection)))?.[1]).toBe(model.get(key));
  }

  async commit(transaction) {
    const { store, random } = this;
    if (random.chance(0.5)) await store.commit(transaction.id, [], () => ++this.clock);
    else {
      await store.prepare(transaction.id, 'n2');
      if (random.chance(0.15)) this.crash();
      await this.store.finish(transaction.id, ++this.clock);
    }
    this.committed = this.seenBy(transaction);
  }

  crash() {
    this.process.alive = false;
    this.disk.losePower(this.random.pick(['drop', 'tear']));
    this.open = [];
    this.boot();
  }

  async step() {
    const { random, store } = this;
    const transaction = random.pick(this.open);
    const act = random.below(100);
    if (!transaction || (act < 10 && this.open.length < 3)) {
      this.open.push({ id: `t:${++this.names}`, statements: 0, steps: [], joined: false });
      await this.write(this.open.at(-1));
    } else if (act < 50) await this.write(transaction);
    else if (act < 62)
      await this.check(
        { snapshot: this.clock, transaction: transaction.id, statement: ++transaction.statements },
        this.seenBy(transaction),
      );
    else if (act < 66) {
      const statement = 1 + random.below(transaction.statements);
      store.active(transaction.id).rollBackTo(statement);
      transaction.steps = transaction.steps.filter((step) => step.statement < statement);
    } else if (act < 80) {
      this.open.splice(this.open.indexOf(transaction), 1);
      if (random.chance(0.8)) await this.commit(transaction);
      else store.abort(transaction.id);
    } else if (act < 82) this.snapshots.push({ snapshot: this.clock, rows: this.committed });
    else if (act < 84) this.snapshots.splice(random.below(4), 1);
    else if (act < 90) {
      const { snapshot, rows } = random.pick(this.snapshots) ?? { snapshot: this.clock, rows: this.committed };
      await this.check({ snapshot, transaction: '', statement: 0 }, rows);
    } else if (act < 98) store.settle(this.snapshots[0]?.snapshot ?? this.clock, 1 + random.below(5000));
    else if (act < 99) await store.checkpoint();
    else this.crash();
  }
}

const seeds = Array.from({ length: Number(process.env.SEEDS ?? 6) }, (_, i) => i + 1);

test.each(seeds)(
  'a store that spills answers as a model does, through rollbacks and crashes (seed %i)',
  async (seed) => {
    const trial = new Trial(seed);
    const { random } = trial;
    Object.assign(spillLimits, {
      largeKeys: random.pick([5, 40, 200]),
      transactionBytes: random.pick([500, 5000, 40_000]),
      committedBytes: random.pick([500, 10_000, 1e6]),
      blockRecords: random.pick([2, 16]),
      runs: random.pick([2, 4]),
    });
    try {
      await trial.scheduler.run(async () => {
        for (let step = 0; step < 1000; step++) await trial.step();
        const { store, clock, committed } = trial;
        for (const { id } of trial.open) store.abort(id);
        store.settle(clock, Infinity);
        await trial.check({ snapshot: clock, transaction: '', statement: 0 }, committed);
        expect([...store.trees.deltas.values()].filter(({ size }) => size > 0)).toEqual([]);
        expect(store.trees.estimatedRows(ROWS.name)).toBe(committed.size);
      });
    } finally {
      trial.disk.cleanUp();
    }
  },
);
