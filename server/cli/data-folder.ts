import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import { syncFolder } from '../host/disk.ts';
import { makeFolder } from '../host/make-folder.ts';

/** Raised whenever what is stored changes. Each release opens every earlier format. */
const FORMAT_VERSION = 1;

/** A mistake of the user's or a fact about the machine. It is printed as it stands, with no stack. */
export class UsageError extends Error {}

export function checkNodeName(name: string): void {
  if (!/^[\w-]{1,32}$/.test(name) || name === 'system')
    throw new UsageError(`"${name}" cannot be a node's name: use up to 32 letters, digits, - and _`);
}

/** A node's or a lab's folder, held by this process alone. */
export class DataFolder {
  readonly path: string;
  readonly #lock: Database.Database;

  constructor(folder: string) {
    this.path = path.resolve(folder);
    if (fs.statSync(this.path, { throwIfNoEntry: false })?.isFile())
      throw new UsageError(`${this.path} is a file, and --data names a folder: to query a SQLite file, use --attach`);
    makeFolder(this.path, 0o700);
    // The system frees SQLite's lock when a process dies, so no stale lock is ever left behind.
    this.#lock = new Database(path.join(this.path, 'lock'), { timeout: 0 });
    try {
      this.#lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    } catch (error) {
      if ((error as { code?: string }).code !== 'SQLITE_BUSY') throw error;
      throw new UsageError(`the data folder ${this.path} is in use by another Skerry process`);
    }
    this.#checkFormat();
  }

  #checkFormat(): void {
    const refuse = (why: string) => new UsageError(`the data folder ${this.path} ${why}`);
    if (this.has('stores') && !this.has('format')) throw refuse('has stores, and has lost the file "format"');
    const format = this.keep('format', () => String(FORMAT_VERSION));
    if (!/^[1-9]\d*$/.test(format)) throw refuse(`has the unknown format ${JSON.stringify(format.slice(0, 20))}`);
    if (Number(format) > FORMAT_VERSION)
      throw refuse(`has format ${format}, and this Skerry reads only up to ${FORMAT_VERSION}: upgrade Skerry`);
  }

  has(name: string): boolean {
    return fs.existsSync(path.join(this.path, name));
  }

  /** Replaces a file whole, so that no reader and no crash sees half of it. */
  write(name: string, text: string): void {
    const file = path.join(this.path, name);
    fs.writeFileSync(`${file}.new`, `${text}\n`, { mode: 0o600, flush: true });
    fs.renameSync(`${file}.new`, file);
    syncFolder(this.path);
  }

  /** A file's one line, which `make` supplies the first time. */
  keep(name: string, make: () => string): string {
    if (!this.has(name)) this.write(name, make());
    return fs.readFileSync(path.join(this.path, name), 'utf8').trim();
  }

  keepSecret(name: string): string {
    return this.keep(name, () => randomBytes(18).toString('hex'));
  }

  close(): void {
    this.#lock.close();
  }
}
