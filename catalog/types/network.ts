// inet, cidr, macaddr and macaddr8.
import { trimAscii } from '../ascii.ts';
import { invalidInput, outOfRange, SqlError, SqlState } from '../errors.ts';
import { compareNative, defineType, fixedBinary, type Ordering, type SqlType } from './type.ts';

export interface Inet {
  /** 4 or 16 bytes. */
  readonly address: Buffer;
  /** The length of the netmask. */
  readonly bits: number;
}

export const widthOf = ({ address }: Inet): number => address.length * 8;
export const numberOf = ({ address }: Inet): bigint => BigInt(`0x${address.toString('hex')}`);
export const hostMask = (value: Inet, bits = value.bits): bigint => (1n << BigInt(widthOf(value) - bits)) - 1n;

/** An address of the same family as `like`. */
export function inetOf(like: Inet, number: bigint, bits = like.bits): Inet {
  const hex = BigInt.asUintN(widthOf(like), number).toString(16);
  return { address: Buffer.from(hex.padStart(like.address.length * 2, '0'), 'hex'), bits };
}

export const networkOf = (value: Inet, bits = value.bits): Inet =>
  inetOf(value, numberOf(value) & ~hostMask(value, bits), bits);

function octetsOf(text: string): number[] | undefined {
  const octets = text.split('.').map(Number);
  return /^\d+(\.\d+){0,3}\.?$/.test(text) && octets.every((octet) => octet < 256)
    ? octets.slice(0, text.endsWith('.') ? -1 : 4)
    : undefined;
}

/** A network without a mask takes that of its class, widened to cover the octets that were written. */
function classfulBits([first = 0, ...rest]: readonly number[]): number {
  const bits = Math.max(
    first >= 240 ? 32 : first >= 224 ? 8 : first >= 192 ? 24 : first >= 128 ? 16 : 8,
    (rest.length + 1) * 8,
  );
  return bits === 8 && first === 224 ? 4 : bits;
}

function parseV4(text: string, mask: number | undefined, isNetwork: boolean): Inet | undefined {
  const hex = isNetwork ? /^0x([\da-f]{1,8})$/i.exec(text)?.[1] : undefined;
  const octets = hex ? [...Buffer.from(hex.length % 2 ? `${hex}0` : hex, 'hex')] : octetsOf(text);
  if (!octets) return undefined;
  const bits = mask ?? (isNetwork ? classfulBits(octets) : 32);
  if (isNetwork ? text.endsWith('.') : bits >> 3 > octets.length) return undefined;
  return { address: Buffer.from([...octets, 0, 0, 0].slice(0, 4)), bits };
}

function parseV6(text: string, bits = 128): Inet | undefined {
  const [, head, dotted] = /^(.*:)(\d+\.[\d.]+)$/.exec(text) ?? [];
  const tail = dotted ? parseV4(dotted, undefined, false)?.address.toString('hex') : undefined;
  const halves = (tail ? `${head}${tail.slice(0, 4)}:${tail.slice(4)}` : text).split('::');
  const [before = [], after = []] = halves.map((half) => (half === '' ? [] : half.split(':')));
  const missing = 8 - before.length - after.length;
  if (halves.length > 2 || (halves.length === 2 ? missing < 1 : missing !== 0)) return undefined;
  const groups = [...before, ...Array<string>(missing).fill('0'), ...after];
  if (!groups.every((group) => /^[\da-f]{1,4}$/i.test(group))) return undefined;
  return { address: Buffer.from(groups.map((group) => group.padStart(4, '0')).join(''), 'hex'), bits };
}

const hasHostBits = (value: Inet) => (numberOf(value) & hostMask(value)) !== 0n;

function parseInet(text: string, name: string): Inet {
  const [, address = '', digits] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? [];
  const mask = digits === undefined ? undefined : Number(digits);
  const value = address.includes(':') ? parseV6(address, mask) : parseV4(address, mask, name === 'cidr');
  if (!value || value.bits > widthOf(value)) throw invalidInput(name, text);
  if (name === 'cidr' && hasHostBits(value)) {
    throw new SqlError(SqlState.invalidTextRepresentation, `invalid cidr value: "${text}"`, {
      detail: 'Value has bits set to right of mask.',
    });
  }
  return value;
}

export const groupsOf = (address: Buffer): string[] =>
  Array.from({ length: 8 }, (_, i) => address.readUInt16BE(2 * i).toString(16));

/** The first of the longest runs of zeros becomes `::`, if it has at least `least` groups. */
export function joinGroups(groups: readonly string[], least: number): string {
  const runs = groups.map((_, start) => [...groups.slice(start), ''].findIndex((group) => group !== '0'));
  const length = Math.max(...runs);
  const start = runs.indexOf(length);
  return length < least
    ? groups.join(':')
    : `${groups.slice(0, start).join(':')}::${groups.slice(start + length).join(':')}`;
}

