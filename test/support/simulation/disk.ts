// A disk in memory. A write is safe only once a sync that began after it has ended: a loss of power keeps, drops or
// tears each of the others. SQLite works on a real scratch file, which reaches this disk whole at each checkpoint.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import Database from 'better-sqlite3';

const SECTOR_BYTES = 512;

class Bytes {
  buffer = Buffer.alloc(0);
  length = 0;

  get contents() {
    return Buffer.from(this.buffer.subarray(0, this.length));
  }

  resize(length) {
    if (length > this.buffer.length) this.buffer = Buffer.concat([this.buffer], 2 * length);
    this.buffer.fill(0, length, Math.max(length, this.length));
    this.length = length;
  }

  /** A change writes `bytes` at `offset`, and with `length` first cuts the file to that. */
  apply({ length, bytes, offset = 0 }) {
    if (length !== undefined) this.resize(length);
    if (!bytes) return;
    this.resize(Math.max(this.length, offset + bytes.length));
    bytes.copy(this.buffer, offset);
  }
}

class File {
  visible = new Bytes();
  durable = new Bytes();
  unsynced = [];

  change(change) {
    this.visible.apply(change);
    this.unsynced.push(change);
  }

  persistThrough(change) {
    for (const earlier of this.unsynced.splice(0, this.unsynced.indexOf(change) + 1)) this.durable.apply(earlier);
  }

  losePower(random, mode) {
    for (const change of this.unsynced.splice(0)) {
      if (mode === 'drop' || random.chance(0.25)) continue;
      const { length, bytes, offset } = change;
      if (length !== undefined) this.durable.apply(change);
      else {
        for (let at = 0; at < bytes.length; at += SECTOR_BYTES) {
          const sector = bytes.subarray(at, at + (random.chance(0.2) ? random.below(SECTOR_BYTES) : SECTOR_BYTES));
          if (random.chance(0.8)) this.durable.apply({ bytes: sector, offset: offset + at });
        }
      }
    }
    this.visible.apply({ length: 0, bytes: this.durable.contents });
  }
}

export class SimulatedDisk {
  /** Set it to make every write (`ENOSPC`) or every sync (`EIO`) fail. */
  fault;
  #files = new Map();
  #closers = [];

  constructor(random, syncMs = [0.2, 3]) {
    Object.assign(this, { random, syncMs });
  }

  /** `drop` loses all that was not synced, and `tear` some sectors of it. */
  losePower(mode = 'tear') {
    for (const file of this.#files.values()) file.losePower(this.random, mode);
  }

  /** Frees the real files of the last process. */
  cleanUp() {
    for (const close of this.#closers.splice(0).reverse()) close();
  }

  wipe() {
    this.#files.clear();
  }

  /** The `Disk` that one process sees. Nothing that it does after its death has any effect. */
  seenBy(process) {
    this.cleanUp();
    const scratch = fs.mkdtempSync(path.join(os.tmpdir(), 'skerry-simulation-'));
    this.#closers.push(() => fs.rmSync(scratch, { recursive: true }));
    const pathOf = (name) => path.join(scratch, name);
    const copyOut = (name) => change(open(name), { length: 0, bytes: fs.readFileSync(pathOf(name)) });
    const open = (name) => {
      if (!process.alive) return new File();
      if (!this.#files.has(name)) this.#files.set(name, new File());
      return this.#files.get(name);
    };
    const failure = (code) => Object.assign(new Error(`${code}: simulated fault`), { code, syscall: 'write' });
    const sync = (file) => {
      const last = file.unsynced.at(-1);
      return new Promise((resolve, reject) =>
        process.after(this.random.between(...this.syncMs), () =>
          this.fault === 'EIO' ? reject(failure('EIO')) : resolve(file.persistThrough(last)),
        ),
      );
    };
    const change = (file, what) => {
      if (this.fault === 'ENOSPC' && what.bytes) throw failure('ENOSPC');
      if (process.alive) file.change(what);
    };
    const inside = (folder) => [...this.#files.keys()].filter((name) => name.startsWith(`${folder}/`));

    return {
      openDatabase: (name) => {
        const file = open(name);
        if (!fs.existsSync(pathOf(name))) {
          fs.mkdirSync(path.dirname(pathOf(name)), { recursive: true });
          fs.writeFileSync(pathOf(name), file.visible.contents);
        }
        const db = new Database(pathOf(name));
        const close = db.close.bind(db);
        this.#closers.push(close);
        db.close = () => {
          close();
          // The last connection to close takes a checkpoint, and removes the write-ahead file.
          if (!process.alive || this.fault || !fs.existsSync(pathOf(name)) || fs.existsSync(`${pathOf(name)}-wal`))
            return;
          copyOut(name);
          file.persistThrough(file.unsynced.at(-1));
        };
        return db;
      },
      async checkpoint(name) {
        const db = new Database(pathOf(name));
        const [{ busy, log, checkpointed }] = db.pragma('wal_checkpoint(PASSIVE)');
        db.close();
        if (busy || log !== checkpointed) return false;
        copyOut(name);
        await sync(open(name));
        return true;
      },
      openFile(name) {
        const file = open(name);
        return {
          write: (bytes, offset) => change(file, { bytes: Buffer.from(bytes), offset }),
          truncate: (length) => change(file, { length }),
          sync: () => sync(file),
          close() {},
        };
      },
      openScratch: () => {
        const file = new Bytes();
        return {
          write: (bytes, offset) => {
            if (this.fault === 'ENOSPC') throw failure('ENOSPC');
            file.apply({ bytes, offset });
          },
          read: (offset, length) => Buffer.from(file.buffer.subarray(offset, offset + length)),
          close() {},
        };
      },
      read: (name) => {
        if (!this.#files.has(name)) throw failure('ENOENT');
        return this.#files.get(name).visible.contents;
      },
      list: (folder) => [...new Set(inside(folder).map((name) => name.slice(folder.length + 1).split('/')[0]))],
      remove: (name) => {
        if (!process.alive) return;
        for (const doomed of [name, ...inside(name)]) this.#files.delete(doomed);
        fs.rmSync(pathOf(name), { recursive: true, force: true });
      },
    };
  }
}
