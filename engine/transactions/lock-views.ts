// skerry.locks, pg_locks and pg_blocking_pids, over all the nodes that can be reached.

import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { ownerOfStorage } from '../../catalog/schema/storage-owners.ts';
import { arrayOf, arrayType } from '../../catalog/types/array.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { int2, int4, int8, oid } from '../../catalog/types/integer.ts';
import { xid } from '../../catalog/types/system.ts';
import { text } from '../../catalog/types/text.ts';
import type { LockName } from '../../storage/store/table-locks.ts';
import type { StoreTransaction } from '../../storage/store/transaction.ts';
import { wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { type Statement, statementFn } from '../session/statement.ts';
import { storageOfTree } from '../tables/layout.ts';
import { processOf } from './deadlocks.ts';

const TABLE_MODES =
  'AccessShare RowShare RowExclusive ShareUpdateExclusive Share ShareRowExclusive Exclusive AccessExclusive'.split(' ');
const ROW_MODES = ['For Key Share', 'For Share', 'For No Key Update', 'For Update'];
const EPOCH_MS = Date.UTC(2000, 0, 1);

/** A lock on a name, a wait, or all of a transaction's row locks of one mode in one tree. */
interface Lock {
  readonly type: 'table' | 'advisory' | 'row';
  readonly name?: LockName;
  readonly tree?: string;
  /** Not kept in memory for row locks that have spilled. */
  readonly mode?: string;
  readonly rows?: number;
  readonly wait?: Readonly<{ since: number; blockers: number[] }>;
}

const lockOnName = (name: LockName, mode: number): Lock => ({
  type: typeof name === 'string' ? 'advisory' : 'table',
  name,
  mode: `${TABLE_MODES[mode - 1]}Lock`,
});

function* locksOf({ tableHolds, versions, holds, overflow, waiting }: StoreTransaction): Generator<Lock> {
  for (const { table, mode } of tableHolds) yield lockOnName(table, mode);
  const groups = new Map<string, Lock & { rows: number }>();
  const count = (tree: string, mode: string | undefined, rows: number) =>
    groups.set(`${tree} ${mode}`, { type: 'row', tree, mode, rows: rows + (groups.get(`${tree} ${mode}`)?.rows ?? 0) });
  for (const { entry, mode } of [...versions, ...holds]) count(entry.delta.name, ROW_MODES[mode], 1);
  for (const [delta, runs] of overflow?.spill.runs ?? [])
    for (const run of runs) count(delta.name, undefined, run.count);
  yield* groups.values();
  if (!waiting) return;
  const { name, mode, key } = waiting.target;
  const wait = {
    since: (waiting.sinceWall - EPOCH_MS) * 1000,
    blockers: waiting.blockers().map(({ id }) => processOf(id)),
  };
  yield key === undefined
    ? { ...lockOnName(name, mode), wait }
    : { type: 'row', name, mode: ROW_MODES[mode], rows: 1, wait };
}

const listLocks = defineProcedure('locks.list', (node, _: null) =>
  [...node.stores.values()].flatMap((store) =>
    [...store.transactions.values()].flatMap((owner) =>
      [...locksOf(owner)].map((lock) => ({
        ...lock,
        node: node.name,
        store: store.id,
        transaction: owner.id,
        pid: processOf(owner.id),
      })),
    ),
  ),
);

const allLocks = async (env: unknown) => (await askAll((env as Statement).node, listLocks, null)).flat();

function objectOf(catalog: Catalog, { name, tree }: Lock): Oid | undefined {
  if (!tree) return typeof name === 'number' ? name : undefined;
  const { table } = ownerOfStorage(catalog, storageOfTree(tree)) ?? {};
  return table?.placement.rows === storageOfTree(tree) ? table.oid : undefined;
}

const advisoryKey = ({ name }: Lock): number[] => (typeof name === 'string' ? name.split(' ').map(Number) : []);

defineSystemTable({
  schema: 'skerry',
  name: 'locks',
  columns: {
    node: text,
    store: text,
    pid: int4,
    transaction: text,
    lock_type: text,
    schema_name: text,
    table_name: text,
    advisory_key: text,
    mode: text,
    row_count: int8,
    granted: bool,
    waiting_since: timestamptz,
    blocked_by: arrayType(int4),
  },
  rows: async (env) =>
    (await allLocks(env)).flatMap((lock) => {
      const object = env.catalog.find(objectOf(env.catalog, lock) ?? 0);
      // An index entry is locked along with its row.
      if (lock.tree && !object) return [];
      const [, high = 0, low = 0, form] = advisoryKey(lock);
      return {
        ...lock,
        lock_type: lock.type,
        schema_name: object && env.catalog.find(object.parent)?.name,
        table_name: object?.name,
        advisory_key:
          form === 1
            ? String(BigInt.asIntN(64, (BigInt(high) << 32n) + BigInt(low)))
            : form
              ? `${high | 0},${low | 0}`
              : null,
        row_count: lock.rows,
        granted: !lock.wait,
        waiting_since: lock.wait?.since,
        blocked_by: lock.wait && arrayOf(lock.wait.blockers),
      };
    }),
});

defineSystemTable({
  schema: 'pg_catalog',
  name: 'pg_locks',
  columns: {
    locktype: text,
    database: oid,
    relation: oid,
    page: int4,
    tuple: int2,
    virtualxid: text,
    transactionid: xid,
    classid: oid,
    objid: oid,
    objsubid: int2,
    virtualtransaction: text,
    pid: int4,
    mode: text,
    granted: bool,
    fastpath: bool,
    waitstart: timestamptz,
  },
  async rows(env) {
    // As in PostgreSQL, a row lock shows only while it is waited for, and a table's lock shows once.
    const shown = (await allLocks(env)).filter(({ type, wait }) => type !== 'row' || wait);
    const distinct = new Map(shown.map((lock) => [[lock.transaction, lock.name, lock.mode, !lock.wait].join(), lock]));
    return [...distinct.values()].map((lock) => {
      const relation = objectOf(env.catalog, lock);
      const schema = env.catalog.find(env.catalog.find(relation ?? 0)?.parent ?? 0);
      const [database = schema?.parent, classid, objid, objsubid] = advisoryKey(lock);
      return {
        locktype: { table: 'relation', row: 'tuple', advisory: 'advisory' }[lock.type],
        database,
        relation,
        classid,
        objid,
        objsubid,
        virtualtransaction: lock.transaction,
        pid: lock.pid,
        mode: lock.type === 'row' ? 'ExclusiveLock' : lock.mode,
        granted: !lock.wait,
        fastpath: false,
        waitstart: lock.wait?.since,
      };
    });
  },
});

statementFn('pg_blocking_pids', [int4], arrayType(int4), function* (pid, statement) {
  const locks = yield* wait(allLocks(statement));
  return arrayOf([...new Set(locks.flatMap((lock) => (lock.pid === pid ? (lock.wait?.blockers ?? []) : [])))]);
});
