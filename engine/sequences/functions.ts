import { fn } from '../../catalog/functions/function.ts';
import type { Privilege } from '../../catalog/schema/access.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { hasOnAnyColumn, isSuperuser, requirePrivilege } from '../../catalog/schema/privileges.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { currentValue, lastValue, nextValue, positionOf, requireSequence, setValue } from './values.ts';

const onSession = { volatility: 'volatile', needsSession: true } as const;

/** An identity column takes its values with no more than the right to insert. */
function permitted(statement: Statement, oid: Oid, ...privileges: Privilege[]): Oid {
  if (isSuperuser(statement)) return oid;
  const sequence = requireSequence(statement, oid);
  const table = sequence.ownedBy?.identity && privileges.length > 1 && statement.catalog.find(sequence.ownedBy.table);
  if (!table || !hasOnAnyColumn(statement, table, 'INSERT')) requirePrivilege(statement, sequence, ...privileges);
  return oid;
}

statementFn('nextval', [regclass], int8, (oid, statement) =>
  nextValue(statement, permitted(statement, oid, 'USAGE', 'UPDATE')),
);
statementFn('setval', [regclass, int8], int8, (oid, value, statement) =>
  setValue(statement, permitted(statement, oid, 'UPDATE'), value, true),
);
statementFn('setval', [regclass, int8, bool], int8, (oid, value, called, statement) =>
  setValue(statement, permitted(statement, oid, 'UPDATE'), value, called),
);
fn(
  'currval',
  [regclass],
  int8,
  (oid, env) => currentValue(env as Statement, permitted(env as Statement, oid, 'USAGE', 'SELECT')),
  onSession,
);
fn('lastval', [], int8, (env) => lastValue(env as Statement), onSession);

statementFn('pg_sequence_last_value', [regclass], int8, function* (oid, statement) {
  const { last, called } = yield* positionOf(
    statement,
    requireSequence(statement, permitted(statement, oid, 'USAGE', 'SELECT')),
  );
  return called ? last : null;
});
