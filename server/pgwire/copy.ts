// The COPY sub-protocol.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { CopyClient, CopySink, CopySource } from '../../engine/copy/channel.ts';
import type { ByteWriter } from '../../storage/byte-writer.ts';
import type { Task, Wait } from '../../storage/stream.ts';
import { protocolViolation } from './reader.ts';
import type { Message, Wire } from './wire.ts';

/** Clients may send a message for each row. Those that have arrived are joined, up to about this size. */
const CHUNK_BYTES = 64 * 1024;

export class WireCopy implements CopyClient, CopySource, CopySink {
  #ended = false;

  constructor(private readonly wire: Wire) {}

  copyIn(binary: boolean, columns: number): CopySource {
    this.#announce('G', binary, columns);
    this.#ended = false;
    this.wire.flush();
    return this;
  }

  copyOut(binary: boolean, columns: number): CopySink {
    this.#announce('H', binary, columns);
    return this;
  }

  *read(): Task<Buffer | undefined> {
    const chunks: Buffer[] = [];
    for (let size = 0; !this.#ended && size < CHUNK_BYTES; ) {
      const message = this.wire.poll() ?? (size === 0 ? yield* this.wire.receive() : undefined);
      if (!message) break;
      const data = this.#dataOf(message);
      if (data) chunks.push(data);
      size += data?.length ?? 0;
    }
    return chunks.length > 1 ? Buffer.concat(chunks) : chunks[0];
  }

  beginRow(): ByteWriter {
    return this.wire.out.begin('d');
  }

  endRow(): Wait | undefined {
    this.wire.out.end();
    return this.wire.relieve();
  }

  *finish(): Task<void> {
    this.wire.out.begin('c').end();
  }

  #announce(type: string, binary: boolean, columns: number): void {
    const out = this.wire.out.begin(type).byte(Number(binary)).int16(columns);
    for (let i = 0; i < columns; i++) out.int16(Number(binary));
    out.end();
  }

  #dataOf({ type, body }: Message): Buffer | undefined {
    if (type === 'd') return body.bytes();
    if (type === 'f') throw new SqlError(SqlState.queryCanceled, `COPY from stdin failed: ${body.string()}`);
    if (type === 'X') throw new SqlError(SqlState.connectionFailure, 'the client said goodbye');
    // A driver may send Flush and Sync before it learns that its statement is a COPY.
    if (!'cHS'.includes(type))
      throw protocolViolation(`unexpected message type 0x${type.charCodeAt(0).toString(16)} during COPY from stdin`);
    this.#ended = type === 'c';
    return undefined;
  }
}
