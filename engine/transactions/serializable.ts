// A SERIALIZABLE transaction has each store note what it reads there (`storage/store/read-set.ts`).
import { groupBy } from '../../catalog/group-by.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Statement } from '../session/statement.ts';

/** Joins the stores of tables that a statement is about to read. Its reads then go to their primaries. */
export function* declareReads(statement: Statement, tables: Iterable<Oid>): Task<void> {
  const { transaction, catalog, number, snapshot } = statement;
  // One that only reads sees a prefix of the serial order, and so needs no check.
  if (transaction.readOnly && !transaction.hasWritten) return;
  const places = [...tables].flatMap((oid) => {
    const table = transaction.tablesRead.has(oid) ? undefined : catalog.find(oid);
    return table?.kind === 'table' ? table.placement.fragments.map(({ store }) => ({ store, oid })) : [];
  });
  if (places.length === 0) return;
  const joining = [...groupBy(places, ({ store }) => store)].map(async ([store, here]) =>
    transaction.write(store, {
      statement: number,
      snapshot: snapshot.timestamp,
      reads: here.map(({ oid }) => oid),
      writes: [],
    }),
  );
  yield* wait(Promise.all(joining));
  for (const { oid } of places) transaction.tablesRead.add(oid);
}
