// The process that opens attached files. SQLite cannot be interrupted from JavaScript, so a statement is cancelled by
// killing this process, and a file that crashes SQLite takes only this process with it.

import { createHash } from 'node:crypto';
import { failureOf } from './failure.ts';
import { Images } from './images.ts';
import '../../../catalog/types/index.ts';
import { SqlError, SqlState } from '../../../catalog/errors.ts';
import { Unavailable } from '../unavailable.ts';
import { spellingOf } from './column-types.ts';
import { describeTables, sampleOf } from './describe.ts';
import { blameFile, MAX_OPEN_FILES, OpenFiles, type SqliteFile } from './file.ts';
import type { Inspection, Reply, RequestName, Requests, ScanReply } from './protocol.ts';
import { Scan } from './scan.ts';
import { write, writeError } from './write.ts';

const CLOSE_IDLE_FILES_MS = 10_000;
const DROP_IDLE_IMAGES_MS = 60_000;

const files = new OpenFiles();
const images = new Images();
const scans = new Map<number, Scan>();
/** Files whose snapshot lasts until `end`. */
const held = new Map<string, SqliteFile>();
let writing: SqliteFile | undefined;

function fetch(cursor: number): ScanReply {
  const scan = scans.get(cursor);
  scans.delete(cursor);
  if (!scan) throw new SqlError(SqlState.invalidCursorState, 'the read of an attached file was cut short');
  const reply = scan.next();
  if (!reply.done) scans.set(cursor, scan);
  return reply;
}

function closeScans(): void {
  for (const scan of scans.values()) scan.close();
  scans.clear();
}

function inTransaction<T>(work: (file: SqliteFile) => T): T {
  // ON CONFLICT ROLLBACK, or a full disk, ends the file's transaction under us.
  if (!writing?.db.inTransaction)
    throw new SqlError(SqlState.transactionRollback, 'the attached file has rolled this transaction back');
  try {
    return work(writing);
  } catch (error) {
    throw writeError(writing.path, error);
  }
}

function fingerprintOf({ db }: SqliteFile): string {
  const schema = db.prepare('SELECT group_concat(sql, char(0)) FROM sqlite_schema').pluck().get();
  return createHash('sha256').update(String(schema)).digest('base64');
}

const handlers: { [Name in RequestName]: (request: Requests[Name][0]) => Requests[Name][1] | undefined } = {
  scan(request) {
    for (const { path } of request.isGlob ? [] : request.files)
      if (!held.has(path)) held.set(path, files.enter(path, request.timeoutMs, request.patient));
    scans.set(request.cursor, new Scan(files, images, request));
    return fetch(request.cursor);
  },
  fetch,
  hold({ path, timeoutMs, patient }) {
    if (held.has(path) || writing) return null;
    const file = files.enter(path, timeoutMs, patient);
    held.set(path, file);
    return file.mark;
  },
  close(cursor) {
    scans.get(cursor)?.close();
    scans.delete(cursor);
    return null;
  },
  inspect: ({ files: wanted, total, timeoutMs, patient, isGlob, describe }) =>
    wanted.map(({ path, known }): Inspection => {
      let file: SqliteFile | undefined;
      try {
        file = files.enter(path, timeoutMs, patient);
        const fingerprint = fingerprintOf(file);
        if (describe && total > MAX_OPEN_FILES && !images.find(path)) images.make(file);
        return { fingerprint, tables: describe && fingerprint !== known ? describeTables(file.db, isGlob) : undefined };
      } catch (error) {
        const blamed = blameFile(path, error) as Error;
        return { problem: blamed instanceof Unavailable ? blamed.reason : blamed.message };
      } finally {
        if (file) files.leave(file, total <= MAX_OPEN_FILES);
      }
    }),
  spelling({ path, table, column, timeoutMs, patient }) {
    const file = files.enter(path, timeoutMs, patient);
    try {
      const shape = file.shapeOf(table);
      const rows = shape ? sampleOf(file.db, table, shape, [column.remoteName ?? '']).sample : [];
      const values = rows.flatMap(([value = null]) => (value === null ? [] : [value]));
      return spellingOf(column.type, values, column.declared ?? '');
    } finally {
      files.leave(file, true);
    }
  },
  begin({ path, timeoutMs }) {
    writing = files.enter(path, timeoutMs, true, 'write');
    // A cursor that is still being read must not stop later statements of the transaction from writing.
    writing.db.unsafeMode(true);
    return null;
  },
  savepoint: (id) => inTransaction(({ db }) => void db.exec(`SAVEPOINT s${id}`)),
  rollBackTo: (id) =>
    inTransaction((file) => {
      file.db.exec(`ROLLBACK TO s${id}`);
      file.forget();
      return null;
    }),
  write: (request) => inTransaction((file) => write(file, request)),
  commit() {
    closeScans();
    return inTransaction(({ db }) => void db.exec('COMMIT'));
  },
  end() {
    closeScans();
    for (const file of [...held.values(), ...(writing ? [writing] : [])]) files.leave(file, true);
    held.clear();
    writing = undefined;
    return null;
  },
};

const idle = setTimeout(() => files.closeUnused(), CLOSE_IDLE_FILES_MS).unref();
const longIdle = setTimeout(() => images.dropUnused(), DROP_IDLE_IMAGES_MS).unref();

process.on('message', ([name, request]: [RequestName, never]) => {
  let reply: Reply;
  try {
    reply = { result: handlers[name](request) ?? null };
  } catch (error) {
    reply = { failure: failureOf(error) };
  }
  process.send?.(reply, undefined, undefined, () => {});
  idle.refresh();
  longIdle.refresh();
});
// Ctrl-C reaches the whole process group. The node decides when its workers end.
process.on('SIGINT', () => {});
