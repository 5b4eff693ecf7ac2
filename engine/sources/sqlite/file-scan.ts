// Reads SQLite files through worker processes: on every node that has some, and on several workers of each.

import type { SqlError } from '../../../catalog/errors.ts';
import { groupBy } from '../../../catalog/group-by.ts';
import type { Server } from '../../../catalog/schema/foreign.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import type { Value } from '../../../catalog/types/type.ts';
import type { SourceQuery } from '../../../storage/sources/query.ts';
import type { ScanReply } from '../../../storage/sources/sqlite/protocol.ts';
import { Shares } from '../../../storage/sources/sqlite/shares.ts';
import { type Lease, PARALLELISM } from '../../../storage/sources/sqlite/workers.ts';
import { Unavailable } from '../../../storage/sources/unavailable.ts';
import { type Stream, wait } from '../../../storage/stream.ts';
import { Unreachable } from '../../cluster/channel.ts';
import { interleave } from '../../executor/interleave.ts';
import type { Statement } from '../../session/statement.ts';
import { lockTimeout } from '../servers.ts';
import { pieceOf, type SourceFile } from '../wrapper.ts';
import { workerFor } from './files.ts';
import { leaseOn, Site } from './site.ts';

const MAX_FILES_PER_REQUEST = 128;
/** Another node is not asked for a second worker for fewer files than this. */
const MANY_FILES = 16;
const NAMED_IN_MESSAGE = 3;

export function unavailableFiles(files: readonly SourceFile[]): SqlError {
  const named = files.slice(0, NAMED_IN_MESSAGE).map((file) => `${pieceOf(file)}: ${file.problem}`);
  const more = files.length > named.length ? `; and ${files.length - named.length} more files` : '';
  const error = new Unavailable(
    pieceOf(files[0] as SourceFile),
    files[0]?.problem ?? '',
    `cannot read ${named.join('; ')}${more}`,
  );
  error.fields.hint =
    'SET skerry.partial_results = on answers without it. CALL skerry.refresh(schema_name) forgets files that are gone for good.';
  return error;
}

let lastCursor = 0;
const ignore = () => {};

export class FileScan {
  /** Files whose aggregates the engine must compute. */
  readonly inexact: SourceFile[] = [];

  constructor(
    private readonly statement: Statement,
    private readonly server: Server,
    private readonly query: SourceQuery,
    private readonly args: readonly Value[],
  ) {}

  *read(files: readonly SourceFile[]): Stream {
    const { node: here } = this.statement;
    const extra: Lease[] = [];
    try {
      const streams = [...groupBy(files, ({ node }) => node)].flatMap(([node, queue]) => {
        const workers = [workerFor(this.statement, this.server, node)];
        const wanted = !this.server.files
          ? 1
          : node === here.name
            ? Math.min(queue.length, PARALLELISM)
            : queue.length < MANY_FILES
              ? 1
              : 2;
        while (workers.length < wanted) {
          const worker = node === here.name ? here.service(Site).workers.spare() : leaseOn(here, node);
          if (!worker) break;
          workers.push(worker);
          extra.push(worker);
        }
        const shares = new Shares(queue, workers.length);
        return workers.map((worker, i) => this.#drain(worker, node, shares, i));
      });
      yield* streams.length === 1 ? (streams[0] as Stream) : interleave(streams);
    } finally {
      for (const worker of extra) worker.release();
    }
  }

  /** Shares one large table among idle workers, if they can all be shown to have the same snapshot of it. */
  *readInParts(file: SourceFile): Stream {
    const { statement } = this;
    const main = workerFor(statement, this.server, file.node);
    const { workers } = statement.node.service(Site);
    const helpers = Array.from(
      { length: file.node === statement.node.name ? PARALLELISM - 1 : 0 },
      () => workers.spare() ?? [],
    ).flat();
    const hold = (worker: Lease) =>
      worker.call('hold', { path: file.path, timeoutMs: 0, patient: true }).catch(() => null);
    const agree = async () => {
      // If a helper finds no change between a moment before the main snapshot and one after, it has that snapshot.
      const before = await Promise.all(helpers.map(hold));
      await Promise.all(helpers.map((helper) => helper.call('end', null)));
      const isFresh = (await hold(main)) !== null;
      const after = await Promise.all(helpers.map(hold));
      return isFresh && before.every((mark, i) => mark !== null && mark === after[i]);
    };
    try {
      if (helpers.length > 0 && (yield* wait(agree()))) {
        const all = [main, ...helpers];
        return yield* interleave(
          all.map((worker, i) =>
            this.#drain(worker, file.node, new Shares<SourceFile>([{ ...file, part: [i, all.length] }], 1), 0),
          ),
        );
      }
    } finally {
      for (const helper of helpers) helper.release();
    }
    yield* this.read([file]);
  }

  *#drain(worker: Lease, node: NodeName, shares: Shares<SourceFile>, place: number): Stream {
    const take = () => shares.take(place, MAX_FILES_PER_REQUEST);
    const { statement, query, args } = this;
    const common = {
      total: shares.total,
      query,
      args,
      isGlob: this.server.files !== undefined,
      timeoutMs: lockTimeout(statement),
      patient: !statement.missing,
    };
    const cursor = ++lastCursor;
    let done = true;
    try {
      for (let files = take(); files.length > 0; files = take()) {
        done = false;
        for (let next: Promise<ScanReply> = worker.call('scan', { ...common, cursor, files }); !done; ) {
          const reply = yield* wait(next);
          done = reply.done;
          if (!done) {
            next = worker.call('fetch', cursor);
            next.catch(ignore);
          }
          this.inexact.push(...(reply.inexact as SourceFile[]));
          if (reply.rows.length > 0) yield reply.rows;
        }
      }
    } catch (error) {
      if (error instanceof Unavailable)
        throw unavailableFiles([{ node, path: error.piece, source: '', problem: error.reason }]);
      if (!(error instanceof Unreachable)) throw error;
      throw new Unreachable(node, `files of server "${this.server.name}" are on node ${node}, which cannot be reached`);
    } finally {
      if (!done) worker.call('close', cursor).catch(ignore);
    }
  }
}
