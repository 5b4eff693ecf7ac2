import { fn } from '../../catalog/functions/function.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { currentValue, lastValue, nextValue, positionOf, requireSequence, setValue } from './values.ts';

const onSession = { volatility: 'volatile', needsSession: true } as const;

statementFn('nextval', [regclass], int8, (oid, statement) => nextValue(statement, oid));
statementFn('setval', [regclass, int8], int8, (oid, value, statement) => setValue(statement, oid, value, true));
statementFn('setval', [regclass, int8, bool], int8, (oid, value, called, statement) =>
  setValue(statement, oid, value, called),
);
fn('currval', [regclass], int8, (oid, env) => currentValue(env as Statement, oid), onSession);
fn('lastval', [], int8, (env) => lastValue(env as Statement), onSession);

statementFn('pg_sequence_last_value', [regclass], int8, function* (oid, statement) {
  const { last, called } = yield* positionOf(statement, requireSequence(statement, oid));
  return called ? last : null;
});
