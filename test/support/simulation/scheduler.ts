// Virtual time and seeded chance. Everything in a simulation happens as an event here, so a seed fixes the whole run.
import { createHash } from 'node:crypto';
import { setImmediate as promisesSettled } from 'node:timers/promises';
import sortedBtree from 'sorted-btree';

const BTree = sortedBtree.default;

export class Random {
  #state;

  constructor(seed) {
    this.#state = createHash('sha256').update(String(seed)).digest().readUInt32LE(0) || 1;
  }

  /** From 0 up to 1, by xorshift. */
  next() {
    for (const shift of [13, -17, 5]) this.#state ^= shift > 0 ? this.#state << shift : this.#state >>> -shift;
    return (this.#state >>> 0) / 2 ** 32;
  }

  between = (low, high) => low + this.next() * (high - low);
  below = (limit) => Math.floor(this.next() * limit);
  chance = (rate) => rate > 0 && this.next() < rate;
  pick = (items) => items[this.below(items.length)];
  bytes = (length) => Buffer.from(Array.from({ length }, () => this.below(256)));
}

export class Scheduler {
  now = 0;
  #events = new BTree(undefined, (a, b) => a.at - b.at || a.order - b.order);
  #order = 0;
  #countdowns = [];
  #trace = createHash('sha256');

  after(delayMs, run) {
    const key = { at: this.now + delayMs, order: this.#order++ };
    this.#events.set(key, run);
    return () => void this.#events.delete(key);
  }

  sleep = (ms) => new Promise((resolve) => this.after(ms, resolve));

  /** Resolves once that many more events have run, to reach every step of a protocol in turn. */
  afterEvents = (count) => new Promise((resolve) => this.#countdowns.push({ count, resolve }));

  /** Equal for two runs only if they had the same events at the same times. */
  get fingerprint() {
    return this.#trace.copy().digest('hex');
  }

  /** Runs events, letting promises settle between them, until `work` ends. */
  async run(work, limitMs = 3_600_000) {
    let running = true;
    const result = work().finally(() => {
      running = false;
    });
    result.catch(() => {});
    for (const deadline = this.now + limitMs; ; ) {
      await promisesSettled();
      if (!running) return result;
      const key = this.#events.minKey();
      if (!key || key.at > deadline) throw new Error(`the simulation is stuck at ${this.now} ms`);
      const event = this.#events.get(key);
      this.#events.delete(key);
      this.now = key.at;
      this.#trace.update(`${key.at} ${key.order};`);
      event();
      this.#countdowns = this.#countdowns.filter((countdown) => countdown.count-- > 0 || countdown.resolve());
    }
  }
}

/** One run of a program on a machine. Its events wait while it is paused, and vanish when it dies. */
export class Process {
  alive = true;
  #held;

  constructor(scheduler, random, name, drift = 0) {
    Object.assign(this, { scheduler, name });
    const rate = 1 + random.between(-drift, drift);
    const [monotonicStart, wallStart] = [random.between(1, 1e6), Date.UTC(2026, 0, 1) + random.below(60_000)];
    this.clock = {
      monotonicMs: () => monotonicStart + scheduler.now * rate,
      wallMs: () => Math.floor(wallStart + scheduler.now * rate),
      after: (delayMs, run) => this.after(delayMs / rate, run),
      soon: (run) => void this.after(0.001, run),
    };
  }

  after(delayMs, run) {
    let wanted = true;
    const cancel = this.scheduler.after(delayMs, () => this.deliver(() => wanted && run()));
    return () => {
      wanted = false;
      cancel();
    };
  }

  deliver(event) {
    if (this.alive && this.#held) this.#held.push(event);
    else if (this.alive) event();
  }

  pause() {
    this.#held ??= [];
  }

  resume() {
    const held = this.#held;
    const next = () => {
      if (this.#held !== held || !this.alive) return;
      if (held.length === 0) this.#held = undefined;
      else {
        held.shift()();
        this.scheduler.after(0, next);
      }
    };
    if (held) this.scheduler.after(0, next);
  }
}
