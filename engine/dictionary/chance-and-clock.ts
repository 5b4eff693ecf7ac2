// Functions that read the node's clock or the session's random numbers.
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { UNIX_EPOCH } from '../../catalog/types/calendar.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { formatTimestamp } from '../../catalog/types/datetime-output.ts';
import { sessionZone } from '../../catalog/types/datetime-settings.ts';
import { float8 } from '../../catalog/types/float.ts';
import { voidType } from '../../catalog/types/pseudo.ts';
import { text } from '../../catalog/types/text.ts';
import { periodAt } from '../../catalog/types/time-zone.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';

const onSession = { volatility: 'volatile', needsSession: true } as const;

export const clockOf = (env: Env) =>
  Math.round(((env as Statement).node.host.clock.wallMs() - UNIX_EPOCH * 1000) * 1000);

fn('clock_timestamp', [], timestamptz, clockOf, onSession);
fn(
  'timeofday',
  [],
  text,
  (env) => formatTimestamp(clockOf(env), 'Postgres, MDY', periodAt(sessionZone(env), clockOf(env))),
  onSession,
);

const word = (value: bigint) => BigInt.asUintN(64, value);
const rotate = (value: bigint, by: bigint) => word((value << by) | (value >> (64n - by)));

function splitMix(state: bigint): bigint {
  const first = word((state ^ (state >> 30n)) * 0xbf58476d1ce4e5b9n);
  const second = word((first ^ (first >> 27n)) * 0x94d049bb133111ebn);
  return second ^ (second >> 31n);
}

/** xoroshiro128**, seeded as PostgreSQL seeds it, so that a seed gives the same numbers in both. */
function* seededNumbers(seed: number): Generator<number, never> {
  const start = BigInt(Math.trunc((2 ** 52 - 1) * seed));
  let [a = 0n, b = 0n] = [1n, 2n].map((step) => splitMix(word(start + step * 0x9e3779b97f4a7c15n)));
  for (;;) {
    yield Number(word(rotate(word(a * 5n), 7n) * 9n) >> 12n) / 2 ** 52;
    const mixed = a ^ b;
    [a, b] = [rotate(a, 24n) ^ mixed ^ word(mixed << 16n), rotate(mixed, 37n)];
  }
}

const seeded = new WeakMap<Session, Iterator<number, never>>();

fn('random', [], float8, (env) => seeded.get((env as Statement).session)?.next().value ?? Math.random(), onSession);
fn(
  'setseed',
  [float8],
  voidType,
  (seed, env) => {
    if (!(Math.abs(seed) <= 1)) {
      throw new SqlError(SqlState.invalidParameterValue, `setseed parameter ${seed} is out of allowed range [-1,1]`);
    }
    seeded.set((env as Statement).session, seededNumbers(seed));
    return '';
  },
  onSession,
);
