// Plain data to bytes and back, for the log, for packed columns and for messages between nodes.
import { deserialize, serialize } from 'node:v8';
import { Packr } from 'msgpackr';

const packr = new Packr({ useRecords: true, useBigIntExtension: true, copyBuffers: true });

/** The first byte of V8's format. As MessagePack it is the whole of the number -1, and so one byte long. */
const V8_HEADER = 0xff;

function hasNegativeZero(value: unknown): boolean {
  if (typeof value !== 'object') return value === 0 && 1 / value < 0;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (typeof value[i] !== 'string' && hasNegativeZero(value[i])) return true;
  } else if (value !== null && !(value instanceof Uint8Array)) {
    for (const key in value) if (hasNegativeZero((value as Record<string, unknown>)[key])) return true;
  }
  return false;
}

/** msgpackr writes -0 as 0, and a float's sign is part of its value, so such data takes V8's slower format. */
export const encode = (value: unknown): Buffer => (hasNegativeZero(value) ? serialize(value) : packr.pack(value));

export const decode = <T>(bytes: Buffer): T =>
  bytes[0] === V8_HEADER && bytes.length > 1 ? deserialize(bytes) : packr.unpack(bytes);
