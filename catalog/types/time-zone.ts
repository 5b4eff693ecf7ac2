// Time zones: those of the IANA database, POSIX specifications and abbreviations. Offsets are seconds east of UTC.

import { createRequire } from 'node:module';
import { LRUCache } from 'lru-cache';
import type { MomentZone } from 'moment-timezone';
import { bisect } from '../bisect.ts';
import { must, SqlError, SqlState } from '../errors.ts';
import {
  civilFromDays,
  dayOfWeek,
  daysFromCivil,
  daysInMonth,
  isInfinite,
  modulo,
  SECONDS_PER_DAY,
  UNIX_EPOCH,
} from './calendar.ts';
import { addExact, type Exact } from './exact.ts';
import { ABBREVIATIONS } from './zone-abbreviations.ts';

export interface Period {
  readonly offset: number;
  readonly abbreviation: string;
  readonly daylight: boolean;
}

export interface Zone {
  readonly name: string;
  /** Its offset never changes. */
  readonly fixed: boolean;
  /** `seconds` counts from 2000-01-01 UTC. */
  at(seconds: number): Period;
  /** For an abbreviation, the zone whose history it follows. */
  readonly follows?: Zone;
  /** What an abbreviation last meant here by then, or else first meant later. */
  meaningOf?(abbreviation: string, seconds: number): Period | undefined;
}

export function fixedZone(offset: number, name = '', daylight = false, abbreviation = name): Zone {
  const period = { offset, abbreviation, daylight };
  return { name, fixed: true, at: () => period };
}

export const UTC = fixedZone(0, 'UTC');

/** Loaded on first use, so that a server in UTC never pays for it. */
const database = (): typeof import('moment-timezone').tz => createRequire(import.meta.url)('moment-timezone').tz;

export const zoneNames = (): string[] => database().names();

/** The database lists changes up to 2499, and the calendar repeats itself every 400 years. */
const CYCLE_START = daysFromCivil(2099, 7, 1) * SECONDS_PER_DAY;
const CYCLE = 146_097 * SECONDS_PER_DAY;
const YEAR = 366 * SECONDS_PER_DAY;

function databaseZone({ name, untils, offsets, abbrs }: MomentZone): Zone {
  const ends = untils.map((until) => Math.round(until / 1000) - UNIX_EPOCH);
  const periods = offsets.map((west, i): Period => {
    // The data has no flag for daylight time, which shows as a short period ahead of both its neighbours.
    const isShort = must(ends[i]) - (ends[i - 1] ?? -Infinity) < YEAR;
    const daylight = isShort && west < must(offsets[i - 1]) && west < must(offsets[i + 1]);
    return { offset: Math.round(0 - west * 60), abbreviation: must(abbrs[i]), daylight };
  });
  function indexAt(instant: number): number {
    const seconds = instant < CYCLE_START ? instant : CYCLE_START + modulo(instant - CYCLE_START, CYCLE);
    return bisect(0, ends.length - 1, (i) => (ends[i] as number) <= seconds);
  }
  return {
    name,
    fixed: periods.length === 1,
    at: (seconds) => periods[indexAt(seconds)] as Period,
    meaningOf(abbreviation, seconds) {
      const matches = (period: Period) => period.abbreviation === abbreviation;
      return periods.slice(0, indexAt(seconds) + 1).findLast(matches) ?? periods.find(matches);
    },
  };
}

const NAME = '(<[^>]*>|[^<\\d,+-][^\\d,+-]*)';
const OFFSET = '([+-]?\\d+(?::\\d+){0,2})';
const RULE = `,(M\\d+\\.[1-5]\\.[0-6]|J?\\d+)(?:/${OFFSET})?`;
const POSIX_ZONE = new RegExp(`^${NAME}?${OFFSET}(?:${NAME}${OFFSET}?(?:${RULE}${RULE})?)?$`);

function posixSeconds(text: string): number {
  const [hours = 0, minutes = 0, seconds = 0] = text.split(':').map((part) => Math.abs(Number(part)));
  if (hours > 167 || minutes > 59 || seconds > 60) return Number.NaN;
  return (text.startsWith('-') ? -1 : 1) * (hours * 3600 + minutes * 60 + seconds);
}