export function formatAddress(address: Buffer): string {
  if (address.length === 4) return address.join('.');
  const text = joinGroups(groupsOf(address), 2);
  const embedsV4 = /^::(ffff:)?(?=\w+:\w+$)/.exec(text);
  return embedsV4 ? embedsV4[0] + address.subarray(12).join('.') : text;
}

export const withMask = ({ address, bits }: Inet): string => `${formatAddress(address)}/${bits}`;

/** By family, then by network, with a wider one before those inside it, and then by host. */
function inetKey(value: Inet): string {
  const digits = numberOf(value).toString(2).padStart(widthOf(value), '0');
  return `${value.address.length === 4 ? 4 : 6}${digits.slice(0, value.bits)}!${value.address.toString('hex')}`;
}

const inetOrder: Ordering<Inet> = {
  compare: (a, b) => compareNative(inetKey(a), inetKey(b)),
  key: inetKey,
  identity: inetKey,
};

/** PostgreSQL's numbers for the address families, by the address's length. */
const FAMILIES: Readonly<Record<number, number>> = { 4: 2, 16: 3 };

function addressType(oid: number, arrayOid: number, name: 'inet' | 'cidr'): SqlType<Inet> {
  return defineType<Inet>({
    oid,
    arrayOid,
    name,
    displayName: name,
    category: 'I',
    preferred: name === 'inet',
    byteLength: -1,
    storage: 'packed',
    parse: (text) => parseInet(text, name),
    format: (value) =>
      name === 'inet' && value.bits === widthOf(value) ? formatAddress(value.address) : withMask(value),
    binary: {
      read(bytes) {
        const [family, bits = 0, , length = 0] = bytes;
        const value = { address: Buffer.from(bytes.subarray(4)), bits };
        const fits = family && family === FAMILIES[length] && bytes.length === length + 4 && bits <= length * 8;
        if (fits && !(name === 'cidr' && hasHostBits(value))) return value;
        throw new SqlError(SqlState.invalidBinaryRepresentation, `invalid external "${name}" value`);
      },
      write: ({ address, bits }) =>
        Buffer.of(FAMILIES[address.length] ?? 0, bits, Number(name === 'cidr'), address.length, ...address),
    },
    order: inetOrder,
  });
}

export const inet = addressType(869, 1041, 'inet');
export const cidr = addressType(650, 651, 'cidr');

export const macBytes = (value: string): Buffer => Buffer.from(value.replaceAll(':', ''), 'hex');
export const macOf = (bytes: Uint8Array): string =>
  Buffer.from(bytes)
    .toString('hex')
    .replace(/..(?!$)/g, '$&:');
export const widenMac = (value: string): string => `${value.slice(0, 9)}ff:fe${value.slice(8)}`;

/** Each is held in its printed form, which sorts as its bytes do. */
function macType(
  oid: number,
  arrayOid: number,
  name: string,
  byteLength: number,
  parse: (text: string) => string | undefined,
) {
  return defineType<string>({
    oid,
    arrayOid,
    name,
    displayName: name,
    category: 'U',
    byteLength,
    storage: 'text',
    parse(text) {
      const value = parse(trimAscii(text).toLowerCase());
      if (value === undefined) throw invalidInput(name, text);
      return value;
    },
    format: (value) => value,
    binary: fixedBinary(byteLength, macOf, (bytes, value) => macBytes(value).copy(bytes)),
    order: { compare: compareNative, key: (value) => value, native: true },
  });
}

const bareMac = (text: string) => macOf(Buffer.from(text.replace(/[-:.]/g, ''), 'hex'));

export const macaddr = macType(829, 1040, 'macaddr', 6, (text) => {
  if (/[^-:.\da-f]/.test(text)) return undefined;
  if (/^(\w{6}[-:]?\w{6}|\w{4}([-.])\w{4}\2\w{4})$/.test(text)) return bareMac(text);
  if (!/^\w+([-:])\w+(\1\w+){4}$/.test(text)) return undefined;
  const octets = text.split(/[-:]/).map((octet) => Number.parseInt(octet, 16));
  if (octets.some((octet) => octet > 255)) throw outOfRange(`invalid octet value in "macaddr" value: "${text}"`);
  return macOf(Uint8Array.from(octets));
});

export const macaddr8 = macType(774, 775, 'macaddr8', 8, (text) => {
  if (!/^([\da-f]{2}[-:.]?){6}(([\da-f]{2}[-:.]?){2})?$/.test(text) || new Set(text.match(/[-:.]/g)).size > 1)
    return undefined;
  const value = bareMac(text);
  return value.length < 20 ? widenMac(value) : value;
});
