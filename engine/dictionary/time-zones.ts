import type { Env } from '../../catalog/env.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { interval, makeInterval } from '../../catalog/types/interval.ts';
import { text } from '../../catalog/types/text.ts';
import { findAbbreviation, findZone, periodAt, UTC, type Zone, zoneNames } from '../../catalog/types/time-zone.ts';
import { ABBREVIATIONS } from '../../catalog/types/zone-abbreviations.ts';

const columns = { abbrev: text, utc_offset: interval, is_dst: bool };

function currentRow(env: Env, zone: Zone = UTC) {
  const { abbreviation, offset, daylight } = periodAt(zone, env.transactionTime);
  return { abbrev: abbreviation, utc_offset: makeInterval(0, 0, offset * 1e6), is_dst: daylight };
}

defineSystemTable({
  schema: 'pg_catalog',
  name: 'pg_timezone_names',
  columns: { name: text, ...columns },
  rows: (env) => zoneNames().map((name) => ({ name, ...currentRow(env, findZone(name)) })),
});

defineSystemTable({
  schema: 'pg_catalog',
  name: 'pg_timezone_abbrevs',
  columns,
  rows: (env) =>
    [...ABBREVIATIONS.keys()].sort().map((abbrev) => ({ ...currentRow(env, findAbbreviation(abbrev)), abbrev })),
});
