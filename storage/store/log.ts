import { crc32 } from 'node:zlib';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { decode, encode } from '../codec.ts';
import { type Clock, type Deferred, type Disk, type DiskFile, deferred } from '../host.ts';

/** A record's number. The first is 0. */
export type LogPosition = number;

/** Whole records, from `from` up to but excluding `end`, framed as they are on disk. */
export interface LogBatch {
  readonly from: LogPosition;
  readonly end: LogPosition;
  readonly bytes: Buffer;
}

const HEADER_BYTES = 8;
const SEGMENT_BYTES = 16 * 2 ** 20;
/** Zeros are written ahead of the records, so that most syncs need not also update the file's size. */
const PADDING = Buffer.alloc(256 * 1024);

/** Each record is its length, its CRC-32 and its bytes. Stops at the first that is torn, or at the padding. */
function* recordsIn(bytes: Buffer): Generator<Buffer> {
  for (let at = 0; at + HEADER_BYTES <= bytes.length; ) {
    const length = bytes.readUInt32LE(at);
    const payload = bytes.subarray(at + HEADER_BYTES, at + HEADER_BYTES + length);
    if (length === 0 || payload.length < length || crc32(payload) !== bytes.readUInt32LE(at + 4)) return;
    yield payload;
    at += HEADER_BYTES + length;
  }
}

const MARK_BYTES = 16;
const MARK_END = 0x6b72616d;

/**
 * Follows the records, until the next write covers it, and tells how many bytes before it had been synced. So damage
 * there is not taken for a torn write. It reads as a record of no length, and ends in a byte that is not padding.
 */
function syncMark(at: number, synced: number): Buffer {
  const mark = Buffer.alloc(MARK_BYTES);
  mark.writeUInt32LE(synced, 8);
  mark.writeUInt32LE(MARK_END, 12);
  mark.writeUInt32LE(crc32(mark.subarray(8), at), 4);
  return mark;
}

/** How much of a segment is known to have reached the disk. */
function syncedBytesOf(bytes: Buffer): number {
  const at = bytes.findLastIndex((byte) => byte !== 0) + 1 - MARK_BYTES;
  const synced = at < 0 ? 0 : bytes.readUInt32LE(at + 8);
  return synced > 0 && syncMark(at, synced).equals(bytes.subarray(at, at + MARK_BYTES)) ? synced : 0;
}

const damaged = (folder: string, how: string) =>
  new SqlError(SqlState.dataCorrupted, `the log in ${folder} is damaged: ${how}`);

const segmentName = (folder: string, start: LogPosition): string => `${folder}/${String(start).padStart(16, '0')}.log`;

export const segmentsIn = (disk: Disk, folder: string): LogPosition[] =>
  disk
    .list(folder)
    .flatMap((name) => (/^\d+\.log$/.test(name) ? Number.parseInt(name, 10) : []))
    .sort((a, b) => a - b);

export function* entriesIn<Entry>({ bytes }: LogBatch): Generator<Entry> {
  for (const payload of recordsIn(bytes)) yield decode(payload);
}

/** Removes the records from `end` on, from a log that is closed. */
export async function cutLog(disk: Disk, folder: string, end: LogPosition): Promise<void> {
  for (const start of segmentsIn(disk, folder).reverse()) {
    const name = segmentName(folder, start);
    let [position, length] = [start, 0];
    for (const payload of recordsIn(disk.read(name))) if (position++ < end) length += HEADER_BYTES + payload.length;
    const file = disk.openFile(name);
    file.truncate(length);
    await file.sync().finally(() => file.close());
    if (start <= end) return;
    disk.remove(name);
  }
}

/** An append-only log in segment files, each named by its first position. Appends that wait together share a sync. */
export class Log<Entry> {
  /** Where the next record goes. */
  end: LogPosition = 0;
  /** Records before these have reached the file, and the disk. */
  written: LogPosition;
  durable: LogPosition;
  bytesAppended = 0;
  /** Told of each batch before it is synced, so that other copies can sync it at the same time. */
  onWrite: ((batch: LogBatch) => void) | undefined;
  /** How many segments `trim` leaves behind, for a copy that has to catch up. */
  spareSegments = 0;
  readonly #segments: LogPosition[];
  #file: DiskFile;
  #offset = 0;
  #padded = 0;
  #synced = 0;
  #unwritten: Buffer[] = [];
  #nextSync: Deferred<void> | undefined;
  #flushing: Promise<void> | undefined;
  #failure: unknown;
  #rolls = false;

