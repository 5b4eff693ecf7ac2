// pg_export_snapshot and SET TRANSACTION SNAPSHOT, between sessions on any nodes.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { text } from '../../catalog/types/text.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Snapshot } from '../cluster/snapshots.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';

/** The importer's node holds the horizon back only from its next heartbeat on. */
const HANDOVER_MS = 5000;

class Exports {
  readonly byId = new Map<string, Readonly<{ snapshot: Snapshot; database: Oid }>>();
}

const fetchExport = defineProcedure('snapshot.import', (node, id: string) => {
  const found = node.service(Exports).byId.get(id);
  if (!found) return null;
  const snapshot = found.snapshot.retain();
  node.host.clock.after(node.map.nodes.size > 1 ? HANDOVER_MS : 1, () => snapshot.release());
  const { version, objects } = snapshot.catalog;
  return {
    timestamp: snapshot.timestamp,
    database: found.database,
    version,
    objects: [...objects.entries()],
  };
});

function exportSnapshot({ session, node, transaction, snapshot, database }: Statement): string {
  if (session.savepoints.length > 0)
    throw new SqlError(SqlState.activeSqlTransaction, 'cannot export a snapshot from a subtransaction');
  const { byId } = node.service(Exports);
  const id = `${node.host.randomBytes(8).toString('hex').toUpperCase().replace(/.{8}/, '$&-')}-1`;
  byId.set(id, { snapshot: snapshot.retain(), database });
  transaction.onEnd(() => {
    byId.delete(id);
    snapshot.release();
  });
  return id;
}

fn('pg_export_snapshot', [], text, (env) => exportSnapshot(env as Statement), {
  volatility: 'volatile',
  needsSession: true,
});

export function* importSnapshot({ transaction, savepoints, node, database }: Session, id: string): Task<void> {
  if (transaction.hasRead || savepoints.length > 0)
    throw new SqlError(SqlState.activeSqlTransaction, 'SET TRANSACTION SNAPSHOT must be called before any query');
  if (transaction.isolation === 'read committed') {
    const message = 'a snapshot-importing transaction must have isolation level SERIALIZABLE or REPEATABLE READ';
    throw new SqlError(SqlState.featureNotSupported, message);
  }
  const found = (yield* wait(askAll(node, fetchExport, id))).find((answer) => answer);
  if (!found) throw new SqlError(SqlState.invalidParameterValue, `invalid snapshot identifier: "${id}"`);
  if (found.database !== database)
    throw new SqlError(SqlState.featureNotSupported, 'cannot import a snapshot from a different database');
  transaction.adopt(node.snapshots.hold(found.timestamp, Catalog.empty.with(found.objects, found.version)));
}
