// Plain data to bytes and back, for the log, for packed columns and for messages between nodes.
import { deserialize, serialize } from 'node:v8';
import { Packr } from './msgpackr.ts';

const OPTIONS = { useRecords: true, useBigIntExtension: true, copyBuffers: true };
const packr = new Packr(OPTIONS);

/** The first byte of V8's format. As MessagePack it is the whole of the number -1, and so one byte long. */
const V8_HEADER = 0xff;

function hasNegativeZero(value: unknown): boolean {
  if (typeof value !== 'object') return value === 0 && 1 / value < 0;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (typeof value[i] !== 'string' && hasNegativeZero(value[i])) return true;
  } else if (value instanceof Map) return hasNegativeZero([...value.values()]);
  else if (value !== null && !(value instanceof Uint8Array)) {
    for (const key in value) if (hasNegativeZero((value as Record<string, unknown>)[key])) return true;
  }
  return false;
}

/** msgpackr's one buffer only grows, so a long value would cost its memory for good. */
const LONG_MESSAGE_BYTES = 4 * 2 ** 20;

export function encode(value: unknown, using = packr): Buffer {
  // msgpackr writes -0 as 0, and a float's sign is part of its value, so such data takes V8's slower format.
  if (hasNegativeZero(value)) return serialize(value);
  const bytes = using.pack(value);
  if (bytes.length > LONG_MESSAGE_BYTES) using.useBuffer(Buffer.allocUnsafeSlow(8192));
  return bytes;
}

export const decode = <T>(bytes: Buffer, using = packr): T =>
  bytes[0] === V8_HEADER && bytes.length > 1 ? deserialize(bytes) : using.unpack(bytes);

const sharingPackr = new Packr({ ...OPTIONS, copyBuffers: false });

/** Buffers in the result are parts of `bytes`, which must never change. */
export const decodeInPlace = <T>(bytes: Buffer): T => decode(bytes, sharingPackr);

const sequentialPackr = () => new Packr({ ...OPTIONS, sequential: true });

/** For one end of a link that keeps messages in order. An object's keys are sent only when its shape is new. */
export class LinkCodec {
  #out = sequentialPackr();
  readonly #in = sequentialPackr();

  encode(value: unknown): Buffer {
    try {
      return encode(value, this.#out);
    } catch (error) {
      // It may have noted shapes that the other end will now never see.
      this.#out = sequentialPackr();
      throw error;
    }
  }

  decode<T>(bytes: Buffer): T {
    return decode(bytes, this.#in);
  }
}
