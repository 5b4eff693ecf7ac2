// TPC-H's tables, by clause 4.2 of the specification. The distributions are the specification's, but the random
// numbers are not dbgen's, so answers are checked against PostgreSQL and not against the published ones.
import { seeded } from '../random.mjs';
import { textPool } from './text.mjs';

const words = (list) => list.split(/,\s*/);
const REGIONS = words('AFRICA, AMERICA, ASIA, EUROPE, MIDDLE EAST');
const NATIONS = words(`ALGERIA:0, ARGENTINA:1, BRAZIL:1, CANADA:1, EGYPT:4, ETHIOPIA:0, FRANCE:3, GERMANY:3, INDIA:2,
  INDONESIA:2, IRAN:4, IRAQ:4, JAPAN:2, JORDAN:4, KENYA:0, MOROCCO:0, MOZAMBIQUE:0, PERU:1, CHINA:2, ROMANIA:3,
  SAUDI ARABIA:4, VIETNAM:2, RUSSIA:3, UNITED KINGDOM:3, UNITED STATES:1`).map((entry) => entry.split(':'));
const COLORS = `almond antique aquamarine azure beige bisque black blanched blue blush brown burlywood burnished
  chartreuse chiffon chocolate coral cornflower cornsilk cream cyan dark deep dim dodger drab firebrick floral forest
  frosted gainsboro ghost goldenrod green grey honeydew hot indian ivory khaki lace lavender lawn lemon light lime linen
  magenta maroon medium metallic midnight mint misty moccasin navajo navy olive orange orchid pale papaya peach peru
  pink plum powder puff purple red rose rosy royal saddle salmon sandy seashell sienna sky slate smoke snow spring steel
  tan thistle tomato turquoise violet wheat white yellow`.split(/\s+/);
const TYPES = [
  'STANDARD, SMALL, MEDIUM, LARGE, ECONOMY, PROMO',
  'ANODIZED, BURNISHED, PLATED, POLISHED, BRUSHED',
  'TIN, NICKEL, BRASS, STEEL, COPPER',
].map(words);
const CONTAINERS = ['SM, LG, MED, JUMBO, WRAP', 'CASE, BOX, BAG, JAR, PKG, PACK, CAN, DRUM'].map(words);
const SEGMENTS = words('AUTOMOBILE, BUILDING, FURNITURE, MACHINERY, HOUSEHOLD');
const PRIORITIES = words('1-URGENT, 2-HIGH, 3-MEDIUM, 4-NOT SPECIFIED, 5-LOW');
const INSTRUCTIONS = words('DELIVER IN PERSON, COLLECT COD, NONE, TAKE BACK RETURN');
const MODES = words('REG AIR, AIR, RAIL, SHIP, TRUCK, MAIL, FOB');
const ADDRESS_CHARACTERS = [...'abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789, '];

/** Every day from 1992 to 1998. */
const DAYS = Array.from({ length: 2557 }, (_, day) => new Date(Date.UTC(1992, 0, 1 + day)).toISOString().slice(0, 10));
const TODAY = DAYS.indexOf('1995-06-17');
const CHUNK_CHARACTERS = 1 << 16;

export const TABLES = ['region', 'nation', 'part', 'supplier', 'partsupp', 'customer', 'orders', 'lineitem'];

const hundredths = (count) => (count / 100).toFixed(2);
const numbered = (prefix, key) => `${prefix}#${String(key).padStart(9, '0')}`;
const retailCents = (part) => 90_000 + (Math.floor(part / 10) % 20_001) + 100 * (part % 1000);

