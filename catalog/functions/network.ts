// The manual's "Network Address Functions and Operators".
import { invalidParameter, outOfRange } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { type Exact, narrow } from '../types/exact.ts';
import { checkInt8, int4, int8 } from '../types/integer.ts';
import {
  cidr,
  formatAddress,
  groupsOf,
  hostMask,
  type Inet,
  inet,
  inetOf,
  joinGroups,
  macaddr,
  macaddr8,
  macBytes,
  macOf,
  networkOf,
  numberOf,
  widenMac,
  widthOf,
  withMask,
} from '../types/network.ts';
import { bpchar, text, varchar } from '../types/text.ts';
import { defineMinMax } from './aggregates.ts';
import { defineCast } from './cast.ts';
import { defineComparisons, fn, operator } from './function.ts';

const pair = [inet, inet] as const;
const sameFamily = (a: Inet, b: Inet) => a.address.length === b.address.length;

/** How many leading bits of their networks agree. */
function sharedBits(a: Inet, b: Inet): number {
  const difference = numberOf(a) ^ numberOf(b);
  return Math.min(a.bits, b.bits, difference === 0n ? Infinity : widthOf(a) - difference.toString(2).length);
}

const covers = (outer: Inet, inner: Inet) => sameFamily(outer, inner) && sharedBits(outer, inner) === outer.bits;

defineComparisons(inet);
defineMinMax(inet);
defineCast(cidr, inet, 'implicit');
defineCast(inet, cidr, 'assignment', (value) => networkOf(value));
for (const source of [inet, cidr])
  for (const target of [text, varchar, bpchar]) defineCast(source, target, 'assignment', withMask);

operator('>>=', pair, bool, covers);
operator('<<=', pair, bool, (inner, outer) => covers(outer, inner));
operator('>>', pair, bool, (outer, inner) => outer.bits < inner.bits && covers(outer, inner));
operator('<<', pair, bool, (inner, outer) => outer.bits < inner.bits && covers(outer, inner));
operator('&&', pair, bool, (a, b) => covers(a, b) || covers(b, a));
operator('~', [inet], inet, (value) => inetOf(value, ~numberOf(value)));

function combine<T>(verb: string, a: Inet, b: Inet, compute: (a: bigint, b: bigint) => T): T {
  if (!sameFamily(a, b)) throw invalidParameter(`cannot ${verb} inet values of different sizes`);
  return compute(numberOf(a), numberOf(b));
}

function move(value: Inet, by: Exact): Inet {
  const moved = numberOf(value) + BigInt(by);
  if (moved !== BigInt.asUintN(widthOf(value), moved)) throw outOfRange('result is out of range');
  return inetOf(value, moved);
}

operator('&', pair, inet, (a, b) => combine('AND', a, b, (x, y) => inetOf(a, x & y, Math.max(a.bits, b.bits))));
operator('|', pair, inet, (a, b) => combine('OR', a, b, (x, y) => inetOf(a, x | y, Math.max(a.bits, b.bits))));
operator('-', pair, int8, (a, b) => combine('subtract', a, b, (x, y) => checkInt8(narrow(x - y))));
operator('+', [inet, int8], inet, move);
operator('+', [int8, inet], inet, (by, value) => move(value, by));
operator('-', [inet, int8], inet, (value, by) => move(value, -by));

/** Leaves out the octets or groups that lie wholly beyond the mask. */
function abbreviate({ address, bits }: Inet): string {
  if (address.length === 4) return `${address.subarray(0, Math.max(Math.ceil(bits / 8), 1)).join('.')}/${bits}`;
  const groups = groupsOf(address).slice(0, Math.max(Math.ceil(bits / 16), 2));
  const embedsV4 = /^::(ffff:)?\d+\./.test(formatAddress(address));
  if (embedsV4)
    return `${formatAddress(address)
      .split('.')
      .slice(0, bits > 120 ? 4 : bits > 112 ? 3 : 2)
      .join('.')}/${bits}`;
  return `${joinGroups(groups, 1)}/${bits}`;
}

function maskLength(value: Inet, bits: number): number {
  if (bits < -1 || bits > widthOf(value)) throw invalidParameter(`invalid mask length: ${bits}`);
  return bits === -1 ? widthOf(value) : bits;
}

fn('abbrev', [inet], text, inet.format);
fn('abbrev', [cidr], text, abbreviate);
fn('broadcast', [inet], inet, (value) => inetOf(value, numberOf(value) | hostMask(value)));
fn('family', [inet], int4, ({ address }) => (address.length === 4 ? 4 : 6));
fn('host', [inet], text, ({ address }) => formatAddress(address));
fn('hostmask', [inet], inet, (value) => inetOf(value, hostMask(value), widthOf(value)));
fn('netmask', [inet], inet, (value) => inetOf(value, ~hostMask(value), widthOf(value)));
fn('masklen', [inet], int4, ({ bits }) => bits);
fn('network', [inet], cidr, (value) => networkOf(value));
fn('set_masklen', [inet, int4], inet, (value, bits) => ({ address: value.address, bits: maskLength(value, bits) }));
fn('set_masklen', [cidr, int4], cidr, (value, bits) => networkOf(value, maskLength(value, bits)));
fn('inet_same_family', pair, bool, sameFamily);
fn('inet_merge', pair, cidr, (a, b) => {
  if (!sameFamily(a, b)) throw invalidParameter('cannot merge addresses from different families');
  return networkOf(a, sharedBits(a, b));
});

const mapMac = (value: string, change: (byte: number, i: number) => number) => macOf(macBytes(value).map(change));

for (const type of [macaddr, macaddr8]) {
  defineComparisons(type);
  operator('~', [type], type, (value) => mapMac(value, (byte) => ~byte));
  operator('&', [type, type], type, (a, b) => mapMac(a, (byte, i) => byte & macBytes(b).readUInt8(i)));
  operator('|', [type, type], type, (a, b) => mapMac(a, (byte, i) => byte | macBytes(b).readUInt8(i)));
  fn('trunc', [type], type, (value) => mapMac(value, (byte, i) => (i < 3 ? byte : 0)));
}
fn('macaddr8_set7bit', [macaddr8], macaddr8, (value) => mapMac(value, (byte, i) => (i === 0 ? byte | 2 : byte)));
defineCast(macaddr, macaddr8, 'implicit', widenMac);
defineCast(macaddr8, macaddr, 'implicit', (value) => {
  if (!value.startsWith('ff:fe', 9)) throw outOfRange('macaddr8 data out of range to convert to macaddr');
  return value.slice(0, 9) + value.slice(15);
});