  /** Hands `replay` every record from `from` on, and cuts off a torn tail. */
  constructor(
    private readonly disk: Disk,
    private readonly clock: Clock,
    private readonly folder: string,
    from: LogPosition,
    replay?: (entry: Entry, position: LogPosition) => void,
  ) {
    const starts = segmentsIn(disk, folder);
    this.#segments = starts;
    const needed = starts.filter((_, i) => (starts[i + 1] ?? Infinity) > from);
    this.end = Math.min(needed[0] ?? from, from);
    for (const start of needed) {
      if (start !== this.end) throw damaged(folder, `records ${this.end} to ${start - 1} are missing`);
      this.#offset = 0;
      const bytes = disk.read(this.#nameOf(start));
      for (const payload of recordsIn(bytes)) {
        if (this.end >= from) replay?.(decode(payload), this.end);
        this.end++;
        this.#offset += HEADER_BYTES + payload.length;
      }
      if (this.#offset < syncedBytesOf(bytes))
        throw damaged(folder, `${this.#nameOf(start)} cannot be read from byte ${this.#offset}, which had been synced`);
    }
    if (this.end < from) throw damaged(folder, `it ends before record ${from}`);
    if (starts.length === 0) this.#segments.push(from);
    this.#file = disk.openFile(this.#nameOf(this.#segments.at(-1) as LogPosition));
    this.#file.truncate(this.#offset);
    this.#padded = this.#offset;
    this.written = this.end;
    // A process that crashed may have left records that only the kernel holds.
    this.durable = from;
  }

  /** The oldest record that is still kept. */
  get start(): LogPosition {
    return this.#segments[0] as LogPosition;
  }

  append(entry: Entry): LogPosition {
    const payload = encode(entry);
    const header = Buffer.allocUnsafe(HEADER_BYTES);
    header.writeUInt32LE(payload.length, 0);
    header.writeUInt32LE(crc32(payload), 4);
    this.#unwritten.push(header, payload);
    this.bytesAppended += HEADER_BYTES + payload.length;
    return this.end++;
  }

  /** Appends another copy's records, skipping those that are already here, and hands each new one to `replay`. */
  appendBatch({ from, bytes }: LogBatch, replay?: (entry: Entry, position: LogPosition) => void): void {
    let [position, offset] = [from, 0];
    for (const payload of recordsIn(bytes)) {
      const start = offset;
      offset += HEADER_BYTES + payload.length;
      if (position++ !== this.end) continue;
      this.#unwritten.push(bytes.subarray(start, offset));
      this.bytesAppended += offset - start;
      this.end++;
      replay?.(decode(payload), position - 1);
    }
  }

  /** The written records from `from` to the end of its segment, in batches of about `batchBytes`. */
  *batchesFrom(from: LogPosition, batchBytes: number): Generator<LogBatch> {
    let end = this.#segments.findLast((start) => start <= from);
    if (end === undefined) throw new Error(`the log in ${this.folder} no longer has record ${from}`);
    const segment = this.disk.read(this.#nameOf(end));
    let [first, start, offset] = [from, 0, 0];
    for (const payload of recordsIn(segment)) {
      offset += HEADER_BYTES + payload.length;
      if (++end <= from) start = offset;
      if (offset - start < batchBytes) continue;
      yield { from: first, end, bytes: segment.subarray(start, offset) };
      [first, start] = [end, offset];
    }
    if (end <= from) throw damaged(this.folder, `record ${end} cannot be read`);
    if (end > first) yield { from: first, end, bytes: segment.subarray(start, offset) };
  }

  /** Resolves once everything appended so far is durable. After one failure, it always fails. */
  sync(): Promise<void> {
    if (!this.#nextSync) {
      this.#nextSync = deferred();
      if (!this.#flushing) this.clock.soon(() => this.#flush());
    }
    return this.#nextSync.promise;
  }

  /** Syncs, and begins a new segment, so that `trim` can remove all that is here now. */
  roll(): Promise<void> {
    this.#rolls = true;
    return this.sync();
  }

  /** Removes the segments that lie wholly before `position`. */
  trim(position: LogPosition): void {
    while ((this.#segments[1 + this.spareSegments] ?? Infinity) <= position)
      this.disk.remove(this.#nameOf(this.#segments.shift() as LogPosition));
  }

  async close(): Promise<void> {
    try {
      await this.sync();
    } finally {
      this.#failure ??= new Error('the log is closed');
      this.#file.close();
    }
  }

  #flush(): void {
    const waiting = this.#nextSync as Deferred<void>;
    this.#nextSync = undefined;
    this.#flushing = this.#writeAndSync()
      .then(waiting.resolve, (error) => {
        // The kernel may have dropped the dirty pages, so a second sync could report success for lost data.
        this.#failure ??= error;
        waiting.reject(error);
      })
      .then(() => {
        this.#flushing = undefined;
        if (this.#nextSync) this.#flush();
      });
  }

  async #writeAndSync(): Promise<void> {
    if (this.#failure) throw this.#failure;
    const [end, rolls] = [this.end, this.#rolls];
    this.#rolls = false;
    const length = this.#unwritten.reduce((sum, part) => sum + part.length, 0);
    const marked = Buffer.concat([...this.#unwritten, syncMark(this.#offset + length, this.#synced)]);
    this.#unwritten = [];
    this.#file.write(marked, this.#offset);
    this.#offset += length;
    if (this.#offset + MARK_BYTES > this.#padded) {
      this.#file.write(PADDING, this.#offset + MARK_BYTES);
      this.#padded = this.#offset + MARK_BYTES + PADDING.length;
    }
    const from = this.written;
    this.written = end;
    if (end > from) this.onWrite?.({ from, end, bytes: marked.subarray(0, length) });
    await this.#file.sync();
    this.durable = end;
    this.#synced = this.#offset;
    if (this.#offset < (rolls ? 1 : SEGMENT_BYTES)) return;
    this.#file.close();
    this.#file = this.disk.openFile(this.#nameOf(end));
    this.#segments.push(end);
    this.#offset = this.#padded = this.#synced = 0;
  }

  #nameOf(start: LogPosition): string {
    return segmentName(this.folder, start);
  }
}
