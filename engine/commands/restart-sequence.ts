import { invalidParameter } from '../../catalog/errors.ts';
import type { Sequence } from '../../catalog/schema/sequence.ts';
import type { Exact } from '../../catalog/types/exact.ts';
import type { Task } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';
import { newOid, replaceObject } from './catalog-changes.ts';
import type { Parameters } from './sequences.ts';

export function* restartSequence(statement: Statement, sequence: Sequence, at = sequence.start): Task<void> {
  checkWithin(sequence, 'RESTART', at);
  const counter = yield* newOid(statement);
  yield* replaceObject(statement, { ...sequence, counter, origin: { last: at, called: false } });
}

export function checkWithin({ min, max }: Pick<Parameters, 'min' | 'max'>, what: string, value: Exact): void {
  if (value < min) throw invalidParameter(`${what} value (${value}) cannot be less than MINVALUE (${min})`);
  if (value > max) throw invalidParameter(`${what} value (${value}) cannot be greater than MAXVALUE (${max})`);
}
