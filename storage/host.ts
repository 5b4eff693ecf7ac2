// What a node takes from the machine. Only `server/` builds the real ones, so tests can replace each.
import type { Database } from 'better-sqlite3';

export type Cancel = () => void;

export interface Clock {
  /** Never goes back. Only differences mean anything. */
  monotonicMs(): number;
  /** For showing to users. Nothing's safety may rest on it. */
  wallMs(): number;
  after(delayMs: number, run: () => void): Cancel;
  /** Runs once waiting I/O has had its turn. */
  soon(run: () => void): void;
}

export interface DiskFile {
  /** Not durable until a later `sync` resolves. */
  write(bytes: Buffer, offset: number): void;
  truncate(length: number): void;
  sync(): Promise<void>;
  close(): void;
}

/** A file with no name, which is gone once it is closed or the process ends. */
export interface ScratchFile {
  write(bytes: Buffer, offset: number): void;
  read(offset: number, length: number): Buffer;
  close(): void;
}

/** Names are relative to the node's data folder, with `/` between parts. Folders are made as needed. */
export interface Disk {
  openDatabase(name: string): Database;
  /** Makes a database's commits durable, off this thread. False if a reader held some back. */
  checkpoint(name: string): Promise<boolean>;
  /** Creates the file if need be. Its name is durable once its first sync resolves. */
  openFile(name: string): DiskFile;
  openScratch(): ScratchFile;
  /** Asked before work that fills scratch files goes on. Throws if they have all the room that they may take. */
  requireRoom?(): void;
  read(name: string): Buffer;
  list(folder: string): string[];
  remove(name: string): void;
}

export const sleep = (clock: Clock, ms: number): Promise<void> => new Promise((resolve) => clock.after(ms, resolve));

export const nextTurn = (clock: Clock): Promise<void> => new Promise((resolve) => clock.soon(resolve));

export interface Deferred<T> {
  readonly promise: Promise<T>;
  resolve(value: T): void;
  reject(error: unknown): void;
}

export function deferred<T = void>(): Deferred<T> {
  let resolve!: (value: T) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<T>((...settlers) => {
    [resolve, reject] = settlers;
  });
  return { promise, resolve, reject };
}
