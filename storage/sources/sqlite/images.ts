// Opening a small file costs more than reading it, and a large glob's files cannot all stay open. So a worker keeps
// small ones in memory while they are in use, and a look at a file's size and times tells whether its image still holds.
import fs from 'node:fs';
import { SqliteFile } from './file.ts';

const MAX_FILE_BYTES = 256 << 10;
const MAX_BYTES = 128 << 20;
/** What a connection takes beyond the image and its cached pages. */
const CONNECTION_BYTES = 48 << 10;
/** The header's two bytes that say 2 for WAL mode, which an image cannot be in. */
const JOURNAL_MODE = [18, 20] as const;

const stampOf = ({ ino, size, mtimeMs, ctimeMs }: fs.Stats): string => `${ino}:${size}:${mtimeMs}:${ctimeMs}`;
const bytesOf = ({ size }: fs.Stats): number => 2 * size + CONNECTION_BYTES;
const hasLog = (path: string): boolean => !!fs.statSync(`${path}-wal`, { throwIfNoEntry: false })?.size;

/** A change within the same tick of the file system's clock would not show. Some tick in whole seconds. */
const isSettled = ({ ctimeMs }: fs.Stats, at: number): boolean => at - ctimeMs > (ctimeMs % 1000 === 0 ? 3000 : 50);

export class Images {
  readonly #images = new Map<string, { file: SqliteFile; stamp: string }>();
  #bytes = 0;

  /** The file's image, if it has one that is current. */
  find(path: string): SqliteFile | undefined {
    const image = this.#images.get(path);
    if (!image) return undefined;
    if (this.#isAs(path, image.stamp)) return image.file;
    this.#drop(path, image.file);
    return undefined;
  }

  /** From a file that is open at a snapshot. Once memory is full no image gives way, since scans would only churn it. */
  make({ path, stats, db, statedAt }: SqliteFile): SqliteFile | undefined {
    const fits = stats.size > 0 && stats.size <= MAX_FILE_BYTES && this.#bytes + bytesOf(stats) <= MAX_BYTES;
    if (!fits || !isSettled(stats, statedAt)) return undefined;
    const bytes = db.serialize().fill(1, ...JOURNAL_MODE);
    if (!this.#isAs(path, stampOf(stats))) return undefined;
    const file = new SqliteFile(path, stats, 0, 'image', bytes);
    this.#images.set(path, { file, stamp: stampOf(stats) });
    this.#bytes += bytesOf(stats);
    return file;
  }

  dropUnused(): void {
    for (const [path, { file }] of this.#images) if (file.users === 0) this.#drop(path, file);
  }

  /** The log first, since a checkpoint changes the file before it empties the log. */
  #isAs(path: string, stamp: string): boolean {
    const stats = hasLog(path) ? undefined : fs.statSync(path, { throwIfNoEntry: false });
    return !!stats && stampOf(stats) === stamp;
  }

  #drop(path: string, file: SqliteFile): void {
    this.#images.delete(path);
    this.#bytes -= bytesOf(file.stats);
    if (file.users === 0) file.db.close();
  }
}
