// Applications use these to pick advisory locks and shards.
import { narrow } from '../types/exact.ts';
import { float4, float8 } from '../types/float.ts';
import { hashValue } from '../types/hash.ts';
import { int2, int4, int8, oid } from '../types/integer.ts';
import { char } from '../types/system.ts';
import { bpchar, name, text } from '../types/text.ts';
import type { SqlType } from '../types/type.ts';
import { uuid } from '../types/uuid.ts';
import { fn } from './function.ts';

for (const type of [int2, int4, int8, oid, float4, float8, text, name, char, bpchar, uuid] as SqlType[]) {
  const [plain, extended] =
    type === uuid ? ['uuid_hash', 'uuid_hash_extended'] : [`hash${type.name}`, `hash${type.name}extended`];
  fn(plain, [type], int4, (value) => Number(BigInt.asIntN(32, hashValue(type, value, 0n))));
  fn(extended, [type, int8], int8, (value, seed) => narrow(BigInt.asIntN(64, hashValue(type, value, BigInt(seed)))));
}