function* rowsOf(table, scale, seed) {
  // An order's total and status come from its lines, so both tables are drawn from one sequence.
  const { between, pick } = seeded(seed * TABLES.length + TABLES.indexOf(table === 'lineitem' ? 'orders' : table));
  const pool = textPool();
  const text = (min, max) => {
    const start = between(0, pool.length - max);
    return pool.slice(start, start + between(min, max));
  };
  const scaled = (base, least = 1) => Math.max(least, Math.round(base * scale));
  const [parts, suppliers, customers] = [scaled(200_000), scaled(10_000, 4), scaled(150_000, 2)];
  /** At tiny scales the specification's formula repeats a supplier, which the key forbids, so the next is taken. */
  const suppliersOf = (part) => {
    const found = [];
    for (let i = 0; i < 4; i++) {
      let key = ((part + i * (Math.floor(suppliers / 4) + Math.floor((part - 1) / suppliers))) % suppliers) + 1;
      while (found.includes(key)) key = (key % suppliers) + 1;
      found.push(key);
    }
    return found;
  };
  const contact = () => {
    const address = Array.from({ length: between(10, 40) }, () => pick(ADDRESS_CHARACTERS)).join('');
    const nation = between(0, 24);
    const phone = `${nation + 10}-${between(100, 999)}-${between(100, 999)}-${between(1000, 9999)}`;
    return [address, nation, phone, hundredths(between(-99_999, 999_999))];
  };

  function order(serial) {
    // Only the first 8 of every 32 keys are used, and every third customer has no orders.
    const key = (serial >> 3) * 32 + (serial & 7);
    let customer = between(1, customers);
    while (customer % 3 === 0) customer = between(1, customers);
    const day = between(0, DAYS.length - 152);
    let [total, open] = [0, 0];
    const lines = Array.from({ length: between(1, 7) }, (_, i) => {
      const [part, quantity, discount, tax] = [between(1, parts), between(1, 50), between(0, 10), between(0, 8)];
      const price = quantity * retailCents(part);
      const shipped = day + between(1, 121);
      const dates = [shipped, day + between(30, 90), shipped + between(1, 30)];
      total += (price * (100 + tax) * (100 - discount)) / 10_000;
      if (shipped > TODAY) open++;
      const flags = [dates[2] <= TODAY ? pick('RA') : 'N', shipped > TODAY ? 'O' : 'F'];
      const amounts = [quantity, hundredths(price), hundredths(discount), hundredths(tax)];
      const shipping = [...dates.map((date) => DAYS[date]), pick(INSTRUCTIONS), pick(MODES)];
      return [key, part, pick(suppliersOf(part)), i + 1, ...amounts, ...flags, ...shipping, text(10, 43)];
    });
    const status = open === 0 ? 'F' : open === lines.length ? 'O' : 'P';
    const clerk = numbered('Clerk', between(1, scaled(1000)));
    const head = [key, customer, status, hundredths(total), DAYS[day], pick(PRIORITIES), clerk, 0, text(19, 78)];
    return table === 'orders' ? [head] : lines;
  }

  function part(key) {
    const name = new Set();
    while (name.size < 5) name.add(pick(COLORS));
    const maker = between(1, 5);
    const kind = [`Manufacturer#${maker}`, `Brand#${maker}${between(1, 5)}`, TYPES.map(pick).join(' ')];
    const packing = [between(1, 50), CONTAINERS.map(pick).join(' ')];
    return [[key, [...name].join(' '), ...kind, ...packing, hundredths(retailCents(key)), text(5, 22)]];
  }

  function supplier(key) {
    const verdict = ['Complaints', 'Recommends'][between(0, 1999)];
    const comment = verdict ? `${text(3, 20)}Customer${text(2, 30)}${verdict}${text(2, 30)}` : text(25, 100);
    return [[key, numbered('Supplier', key), ...contact(), comment]];
  }

  const offer = (key, from) => [key, from, between(1, 9999), hundredths(between(100, 100_000)), text(49, 198)];
  const [count, make] = {
    region: [5, (n) => [[n - 1, REGIONS[n - 1], text(31, 115)]]],
    nation: [25, (n) => [[n - 1, ...NATIONS[n - 1], text(31, 114)]]],
    part: [parts, part],
    supplier: [suppliers, supplier],
    partsupp: [parts, (key) => suppliersOf(key).map((from) => offer(key, from))],
    customer: [customers, (key) => [[key, numbered('Customer', key), ...contact(), pick(SEGMENTS), text(29, 116)]]],
    orders: [customers * 10, order],
    lineitem: [customers * 10, order],
  }[table];
  for (let n = 1; n <= count; n++) yield* make(n);
}

/** A table as COPY text, in chunks of whole lines. The same scale and seed always give the same bytes. */
export function* copyText(table, scale, seed = 1) {
  let chunk = '';
  for (const row of rowsOf(table, scale, seed)) {
    chunk += `${row.join('\t')}\n`;
    if (chunk.length < CHUNK_CHARACTERS) continue;
    yield chunk;
    chunk = '';
  }
  if (chunk) yield chunk;
}
