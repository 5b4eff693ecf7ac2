import type { Env } from '../../catalog/env.ts';
import { finishHash } from '../../catalog/schema/placement.ts';
import { defineSetting } from '../../catalog/settings.ts';
import { addDecimal, type Decimal } from '../../catalog/types/decimal.ts';
import type { Exact } from '../../catalog/types/exact.ts';
import type { Row } from '../../catalog/types/type.ts';
import { rowBytes } from '../../storage/footprint.ts';
import type { Stream } from '../../storage/stream.ts';
import type { Frame } from './frame.ts';
import { Interner } from './interner.ts';
import { bucketFor, grown } from './key-numbers.ts';
import { addUnits } from './scaled.ts';
import { SpillFile, type SpillRun } from './spill.ts';

defineSetting({
  name: 'hash_mem_multiplier',
  initial: '2',
  description: 'The multiple of work_mem that one hash table may use.',
  kind: 'real',
  range: [1, 1000],
});

export const hashBudget = ({ settings }: Env): number =>
  settings.number('work_mem') * 1024 * settings.number('hash_mem_multiplier');

const PARTITIONS = 32;
const POWERS_OF_TEN = Array.from({ length: 16 }, (_, exponent) => Number(`1e${exponent}`));
const FIRST_CAPACITY = 4;
const SURE_GROUPS = 16_384;

/**
 * Groups, numbered from 0, each with `width` doubles in `numbers`: its keys, and then any sums and counts. Other
 * states go in `objects`. Generated code walks a bucket as it does in a `JoinTable`.
 */
export class GroupTable {
  size = 0;
  mask = FIRST_CAPACITY - 1;
  heads = new Int32Array(FIRST_CAPACITY);
  /** For each group, the next in its chain and its hash. */
  links = new Int32Array(2 * FIRST_CAPACITY);
  numbers: Float64Array;
  readonly objects: unknown[] = [];
  interner = new Interner();
  /** By position in `numbers`: what has been taken out of a sum to keep it exact. */
  #carries: Map<number, Exact> | undefined;
  #decimals: Map<number, Decimal> | undefined;

  constructor(
    private readonly width: number,
    private readonly env: Env,
    /** How many groups the optimizer expects. */
    private readonly expected = 0,
  ) {
    this.numbers = new Float64Array(width * FIRST_CAPACITY);
  }

  /** A new group's number, or -1 once memory is full. */
  add(hash: number): number {
    const group = this.size;
    if (group > this.mask) this.#grow();
    if (this.interner.frozen) return -1;
    const bucket = bucketFor(hash, this.mask);
    this.links[2 * group] = this.heads[bucket] as number;
    this.links[2 * group + 1] = hash;
    this.heads[bucket] = ++this.size;
    // Checked after adding, since this group's keys have already been interned.
    if ((this.size & (this.size < 1024 ? 15 : 1023)) === 0) this.interner.frozen = this.#bytes() > hashBudget(this.env);
    return group;
  }

  clear(): void {
    this.heads.fill(0);
    this.numbers.fill(0, 0, this.size * this.width);
    this.size = this.objects.length = 0;
    this.interner = new Interner();
    this.#carries = this.#decimals = undefined;
  }

  carry(position: number, value: Exact): void {
    this.#carries ??= new Map();
    this.#carries.set(position, addUnits(this.total(position), value));
    this.numbers[position] = 0;
  }

  total(position: number): Exact {
    const own = this.numbers[position] as number;
    return this.#carries ? addUnits(own, this.#carries.get(position) ?? 0) : own;
  }

  /** For a sum of numerics whose scales may differ. The total's scale follows it in `numbers`. */
  addDecimal(position: number, units: Exact, scale: number): void {
    const { numbers } = this;
    const own = numbers[position + 1] as number;
    const factor = POWERS_OF_TEN[Math.abs(own - scale)];
    if (typeof units === 'number' && factor !== undefined) {
      const total = (numbers[position] as number) * (scale > own ? factor : 1);
      const added = scale < own ? units * factor : units;
      if (Math.abs(total) + Math.abs(added) <= Number.MAX_SAFE_INTEGER) {
        numbers[position] = total + added;
        if (scale > own) numbers[position + 1] = scale;
        return;
      }
    }
    this.#decimals ??= new Map();
    this.#decimals.set(position, addDecimal(this.decimal(position), { units, scale }));
    numbers[position] = 0;
  }

  decimal(position: number): Decimal {
    const own = { units: this.numbers[position] as number, scale: (this.numbers[position + 1] as number) | 0 };
    const carried = this.#decimals?.get(position);
    return !carried ? own : own.units === 0 && own.scale <= carried.scale ? carried : addDecimal(carried, own);
  }

  /** The value of a key that is a whole number, or NULL. */
  whole(position: number): unknown {
    const key = this.numbers[position] as number;
    return Math.floor(key) === key ? key : this.interner.behind(key);
  }

  #bytes(): number {
    const sample = this.objects.slice(-256);
    const objectBytes = sample.length > 0 ? (rowBytes(sample) / sample.length) * this.objects.length : 0;
    return this.size * (8 * this.width + 12) + objectBytes + this.interner.bytes;
  }

  #grow(): void {
    if (this.interner.frozen) return;
    // Growing a large table holds up the thread, so one that has proved not to be small takes its expected size at once.
    const likely = this.size < SURE_GROUPS ? 0 : Math.min(this.expected, hashBudget(this.env) / (8 * this.width + 12));
    const capacity = Math.max(this.size * (this.size < 65_536 ? 4 : 2), 2 ** Math.ceil(Math.log2(likely)));
    const [heads, links] = [new Int32Array(capacity), grown(this.links, 2 * capacity)];
    this.mask = capacity - 1;
    for (let group = 0; group < this.size; group++) {
      const bucket = bucketFor(links[2 * group + 1] as number, this.mask);
      links[2 * group] = heads[bucket] as number;
      heads[bucket] = group + 1;
    }
    Object.assign(this, { heads, links, numbers: grown(this.numbers, this.width * capacity) });
  }
}

/** The input rows of the groups that did not fit, by partition. Each is then aggregated alone, and may spill again. */
export class SpilledGroups {
  #file: SpillFile | undefined;
  #filling: SpillRun[] = [];
  readonly #waiting: SpillRun[] = [];
  #round = 0;

  constructor(private readonly frame: Frame) {}

  add(hash: number, row: Row): void {
    this.#file ??= new SpillFile(this.frame.node.host.disk, this.frame.control);
    const partition = finishHash(hash + Math.imul(this.#round, 0x9e3779b1)) % PARTITIONS;
    this.#filling[partition] ??= this.#file.newRun(128);
    this.#filling[partition].add(row);
  }

  next(): Stream | undefined {
    for (const run of this.#filling.filter(Boolean)) {
      run.flush();
      this.#waiting.push(run);
    }
    this.#filling = [];
    this.#round++;
    return this.#waiting.pop()?.read();
  }

  /** It can then be filled again. */
  close(): void {
    this.#file?.close();
    this.#file = undefined;
    this.#filling.length = this.#waiting.length = 0;
  }
}
