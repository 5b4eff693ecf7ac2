// A transaction gets a number only if a user asks for one. It is a timestamp, so numbers rise across the cluster.
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { int8 } from '../../catalog/types/integer.ts';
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

statementFn('txid_current', [], int8, numberOf);

statementFn('txid_current_if_assigned', [], int8, function* (statement) {
  return statement.transaction.hasWritten ? yield* numberOf(statement) : (numbers.get(statement.transaction) ?? null);
});