function ruleDay(rule: string, year: number): number {
  const [first = 0, week = 0, weekday = 0] = rule.replace(/^[MJ]/, '').split('.').map(Number);
  if (rule.startsWith('J')) return first < 60 ? daysFromCivil(year, 1, first) : daysFromCivil(year, 3, first - 59);
  if (!rule.startsWith('M')) return daysFromCivil(year, 1, first + 1);
  const start = daysFromCivil(year, first, 1);
  const day = modulo(weekday - dayOfWeek(start), 7) + (week - 1) * 7;
  return start + (day < daysInMonth(year, first) ? day : day - 7);
}

/** Such as `UTC+3` or `CET-1CEST,M3.5.0,M10.5.0/3`, whose offsets count westward. */
function posixZone(name: string): Zone | undefined {
  const match = POSIX_ZONE.exec(name);
  if (!match) return undefined;
  const [, winterName = '', winterOffset = '', summerName, summerOffset] = match;
  const [startRule = 'M3.2.0', startTime = '2', endRule = 'M11.1.0', endTime = '2'] = match.slice(5);
  const bare = (text: string) => text.replace(/^<|>$/g, '');
  const offset = 0 - posixSeconds(winterOffset);
  const ahead = summerOffset ? 0 - posixSeconds(summerOffset) : offset + 3600;
  if (Number.isNaN(offset + ahead)) return undefined;
  if (!summerName) return fixedZone(offset, name, false, bare(winterName));
  const winter = { offset, abbreviation: bare(winterName), daylight: false };
  const summer = { offset: ahead, abbreviation: bare(summerName), daylight: true };
  return {
    name,
    fixed: false,
    at(seconds) {
      const [year] = civilFromDays(Math.floor((seconds + offset) / SECONDS_PER_DAY));
      const start = ruleDay(startRule, year) * SECONDS_PER_DAY + posixSeconds(startTime) - offset;
      const end = ruleDay(endRule, year) * SECONDS_PER_DAY + posixSeconds(endTime) - ahead;
      return (start < end ? seconds >= start && seconds < end : seconds >= start || seconds < end) ? summer : winter;
    },
  };
}

const zones = new LRUCache<string, Zone>({ max: 1024 });

export function findZone(name: string): Zone | undefined {
  if (name === 'UTC') return UTC;
  let zone = zones.get(name);
  if (zone || name.length > 255) return zone;
  // The library would also take an underscore for a slash.
  const entry = database().zone(name);
  zone = entry?.name?.toLowerCase() === name.toLowerCase() ? databaseZone(entry) : posixZone(name.toUpperCase());
  zones.set(name, zone);
  return zone;
}

export function findAbbreviation(word: string): Zone | undefined {
  const name = word.toUpperCase();
  const meaning = ABBREVIATIONS.get(name);
  if (!meaning) return undefined;
  if ('offset' in meaning) return fixedZone(meaning.offset, name, meaning.daylight);
  const zone = must(findZone(meaning.zone));
  return { name, fixed: false, follows: zone, at: (seconds) => zone.meaningOf?.(name, seconds) ?? zone.at(seconds) };
}

export const unknownZone = (name: string) =>
  new SqlError(SqlState.invalidParameterValue, `time zone "${name}" not recognized`);

const named = new LRUCache<string, Zone>({ max: 256 });

/** A zone as AT TIME ZONE names it, where an abbreviation comes first. */
export function requireZone(name: string): Zone {
  let zone = named.get(name);
  if (zone) return zone;
  zone = findAbbreviation(name) ?? findZone(name);
  if (!zone) throw unknownZone(name);
  named.set(name, zone);
  return zone;
}

export const periodAt = (zone: Zone, instant: Exact): Period => zone.at(Math.floor(Number(instant) / 1e6));

/** A wall-clock time that is skipped takes the offset from before the change, and a repeated one that from after. */
export function offsetOfLocal(zone: Zone, local: Exact): number {
  const seconds = Math.floor(Number(local) / 1e6);
  if (zone.follows) return zone.at(seconds - offsetOfLocal(zone.follows, local)).offset;
  const before = zone.at(seconds - SECONDS_PER_DAY).offset;
  if (zone.fixed) return before;
  const after = zone.at(seconds + SECONDS_PER_DAY).offset;
  return before === after || zone.at(seconds - after).offset === after ? after : before;
}

export const toLocal = (zone: Zone, instant: Exact): Exact =>
  isInfinite(instant) ? instant : addExact(instant, periodAt(zone, instant).offset * 1e6);

export const fromLocal = (zone: Zone, local: Exact): Exact =>
  isInfinite(local) ? local : addExact(local, offsetOfLocal(zone, local) * -1e6);
