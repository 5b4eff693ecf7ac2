import type { Env } from '../env.ts';
import { must } from '../errors.ts';
import { defineSetting } from '../settings.ts';
import { formatOffset } from './datetime-output.ts';
import { parseInterval } from './interval-input.ts';
import { findZone, type Zone } from './time-zone.ts';

const STYLES: Readonly<Record<string, string>> = { iso: 'ISO', sql: 'SQL', postgres: 'Postgres', german: 'German' };

function orderNamed(word: string): string | undefined {
  if (word === 'ymd') return 'YMD';
  if (word === 'dmy' || word.startsWith('euro')) return 'DMY';
  return word === 'mdy' || word === 'us' || word.startsWith('noneuro') ? 'MDY' : undefined;
}

/** A value may name the style, the order or both. What it leaves out stays. */
function canonicalDateStyle(text: string, current: string): string | undefined {
  const words = text.split(',').map((word) => word.trim().toLowerCase());
  const styles = new Set(words.flatMap((word) => (Object.hasOwn(STYLES, word) ? must(STYLES[word]) : [])));
  const orders = new Set(words.flatMap((word) => orderNamed(word) ?? []));
  const isKnown = (word: string) => Object.hasOwn(STYLES, word) || orderNamed(word) || word === 'default';
  if (styles.size > 1 || orders.size > 1 || !words.every(isKnown)) return undefined;
  const [oldStyle, oldOrder] = words.includes('default') ? ['ISO', 'MDY'] : current.split(', ');
  const [style = oldStyle] = styles;
  const [order = styles.has('German') ? 'DMY' : oldOrder] = orders;
  return `${style}, ${order}`;
}

function zoneAtOffset(seconds: number): string | undefined {
  const east = formatOffset(seconds);
  return findZone(`<${east}>${seconds < 0 ? '+' : '-'}${east.slice(1)}`)?.name;
}

function canonicalZone(text: string): string | undefined {
  const span = /^interval\s*'([^']*)'$/i.exec(text)?.[1];
  if (span !== undefined) {
    const { months, days, micros } = parseInterval(span);
    return months === 0 && days === 0 ? zoneAtOffset(Math.trunc(Number(micros) / 1e6)) : undefined;
  }
  return /^[+-]?(\d+(\.\d*)?|\.\d+)$/.test(text) ? zoneAtOffset(Math.trunc(Number(text) * 3600)) : findZone(text)?.name;
}

defineSetting({
  name: 'DateStyle',
  kind: 'string',
  initial: 'ISO, MDY',
  description: 'How dates are printed and read.',
  reported: true,
  canonical: canonicalDateStyle,
});
defineSetting({
  name: 'IntervalStyle',
  kind: 'enum',
  choices: ['postgres', 'postgres_verbose', 'sql_standard', 'iso_8601'],
  initial: 'postgres',
  description: 'How intervals are printed.',
  reported: true,
});
defineSetting({
  name: 'TimeZone',
  kind: 'string',
  initial: 'UTC',
  description: 'The zone in which times are shown.',
  reported: true,
  canonical: canonicalZone,
});
defineSetting({
  name: 'timezone_abbreviations',
  kind: 'string',
  initial: 'Default',
  description: 'The set of zone abbreviations that input may use.',
  canonical: (text) => (text === 'Default' ? text : undefined),
});

export const sessionZone = (env: Env): Zone => must(findZone(env.settings.changed.timezone ?? 'UTC'));

/** Such as `ISO, MDY`. */
export const dateStyle = (env: Env): string => env.settings.changed.datestyle ?? 'ISO, MDY';
