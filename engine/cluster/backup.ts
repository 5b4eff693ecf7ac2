// CALL skerry.backup(dir). Each store's primary sends its base and the log after it, and the client's node leaves out
// of that log whatever committed after one snapshot. So the backup is what a crash at that instant would have left.

import { SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { type NodeName, type StoreId, SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import { text } from '../../catalog/types/text.ts';
import { batchBytes } from '../../storage/footprint.ts';
import { type Clock, type Disk, nextTurn } from '../../storage/host.ts';
import { BaseImage, BaseLoader, type ImagePart, storeFolder } from '../../storage/store/base-image.ts';
import { entriesIn, Log, type LogBatch, type LogPosition } from '../../storage/store/log.ts';
import type { LogRecord } from '../../storage/store/records.ts';
import type { Timestamp, TransactionId } from '../../storage/store/tree.ts';
import { wait } from '../../storage/stream.ts';
import { writeFailure } from '../../storage/write-failure.ts';
import { skerryProcedure } from '../routines/builtin-procedures.ts';
import { Progress } from '../session/progress.ts';
import type { Node } from './node.ts';
import { defineProcedure } from './procedure.ts';
import { settleCommitsUpTo } from './reads.ts';

export const MANIFEST_FILE = 'backup.json';
const BATCH_BYTES = 2 ** 20;

export interface Extent {
  readonly from: LogPosition;
  readonly end: LogPosition;
}

/** Written last, so a backup that has it is whole. */
export interface Manifest {
  readonly takenAt: string;
  /** The records that each store's log must hold. */
  readonly stores: Readonly<Record<StoreId, Extent>>;
  readonly counters: Readonly<Record<string, number>>;
}

/** Writes one store of a backup. */
class StoreWriter {
  readonly #loader: BaseLoader;
  readonly #log: Log<LogRecord>;
  readonly #undecided = new Set<TransactionId>();

  constructor(
    disk: Disk,
    clock: Clock,
    store: StoreId,
    private readonly snapshot: Timestamp,
    private readonly from: LogPosition,
    private readonly progress: Progress,
  ) {
    disk.remove(storeFolder(store));
    this.#loader = new BaseLoader(disk, store);
    this.#log = new Log(disk, clock, storeFolder(store), from, () => {});
  }

  async add(part: ImagePart | LogBatch): Promise<void> {
    this.progress.advance('bytes' in part ? part.bytes.length : 'rows' in part ? batchBytes(part.rows) : 0);
    if (!('bytes' in part)) return this.#loader.add(part);
    for (const record of entriesIn<LogRecord>(part)) {
      if ('timestamp' in record && (record.timestamp ?? 0) > this.snapshot) continue;
      if ('timestamp' in record) this.#undecided.delete(record.id);
      else this.#undecided.add(record.id);
      this.#log.append(record);
    }
    await this.#log.sync();
  }

  async finish(): Promise<Extent> {
    for (const id of this.#undecided) this.#log.append({ kind: 'finish', id, timestamp: null });
    await Promise.all([this.#log.sync(), this.#loader.finish()]);
    return { from: this.from, end: this.#log.end };
  }

  close(): void {
    this.#loader.close();
    this.#log.close().catch(() => {});
  }
}

/** A store on its way to this node. After a failover the new primary begins again, under a name of its own. */
interface Arrival {
  begin(from: LogPosition): StoreWriter;
  sender?: string;
  writer?: StoreWriter;
}

class Arrivals {
  readonly byId = new Map<string, Arrival>();
}

const inBackupFolder = (error: unknown): never => {
  throw error instanceof SqlError ? error : writeFailure(error, 'the backup');
};

const deliver = defineProcedure(
  'backup.deliver',
  (node, [id, sender, part]: [string, string, LogPosition | ImagePart | LogBatch]) =>
    (async () => {
      const arrival = node.service(Arrivals).byId.get(id);
      if (arrival && typeof part === 'number') {
        arrival.writer?.close();
        Object.assign(arrival, { sender, writer: arrival.begin(part) });
      } else if (arrival?.sender === sender) await arrival.writer?.add(part as ImagePart | LogBatch);
      else throw new SqlError(SqlState.queryCanceled, 'the backup was called off');
    })().catch(inBackupFolder),
);

const sendStore = defineProcedure(
  'backup.send',
  async (node, [name, snapshot, to, id]: [StoreId, Timestamp, NodeName, string]) => {
    const store = node.store(name);
    node.copies.of(name).requireWhole();
    const sender = node.host.randomBytes(8).toString('hex');
    const send = async (part: LogPosition | ImagePart | LogBatch) => {
      await Promise.all([node.call(to, deliver, [id, sender, part]), nextTurn(node.host.clock)]);
      if (store.trees.failure) throw store.trees.failure;
    };
    store.trees.checkReadable(snapshot);
    // While it is open no checkpoint completes, so the log keeps all that follows it.
    const image = new BaseImage(node.host.disk, name);
    try {
      const end = await settleCommitsUpTo(store, snapshot);
      await send(image.replayFrom);
      // A restore makes one node, which has every order of the rows.
      for (const part of image.parts({ position: 0, copies: 1 })) await send(part);
      for (let next = image.replayFrom; next < end; ) {
        for (const batch of store.log.batchesFrom(next, BATCH_BYTES)) {
          await send(batch);
          next = batch.end;
        }
      }
    } finally {
      image.close();
    }
  },
);

async function writeManifest(node: Node, disk: Disk, stores: Manifest['stores']): Promise<void> {
  const counters: Record<string, number> = {};
  for (const name of node.map.counters)
    counters[name] = Number((await node.options.coordinator.get(`counters/${name}`))?.value);
  const manifest: Manifest = { takenAt: new Date(node.host.clock.wallMs()).toISOString(), stores, counters };
  const file = disk.openFile(MANIFEST_FILE);
  file.write(Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`), 0);
  await file.sync().finally(() => file.close());
}

skerryProcedure('backup', [text], function* (folder, statement) {
  const { node, snapshot, transaction } = statement;
  const { host } = node;
  if (!host.createFolder) throw unsupported('a backup on this host');
  const disk = host.createFolder(folder);
  const { timestamp, catalog } = snapshot;
  const inUse = catalog.all('table').flatMap(({ placement }) => placement.fragments.map(({ store }) => store));
  const stores: Record<StoreId, Extent> = {};
  const progress = new Progress(statement, 'backing up', undefined, 'bytes');
  const { byId } = node.service(Arrivals);
  for (const store of new Set([SYSTEM_STORE, ...inUse])) {
    const id = `${transaction.id} ${store}`;
    const arrival: Arrival = { begin: (from) => new StoreWriter(disk, host.clock, store, timestamp, from, progress) };
    byId.set(id, arrival);
    try {
      yield* wait(node.callStore(store, sendStore, [store, timestamp, node.name, id]));
      stores[store] = yield* wait((arrival.writer as StoreWriter).finish().catch(inBackupFolder));
    } finally {
      byId.delete(id);
      arrival.writer?.close();
    }
  }
  yield* wait(writeManifest(node, disk, stores).catch(inBackupFolder));
});
