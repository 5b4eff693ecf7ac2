import { crc32 } from 'node:zlib';
import { decode, encode } from '../codec.ts';
import { type Clock, type Deferred, type Disk, type DiskFile, deferred } from '../host.ts';

/** A record's number. The first is 0. */
export type LogPosition = number;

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

/** An append-only log in segment files, each named by its first position. Appends that wait together share a sync. */
export class Log<Entry> {
  /** Where the next record goes. */
  end: LogPosition = 0;
  bytesAppended = 0;
  readonly #segments: LogPosition[];
  #file: DiskFile;
  #offset = 0;
  #padded = 0;
  #unwritten: Buffer[] = [];
  #nextSync: Deferred<void> | undefined;
  #flushing: Promise<void> | undefined;
  #failure: unknown;

  /** Hands `replay` every record from `from` on, and cuts off a torn tail. */
  constructor(
    private readonly disk: Disk,
    private readonly clock: Clock,
    private readonly folder: string,
    from: LogPosition,
    replay: (entry: Entry, position: LogPosition) => void,
  ) {
    const starts = disk.list(folder).flatMap((name) => (/^\d+\.log$/.test(name) ? Number.parseInt(name, 10) : []));
    this.#segments = starts.sort((a, b) => a - b);
    const needed = starts.filter((_, i) => (starts[i + 1] ?? Infinity) > from);
    this.end = Math.min(needed[0] ?? from, from);
    for (const start of needed) {
      if (start !== this.end)
        throw new Error(`the log in ${folder} is damaged: records ${this.end} to ${start - 1} are missing`);
      this.#offset = 0;
      for (const payload of recordsIn(disk.read(this.#nameOf(start)))) {
        if (this.end >= from) replay(decode(payload), this.end);
        this.end++;
        this.#offset += HEADER_BYTES + payload.length;
      }
    }
    if (this.end < from) throw new Error(`the log in ${folder} is damaged: it ends before record ${from}`);
    if (starts.length === 0) this.#segments.push(from);
    this.#file = disk.openFile(this.#nameOf(this.#segments.at(-1) as LogPosition));
    this.#file.truncate(this.#offset);
    this.#padded = this.#offset;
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

  /** Resolves once everything appended so far is durable. After one failure, it always fails. */
  sync(): Promise<void> {
    if (!this.#nextSync) {
      this.#nextSync = deferred();
      if (!this.#flushing) this.clock.soon(() => this.#flush());
    }
    return this.#nextSync.promise;
  }

  /** Removes the segments that lie wholly before `position`. */
  trim(position: LogPosition): void {
    while ((this.#segments[1] ?? Infinity) <= position)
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
    const end = this.end;
    const bytes = Buffer.concat(this.#unwritten);
    this.#unwritten = [];
    this.#file.write(bytes, this.#offset);
    this.#offset += bytes.length;
    if (this.#offset > this.#padded) {
      this.#file.write(PADDING, this.#offset);
      this.#padded = this.#offset + PADDING.length;
    }
    await this.#file.sync();
    if (this.#offset < SEGMENT_BYTES) return;
    this.#file.close();
    this.#file = this.disk.openFile(this.#nameOf(end));
    this.#segments.push(end);
    this.#offset = this.#padded = 0;
  }

  #nameOf(start: LogPosition): string {
    return `${this.folder}/${String(start).padStart(16, '0')}.log`;
  }
}
