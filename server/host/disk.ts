import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';
import Database from 'better-sqlite3';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { type Deferred, type Disk, type DiskFile, deferred, type ScratchFile } from '../../storage/host.ts';
import { loneClient } from './lone-client.ts';
import { makeFolder } from './make-folder.ts';

const fdatasync = promisify(fs.fdatasync);

export function syncFolder(folder: string): void {
  const descriptor = fs.openSync(folder, 'r');
  try {
    fs.fsyncSync(descriptor);
  } finally {
    fs.closeSync(descriptor);
  }
}

function writeAll(descriptor: number, bytes: Buffer, offset: number): void {
  for (let done = 0; done < bytes.length; )
    done += fs.writeSync(descriptor, bytes, done, bytes.length - done, offset + done);
}

export class RealDisk implements Disk {
  #checkpointer: Worker | undefined;
  /** The worker answers in order. */
  readonly #checkpoints: Deferred<boolean>[] = [];

  #scratchBytes = 0;

  constructor(
    private readonly root: string,
    private readonly maxScratchBytes = Infinity,
  ) {}

  openDatabase(name: string): Database.Database {
    return new Database(this.#create(name));
  }

  checkpoint(name: string): Promise<boolean> {
    this.#checkpointer ??= new Worker(new URL('./checkpoint.worker.js', import.meta.url))
      .on('message', (outcome: boolean | { code: string; message: string }) => {
        const waiting = this.#checkpoints.shift();
        if (typeof outcome === 'boolean') waiting?.resolve(outcome);
        else waiting?.reject(Object.assign(new Error(), outcome));
      })
      .on('error', (error) => {
        this.#checkpointer = undefined;
        for (const waiting of this.#checkpoints.splice(0)) waiting.reject(error);
      });
    const done = deferred<boolean>();
    this.#checkpoints.push(done);
    this.#checkpointer.postMessage(path.resolve(this.root, name));
    return done.promise;
  }

  openFile(name: string): DiskFile {
    const descriptor = fs.openSync(this.#create(name), 'r+');
    let unsynced = 0;
    return {
      write(bytes, offset) {
        unsynced += bytes.length;
        writeAll(descriptor, bytes, offset);
      },
      truncate: (length) => fs.ftruncateSync(descriptor, length),
      sync: async () => {
        // A checkpoint keeps the disk busy, so how long the last syncs took says nothing of this one.
        const isHere = this.#checkpoints.length === 0 && loneClient.syncsHere(unsynced);
        const start = performance.now();
        unsynced = 0;
        if (isHere) fs.fdatasyncSync(descriptor);
        else await fdatasync(descriptor);
        loneClient.noteSync(performance.now() - start);
      },
      close: () => fs.closeSync(descriptor),
    };
  }

  openScratch(): ScratchFile {
    const file = path.join(this.root, `scratch-${randomUUID()}`);
    const descriptor = fs.openSync(file, 'wx+', 0o600);
    fs.unlinkSync(file);
    let size = 0;
    const resize = (to: number) => {
      this.#scratchBytes += to - size;
      size = to;
    };
    return {
      write(bytes, offset) {
        writeAll(descriptor, bytes, offset);
        resize(Math.max(size, offset + bytes.length));
      },
      read(offset, length) {
        const bytes = Buffer.allocUnsafe(length);
        if (fs.readSync(descriptor, bytes, 0, length, offset) < length) throw new Error('a scratch file ended early');
        return bytes;
      },
      close() {
        fs.closeSync(descriptor);
        resize(0);
      },
    };
  }

  /** A full disk would stop every store. What a transaction has spilled needs room again in the base and its journal. */
  requireRoom(): void {
    if (this.#scratchBytes > this.maxScratchBytes) {
      const message = `temporary files exceed --temp-limit (${this.maxScratchBytes / 2 ** 20} MB)`;
      throw new SqlError(SqlState.configurationLimitExceeded, message);
    }
    const { bavail, bsize } = fs.statfsSync(this.root);
    if (2 * this.#scratchBytes > bavail * bsize)
      throw new SqlError(SqlState.diskFull, 'temporary files would leave too little room on the disk');
  }

  read(name: string): Buffer {
    return fs.readFileSync(path.join(this.root, name));
  }

  list(folder: string): string[] {
    const full = path.join(this.root, folder);
    return fs.existsSync(full) ? fs.readdirSync(full) : [];
  }

  remove(name: string): void {
    fs.rmSync(path.join(this.root, name), { force: true, recursive: true });
  }

  /** Makes sure that the file exists, and that its name would survive a loss of power. */
  #create(name: string): string {
    const file = path.join(this.root, name);
    if (fs.existsSync(file)) return file;
    makeFolder(path.dirname(file));
    fs.writeFileSync(file, '');
    for (let folder = file; folder !== this.root; folder = path.dirname(folder)) syncFolder(path.dirname(folder));
    return file;
  }
}
