// A stripe is the same slot of each member of a group, coded into one. It says by their sums which contents it was made
// from, so decoding needs no lock and no agreement on time: pieces either fit, or are seen not to.
import { EMPTY, type Sum, sumOf } from './block.ts';
import { coefficient, combine, isolateLast, type Term, times } from './code.ts';
import type { Change } from './generation.ts';

export interface Stripe {
  /** By member. */
  readonly sums: readonly Sum[];
  readonly bytes: Buffer;
}

export interface StripeReading extends Stripe {
  readonly row: number;
  /** By member: a change that has been staged, which the member may or may not have committed. */
  readonly staged: readonly (Change | null)[];
}

export const encodeStripe = (row: number, blocks: readonly Buffer[]): Stripe => ({
  sums: blocks.map(sumOf),
  bytes: combine(blocks.map((bytes, member) => [coefficient(row, member), bytes])),
});

export const addToStripe = ({ sums, bytes }: Stripe, row: number, member: number, sum: Sum, delta: Buffer): Stripe => ({
  sums: sums.with(member, sum),
  bytes: combine([
    [1, bytes],
    [coefficient(row, member), delta],
  ]),
});

/** The versions of a member's slot that a stripe can be made to hold. */
function versionsIn({ sums, staged }: StripeReading, member: number): Sum[] {
  const [sum, change] = [sums[member] as Sum, staged[member]];
  return change?.delta && change.was === sum ? [sum, change.sum] : [sum];
}

function* subsetsOf<T>(items: readonly T[], size: number): Generator<T[]> {
  if (size === 0) return yield [];
  for (const [i, item] of items.entries())
    for (const rest of subsetsOf(items.slice(i + 1), size - 1)) yield [item, ...rest];
}

/**
 * The contents with sum `wanted` of member `target`. `blocks` has what could be read of the other members. A stripe
 * that is stale or damaged is passed over, if enough others are left.
 */
export function decodeStripe(
  target: number,
  wanted: Sum,
  blocks: readonly (Buffer | null)[],
  readings: readonly StripeReading[],
): Buffer | undefined {
  const known = blocks.map((bytes, member) => (bytes && member !== target ? sumOf(bytes) : undefined));
  const usable = readings.filter((reading) => versionsIn(reading, target).includes(wanted));
  for (let size = 1; size <= usable.length; size++) {
    for (const chosen of subsetsOf(usable, size)) {
      const bytes = solve(target, wanted, blocks, known, chosen);
      if (bytes && sumOf(bytes) === wanted) return bytes;
    }
  }
  return undefined;
}

/** The same from an old copy of the member itself, which may have committed a change that parity has only staged. */
export function fromOldCopy(old: Buffer, target: number, wanted: Sum, readings: readonly StripeReading[]) {
  const deltas = readings.flatMap(({ staged }) => staged[target]?.delta ?? []);
  const undone = deltas.map((delta) => combine([old, delta].map((term) => [1, term])));
  return [old, ...undone].find((bytes) => sumOf(bytes) === wanted);
}

function solve(
  target: number,
  wanted: Sum,
  blocks: readonly (Buffer | null)[],
  known: readonly (Sum | undefined)[],
  readings: readonly StripeReading[],
): Buffer | undefined {
  const equations = readings.map(({ bytes }) => ({ factors: [] as number[], terms: [[1, bytes]] as Term[] }));
  const others = [...blocks.keys()].filter((member) => member !== target);
  for (const member of [...others, target]) {
    const offered = readings.map((reading) => versionsIn(reading, member));
    const isKnown = (sum: Sum) => member !== target && (sum === EMPTY || sum === known[member]);
    const open = offered.filter((sums) => !sums.some(isKnown));
    const shared = member === target ? wanted : open[0]?.find((sum) => open.every((sums) => sums.includes(sum)));
    if (open.length > 0 && shared === undefined) return undefined;
    for (const [i, { row, sums, staged }] of readings.entries()) {
      const { factors, terms } = equations[i] as (typeof equations)[number];
      const [factor, version] = [coefficient(row, member), offered[i]?.find(isKnown) ?? (shared as Sum)];
      if (version !== sums[member]) terms.push([factor, staged[member]?.delta as Buffer]);
      if (isKnown(version) && version !== EMPTY) terms.push([factor, blocks[member] as Buffer]);
      factors.push(isKnown(version) ? 0 : factor);
    }
  }
  const weights = isolateLast(equations.map(({ factors }) => factors));
  if (!weights) return undefined;
  const weighted = (terms: Term[], weight: number) =>
    terms.map(([factor, bytes]): Term => [times(weight, factor), bytes]);
  return combine(equations.flatMap(({ terms }, i) => weighted(terms, weights[i] as number)));
}
