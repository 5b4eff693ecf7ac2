// A transaction gets a number only if a user asks for one. It is a timestamp, so numbers rise across the cluster.
import { defineComparisons } from '../../catalog/functions/function.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { int8 } from '../../catalog/types/integer.ts';
import { defineType } from '../../catalog/types/type.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { commitTimestamp } from '../cluster/snapshots.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import type { Transaction } from './transaction.ts';

const numbers = new WeakMap<Transaction, number>();

function* numberOf({ node, transaction }: Statement): Task<number> {
  const number = numbers.get(transaction) ?? (yield* wait(node.callStore(SYSTEM_STORE, commitTimestamp, null)));
  numbers.set(transaction, number);
  return number;
}

function* numberIfAssigned(statement: Statement): Task<number | null> {
  return statement.transaction.hasWritten ? yield* numberOf(statement) : (numbers.get(statement.transaction) ?? null);
}

const xid8 = defineType({ ...int8, oid: 5069, arrayOid: 271, name: 'xid8', displayName: 'xid8', category: 'U' });
defineComparisons(xid8);

for (const [name, type] of Object.entries({ txid_current: int8, pg_current_xact_id: xid8 })) {
  statementFn(name, [], type, numberOf);
  statementFn(`${name}_if_assigned`, [], type, numberIfAssigned);
}
