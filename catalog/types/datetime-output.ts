// Dates and times as text, in each DateStyle.
import { civilFromDays, DAY_NAMES, dayOfWeek, isInfinite, MONTH_NAMES, splitTime, splitTimestamp } from './calendar.ts';
import { addExact, type Exact } from './exact.ts';
import type { Period } from './time-zone.ts';

const TWO_DIGITS = Array.from({ length: 100 }, (_, value) => String(value).padStart(2, '0'));

export const pad = (value: number, width = 2): string =>
  (width === 2 && TWO_DIGITS[value]) || `${value}`.padStart(width, '0');

/** Microseconds as seconds, with no trailing zeros. */
export function formatSeconds(micros: number, width = 2): string {
  const seconds = Math.floor(micros / 1e6);
  const fraction = micros - seconds * 1e6;
  const whole = pad(seconds, width);
  return fraction === 0 ? whole : `${whole}.${pad(fraction, 6).replace(/0+$/, '')}`;
}

export function formatTime(micros: number): string {
  const [hour, minute, rest] = splitTime(micros);
  return `${pad(hour)}:${pad(minute)}:${formatSeconds(rest)}`;
}

/** `xsd` always shows the minutes, as JSON does. */
export function formatOffset(offset: number, xsd = false): string {
  const size = Math.abs(offset);
  const hours = `${offset < 0 ? '-' : '+'}${pad(Math.floor(size / 3600))}`;
  if (size % 3600 === 0 && !xsd) return hours;
  return `${hours}:${pad(Math.floor(size / 60) % 60)}${size % 60 === 0 ? '' : `:${pad(size % 60)}`}`;
}

const infinityText = (value: Exact): string => (value > 0 ? 'infinity' : '-infinity');
const yearText = (year: number): string => pad(year > 0 ? year : 1 - year, 4);
const withEra = (text: string, year: number): string => (year > 0 ? text : `${text} BC`);

/** The style that JSON uses, whatever the session's. */
export const XSD_STYLE = 'XSD';

function numericDate(year: number, month: number, day: number, style: string): string {
  if (style[0] === 'I' || style === XSD_STYLE) return `${yearText(year)}-${pad(month)}-${pad(day)}`;
  const dayFirst = style[0] === 'G' || style.endsWith('DMY');
  const separator = style[0] === 'G' ? '.' : style[0] === 'S' ? '/' : '-';
  return [pad(dayFirst ? day : month), pad(dayFirst ? month : day), yearText(year)].join(separator);
}

/** A table's dates mostly lie within some years of each other, so recent ones are kept, each in its day's slot. */
const SLOTS = 4096;
const recent = Array.from({ length: SLOTS }, () => ({ days: 0, style: '', text: '', year: 0 }));

function numericDateOf(days: number, style: string): { readonly text: string; readonly year: number } {
  const slot = recent[days & (SLOTS - 1)] as (typeof recent)[number];
  if (slot.days === days && slot.style === style) return slot;
  const [year, month, day] = civilFromDays(days);
  slot.days = days;
  slot.style = style;
  slot.text = numericDate(year, month, day, style);
  slot.year = year;
  return slot;
}

export function formatDate(days: number, style: string): string {
  if (isInfinite(days)) return infinityText(days);
  const { text, year } = numericDateOf(days, style);
  return withEra(text, year);
}

/** With a period, `micros` is an instant, shown as the local time there. */
export function formatTimestamp(micros: Exact, style: string, period?: Period): string {
  if (isInfinite(micros)) return infinityText(micros);
  const [days, timeOfDay] = splitTimestamp(period ? addExact(micros, period.offset * 1e6) : micros);
  const { text, year } = numericDateOf(days, style);
  const time = formatTime(timeOfDay);
  const xsd = style === XSD_STYLE;
  let zone = '';
  if (period) zone = xsd || style[0] === 'I' ? formatOffset(period.offset, xsd) : ` ${period.abbreviation}`;
  if (style[0] !== 'P') return withEra(`${text}${xsd ? 'T' : ' '}${time}${zone}`, year);
  const [, month, day] = civilFromDays(days);
  const monthName = MONTH_NAMES[month - 1]?.slice(0, 3);
  const monthDay = style.endsWith('DMY') ? `${pad(day)} ${monthName}` : `${monthName} ${pad(day)}`;
  return withEra(`${DAY_NAMES[dayOfWeek(days)]?.slice(0, 3)} ${monthDay} ${time} ${yearText(year)}${zone}`, year);
}
