// The functions of uuid-ossp, and pgcrypto's for UUIDs, digests and random bytes.
import { createHash, createHmac, getHashes, randomBytes, randomUUID } from 'node:crypto';
import { SqlError, SqlState } from '../errors.ts';
import { bytea } from '../types/bytea.ts';
import { int4 } from '../types/integer.ts';
import { text } from '../types/text.ts';
import type { SqlType } from '../types/type.ts';
import { uuid, uuidBytes, uuidFromBytes } from '../types/uuid.ts';
import { fn, inExtension, VOLATILE } from './function.ts';

const ossp = inExtension('uuid-ossp');
const pgcrypto = inExtension('pgcrypto');

function versioned(bytes: Buffer, version: number): string {
  bytes.writeUInt8((bytes.readUInt8(6) & 0x0f) | (version << 4), 6);
  bytes.writeUInt8((bytes.readUInt8(8) & 0x3f) | 0x80, 8);
  return uuidFromBytes(bytes);
}

/** Tenths of a microsecond from 1582-10-15 to 2000-01-01. */
const GREGORIAN_EPOCH = 131_659_776_000_000_000n;
let lastTick = 0n;

/** `tail` is the clock sequence and the node, which is marked as no real network address. */
function timeBased(micros: number, tail: Buffer): string {
  const now = BigInt(micros) * 10n + GREGORIAN_EPOCH;
  lastTick = now > lastTick ? now : lastTick + 1n;
  const tick = lastTick.toString(16).padStart(16, '0');
  const bytes = Buffer.concat([Buffer.from(tick.slice(8) + tick.slice(4, 8) + tick.slice(0, 4), 'hex'), tail]);
  bytes.writeUInt8(bytes.readUInt8(10) | 3, 10);
  return versioned(bytes, 1);
}

const thisProcess = randomBytes(8);

fn('uuid_nil', [], uuid, () => uuidFromBytes(Buffer.alloc(16)), ossp);
for (const [name, digit] of Object.entries({ dns: 0, url: 1, oid: 2, x500: 4 })) {
  fn(`uuid_ns_${name}`, [], uuid, () => `6ba7b81${digit}-9dad-11d1-80b4-00c04fd430c8`, ossp);
}
fn('uuid_generate_v1', [], uuid, (env) => timeBased(env.statementTime, thisProcess), { ...ossp, ...VOLATILE });
fn('uuid_generate_v1mc', [], uuid, (env) => timeBased(env.statementTime, randomBytes(8)), { ...ossp, ...VOLATILE });
fn('uuid_generate_v4', [], uuid, () => randomUUID(), { ...ossp, ...VOLATILE });
for (const [algorithm, version] of Object.entries({ md5: 3, sha1: 5 })) {
  const named = (space: string, name: string) =>
    versioned(createHash(algorithm).update(uuidBytes(space)).update(name).digest(), version);
  fn(`uuid_generate_v${version}`, [uuid, text], uuid, named, { ...ossp, argNames: ['namespace', 'name'] });
}

const HASHES = new Set(getHashes());

function hashNamed(name: string): string {
  if (HASHES.has(name.toLowerCase())) return name.toLowerCase();
  throw new SqlError(SqlState.invalidParameterValue, `Cannot use "${name}": No such hash algorithm`);
}

for (const type of [text, bytea] as SqlType<string | Buffer>[]) {
  fn('digest', [type, text], bytea, (data, hash) => createHash(hashNamed(hash)).update(data).digest(), pgcrypto);
  fn(
    'hmac',
    [type, type, text],
    bytea,
    (data, key, hash) => createHmac(hashNamed(hash), key).update(data).digest(),
    pgcrypto,
  );
}
fn('gen_random_uuid', [], uuid, () => randomUUID(), { ...pgcrypto, ...VOLATILE });
fn(
  'gen_random_bytes',
  [int4],
  bytea,
  (count) => {
    if (count < 1 || count > 1024)
      throw new SqlError(SqlState.externalRoutineInvocationException, 'Length not in range');
    return randomBytes(count);
  },
  { ...pgcrypto, ...VOLATILE },
);
