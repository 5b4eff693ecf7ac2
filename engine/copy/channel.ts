// The other end of a COPY: the client, or a file on its node.
import { type FileHandle, open } from 'node:fs/promises';
import path from 'node:path';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { ByteWriter } from '../../storage/byte-writer.ts';
import { type Task, type Wait, wait } from '../../storage/stream.ts';

export interface CopySource {
  /** Undefined at the end. */
  read(): Task<Buffer | undefined>;
  close?(): void;
}

export interface CopySink {
  /** Gives where to write one row. */
  beginRow(): ByteWriter;
  /** The caller yields what it returns. */
  endRow(): Wait | undefined;
  finish(): Task<void>;
  close?(): void;
}

export interface CopyClient {
  copyIn(binary: boolean, columns: number): CopySource;
  copyOut(binary: boolean, columns: number): CopySink;
}

const CHUNK_BYTES = 64 * 1024;
const FILE_ERRORS: Readonly<Record<string, string>> = {
  ENOENT: SqlState.undefinedFile,
  EACCES: SqlState.insufficientPrivilege,
  EISDIR: SqlState.wrongObjectType,
  ENOSPC: SqlState.diskFull,
};

export class CopyFile implements CopySource, CopySink {
  readonly #unwritten = new ByteWriter();
  #failure: unknown;

  private constructor(
    private readonly name: string,
    private readonly handle: FileHandle,
  ) {}

  static *open(name: string, mode: 'r' | 'w'): Task<CopyFile> {
    if (mode === 'w' && !path.isAbsolute(name))
      throw new SqlError(SqlState.invalidName, 'relative path not allowed for COPY to file');
    return new CopyFile(name, yield* wait(CopyFile.#explained(name, open(name, mode))));
  }

  static #explained<T>(name: string, work: Promise<T>): Promise<T> {
    return work.catch(({ code = '', message }: NodeJS.ErrnoException) => {
      throw new SqlError(FILE_ERRORS[code] ?? SqlState.ioError, `could not use file "${name}": ${message}`, {
        hint: "COPY uses the server's files. For the client's, use psql's \\copy.",
      });
    });
  }

  *read(): Task<Buffer | undefined> {
    const reading = this.handle.read({ buffer: Buffer.allocUnsafe(CHUNK_BYTES) });
    const { buffer, bytesRead } = yield* wait(CopyFile.#explained(this.name, reading));
    return bytesRead === 0 ? undefined : buffer.subarray(0, bytesRead);
  }

  beginRow(): ByteWriter {
    if (this.#failure) throw this.#failure;
    return this.#unwritten;
  }

  endRow(): Wait | undefined {
    if (this.#unwritten.at < CHUNK_BYTES) return undefined;
    return this.#flush().catch((error) => {
      this.#failure = error;
    });
  }

  *finish(): Task<void> {
    if (this.#failure) throw this.#failure;
    yield* wait(this.#flush());
  }

  close(): void {
    this.handle.close().catch(() => {});
  }

  #flush(): Promise<void> {
    return CopyFile.#explained(this.name, this.handle.writeFile(this.#unwritten.take()));
  }
}
