// A frame between nodes is its length, its CRC-32 and its bytes. TCP's own checksum lets some damage through, and a
// damaged row would be stored.
import { crc32 } from 'node:zlib';
import type { ByteWriter } from '../../storage/byte-writer.ts';
import { asBuffer, type ByteQueue } from './byte-queue.ts';

const HEADER_BYTES = 8;

export const writeHeader = (out: ByteWriter, frame: Buffer): ByteWriter => out.int32(frame.length).int32(crc32(frame));

/** Undefined until a whole frame has arrived. Nothing after a damaged one can be trusted. */
export function takeFrame(received: ByteQueue, maxBytes: number): Buffer | 'damaged' | undefined {
  if (received.length < HEADER_BYTES) return undefined;
  const [length, checksum] = [received.int32At(0), received.int32At(4) >>> 0];
  if (length <= 0 || length > maxBytes) return 'damaged';
  if (received.length < HEADER_BYTES + length) return undefined;
  const frame = received.take(HEADER_BYTES + length, HEADER_BYTES, asBuffer);
  return crc32(frame) === checksum ? frame : 'damaged';
}
