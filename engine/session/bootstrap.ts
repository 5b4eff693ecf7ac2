import { BOOTSTRAP_ROLE, publicSchema } from '../../catalog/schema/builtins.ts';
import { FIRST_USER_OID, type Oid } from '../../catalog/schema/objects.ts';
import { Settings } from '../../catalog/settings.ts';
import { type Interrupt, runTask, type Task } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { createObject } from '../commands/catalog-changes.ts';
import { StaleCatalog } from '../transactions/stale-catalog.ts';
import { Session } from './session.ts';
import { beginStatement, type Statement } from './statement.ts';

export const FIRST_DATABASE: Oid = 5;

/** Runs the node's own work as one transaction, with a superuser's rights. */
export async function runAsSystem<T>(
  node: Node,
  work: (statement: Statement) => Task<T>,
  database = FIRST_DATABASE,
  interrupt?: Interrupt,
): Promise<T> {
  const session = new Session(node, database, BOOTSTRAP_ROLE, new Settings());
  function* transaction(): Task<T> {
    session.startClock();
    const statement = yield* beginStatement(session);
    try {
      const result = yield* work(statement);
      yield* statement.finish();
      yield* session.commit();
      return result;
    } finally {
      statement.close();
      session.close();
    }
  }
  return runTask(transaction(), interrupt);
}

/** Gives a new cluster its first role, database and schema. `password` is asked for only then. */
export async function bootstrap(node: Node, password: () => string): Promise<void> {
  if (!node.authority || node.authority.catalog.objects.size > 0) return;
  await runAsSystem(node, function* (statement) {
    const owned = { owner: BOOTSTRAP_ROLE, parent: 0 };
    yield* createObject(statement, {
      ...owned,
      kind: 'role',
      oid: BOOTSTRAP_ROLE,
      name: 'postgres',
      superuser: true,
      password: password(),
    });
    yield* createObject(statement, { ...owned, kind: 'database', oid: FIRST_DATABASE, name: 'postgres' });
    yield* createObject(statement, publicSchema(FIRST_USER_OID, FIRST_DATABASE));
  });
}

/** Runs the node's own DDL, again if another node changed the same definitions meanwhile. */
export async function changeCatalog<T>(node: Node, database: Oid, work: (statement: Statement) => Task<T>): Promise<T> {
  for (;;) {
    try {
      return await runAsSystem(node, work, database);
    } catch (error) {
      if (!(error instanceof StaleCatalog)) throw error;
    }
  }
}
