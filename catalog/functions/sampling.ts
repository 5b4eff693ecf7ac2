// TABLESAMPLE. Whether a row is in a sample follows from its id and the seed, so each fragment can decide alone.
import type { Env } from '../env.ts';
import { SqlError, SqlState } from '../errors.ts';
import { hashKey } from '../schema/placement.ts';
import { defineForm } from './forms.ts';

/** `hashKey` gives 31 bits. */
const HASHES = 2 ** 31;

/** Takes the number of a row or of a block of rows, a percentage, and a seed: `false` for one that changes. */
export const IN_SAMPLE = defineForm(
  'in sample',
  3,
  { volatility: 'stable' },
  () => (unit: number, percent: number | null, seed: number | false | null, env: Env) => {
    if (percent === null || !(percent >= 0 && percent <= 100))
      throw new SqlError(SqlState.invalidTablesampleArgument, 'sample percentage must be between 0 and 100');
    if (seed === null)
      throw new SqlError(SqlState.invalidTablesampleRepeat, 'TABLESAMPLE REPEATABLE parameter cannot be null');
    return hashKey(`${seed === false ? env.statementTime : seed}:${unit}`) < (HASHES * percent) / 100;
  },
);
