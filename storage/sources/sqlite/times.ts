// The usual ways to keep a time in SQLite. An instant here is microseconds since 2000-01-01 UTC.
import type { Spelling } from '../../../catalog/schema/foreign.ts';

export const EPOCH_SECONDS = 946_684_800;
export const DAY_MICROS = 86_400_000_000n;
const EPOCH_MICROS = BigInt(EPOCH_SECONDS) * 1_000_000n;
const JULIAN_1970 = 2_440_587.5;

/** The Julian days of the years 1 to 9999. As epoch seconds they would be six weeks of 1970. */
export const JULIAN_DAYS = [1_721_425.5, 5_373_484.5] as const;
/** As seconds this is the year 2286, and as milliseconds April 1970. */
export const FIRST_MILLISECONDS = 10_000_000_000;
export const LAST_MILLISECONDS = 253_402_300_799_999;
const EARLIEST_MILLISECONDS = -62_135_596_800_000;

const ISO =
  /^(\d{4})-(\d\d)-(\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?: ?(Z|UTC|([+-])(\d\d)(?::?(\d\d))?(?: [A-Z]+)?))?)?$/;

export const hasZone = (text: string): boolean => ISO.exec(text)?.[8] !== undefined;

export function formOfNumber(value: number): 'julian' | 'seconds' | 'milliseconds' {
  if (value >= JULIAN_DAYS[0] && value < JULIAN_DAYS[1]) return 'julian';
  return Math.abs(value) < FIRST_MILLISECONDS ? 'seconds' : 'milliseconds';
}

function fromNumber(value: number): bigint | undefined {
  if (!(value >= EARLIEST_MILLISECONDS && value <= LAST_MILLISECONDS)) return undefined;
  const form = formOfNumber(value);
  // A Julian day in a double is only good to the millisecond, which is also how SQLite reads it.
  if (form === 'julian') return BigInt(Math.round((value - JULIAN_1970) * 86_400_000)) * 1000n - EPOCH_MICROS;
  const unit = form === 'seconds' ? 1_000_000 : 1000;
  const whole = Math.floor(value);
  return BigInt(whole) * BigInt(unit) + BigInt(Math.round((value - whole) * unit)) - EPOCH_MICROS;
}

function fromText(text: string): bigint | undefined {
  const match = ISO.exec(text);
  if (!match) return /^-?\d+(\.\d+)?$/.test(text) ? fromNumber(Number(text)) : undefined;
  const field = (i: number) => Number(match[i] ?? 0);
  const day = new Date(0);
  day.setUTCFullYear(field(1), field(2) - 1, field(3));
  const clock = (field(4) * 60 + field(5)) * 60 + field(6);
  if (field(1) === 0 || day.getUTCMonth() !== field(2) - 1 || field(5) > 59 || field(6) > 60 || clock > 86_400)
    return undefined;
  if (field(10) > 15 || field(11) > 59) return undefined;
  const offset = (match[9] === '-' ? -60 : 60) * (field(10) * 60 + field(11));
  const seconds = day.getTime() / 1000 + clock - offset - EPOCH_SECONDS;
  return BigInt(seconds) * 1_000_000n + BigInt(Math.round(Number(`0.${match[7] ?? 0}`) * 1e6));
}

export const readInstant = (stored: string | number | bigint): bigint | undefined =>
  typeof stored === 'string' ? fromText(stored) : fromNumber(Number(stored));

/** Keeps the sample's separator, zone and length, and grows only to hold digits that would be lost. */
function toText(instant: bigint, like: string): string {
  const fraction = ((instant % 1_000_000n) + 1_000_000n) % 1_000_000n;
  const iso = new Date(Number((instant - fraction + EPOCH_MICROS) / 1000n)).toISOString();
  const sample = ISO.exec(like);
  if (sample && !sample[4] && instant % DAY_MICROS === 0n) return iso.slice(0, 10);
  const digits = `${fraction}`
    .padStart(6, '0')
    .replace(/0+$/, '')
    .padEnd(sample?.[7]?.length ?? 0, '0');
  const toMinutes = sample?.[4] && !sample[6] && instant % 60_000_000n === 0n;
  const zone = sample?.[9] ? '+00:00' : sample?.[8] ? 'Z' : '';
  return `${iso.slice(0, 10)}${like[10] ?? ' '}${iso.slice(11, toMinutes ? 16 : 19)}${digits && `.${digits}`}${zone}`;
}

/** Undefined if no spelling would read back as the same instant. */
export function spellInstant(instant: bigint, { form, like = '' }: Spelling): string | number | bigint | undefined {
  const micros = instant + EPOCH_MICROS;
  if (micros < BigInt(EARLIEST_MILLISECONDS) * 1000n || micros / 1000n > LAST_MILLISECONDS) return undefined;
  const inUnits = (unit: bigint) => (micros % unit === 0n ? micros / unit : Number(micros) / Number(unit));
  const numbers = {
    seconds: inUnits(1_000_000n),
    milliseconds: inUnits(1000n),
    julian: Number(micros) / Number(DAY_MICROS) + JULIAN_1970,
  };
  if (form !== 'seconds' && form !== 'milliseconds' && form !== 'julian') return toText(instant, like);
  return readInstant(numbers[form]) === instant ? numbers[form] : undefined;
}

/** Ranges of stored values that between them hold every spelling of the instants from `low` to `high`. */
export function storedRanges(low: number, high: number): (readonly [number, number] | readonly [string, string])[] {
  const toMs = (instant: number) =>
    Math.min(Math.max(instant / 1000 + EPOCH_SECONDS * 1000, EARLIEST_MILLISECONDS), LAST_MILLISECONDS);
  const [from, to] = [toMs(low) - 1, toMs(high) + 1];
  // A zone moves the text by less than a day.
  const day = (ms: number) => new Date(Math.min(ms, LAST_MILLISECONDS)).toISOString().slice(0, 10);
  const clamp = (value: number) => Math.min(Math.max(value, -FIRST_MILLISECONDS), FIRST_MILLISECONDS);
  return [
    [clamp(from / 1000), clamp(to / 1000)],
    [Math.abs(from) < FIRST_MILLISECONDS ? FIRST_MILLISECONDS : from, to],
    [from / 86_400_000 + JULIAN_1970, to / 86_400_000 + JULIAN_1970],
    [day(from - 86_400_000), `${day(to + 86_400_000)}~`],
  ];
}
