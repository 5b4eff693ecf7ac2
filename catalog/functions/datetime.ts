import { SqlError, SqlState } from '../errors.ts';
import { checkDate, date, isInfinite, joinTimestamp, splitTimestamp, timestamp } from '../types/datetime.ts';
import { int4 } from '../types/integer.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, operator } from './function.ts';

defineComparisons(date);
defineComparisons(timestamp);
defineCast(date, timestamp, 'implicit', (days) => joinTimestamp(days, 0));
defineCast(timestamp, date, 'assignment', (micros) => (isInfinite(micros) ? micros : splitTimestamp(micros)[0]));

operator('+', [date, int4], date, (days, more) => checkDate(days + more));
operator('+', [int4, date], date, (more, days) => checkDate(days + more));
operator('-', [date, int4], date, (days, fewer) => checkDate(days - fewer));
operator('-', [date, date], int4, (a, b) => {
  if (!Number.isFinite(a - b)) throw new SqlError(SqlState.datetimeFieldOverflow, 'cannot subtract infinite dates');
  return a - b;
});
