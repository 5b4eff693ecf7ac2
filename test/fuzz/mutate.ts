// Small changes to valid input, which reach far deeper into a parser than noise does.

const WORDS =
  String.raw`0 1 - + . , : ; / \ \\ " "" ' '' ( ) [ ] { } < > = * $ @ ! & | ? % _ e E x T Z null NULL true NaN
  infinity -infinity empty BC now 00 24 60 99 255 256 32768 65536 2147483647 2147483648 4294967296 9007199254740993
  9223372036854775808 99999999999999999999999999999999 1e308 1e-400 1e99999 1e2147483648 \u0000 \ud800 \x \377 \. \N é 😀
  __proto__ constructor toString`.split(/\s+/);
const TOKENS = [...WORDS, ' ', '\t', '\n', '\r', '\r\n', '\ufeff', '\u00a0'];
const INT32S = [0, 1, -1, -2, 2, 7, 255, 256, 65_535, 65_536, 2 ** 24, 2 ** 30, 2 ** 31 - 1, -(2 ** 31)];

/** Replaces one stretch of a list with nothing, a token, many copies of itself or a piece of another sample. */
function splice(random, items, token, other) {
  const start = random.below(items.length + 1);
  const end = Math.min(items.length, start + random.pick([0, 0, 1, 1, 2, 4, random.below(items.length + 1)]));
  const from = random.below(other.length);
  const middle = random.pick([
    () => [],
    token,
    token,
    () => other.slice(from, from + 1 + random.below(12)),
    () =>
      Array(random.chance(0.02) ? 300 : 2)
        .fill(items.slice(start, Math.min(end, start + 8)))
        .flat(),
  ])();
  return [...items.slice(0, start), ...middle, ...items.slice(end)];
}

const rounds = (random) => random.pick([1, 1, 1, 2, 3, 6]);

/** Text as a client could send it: valid Unicode, with no zero byte. */
export function mutateText(random, text, others = [text]) {
  let characters = [...text];
  for (let left = rounds(random); left > 0; left--) {
    const token = () => [...(random.chance(0.3) ? String.fromCharCode(32 + random.below(95)) : random.pick(TOKENS))];
    characters = splice(random, characters, token, [...random.pick(others)]);
  }
  return characters.join('');
}

export function mutateBytes(random, original, others = [original]) {
  let bytes = Buffer.from(original);
  for (let left = rounds(random); left > 0; left--) {
    const [at, kind] = [random.below(bytes.length), random.next()];
    if (kind < 0.2 && bytes.length > 0) bytes[at] ^= 1 << random.below(8);
    else if (kind < 0.4 && bytes.length > 0) bytes[at] = random.pick([0, 0x7f, 0x80, 0xff, random.below(256)]);
    else if (kind < 0.65 && at + 4 <= bytes.length) bytes.writeInt32BE(random.pick(INT32S), at);
    else {
      const token = () => [
        ...(random.chance(0.5) ? random.bytes(1 + random.below(4)) : Buffer.from(random.pick(TOKENS))),
      ];
      bytes = Buffer.from(splice(random, [...bytes], token, [...random.pick(others)]));
    }
  }
  return bytes;
}

/** As a socket might deliver them. */
export function cutAnywhere(random, bytes) {
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunks.at(-1).length)
    chunks.push(bytes.subarray(at, at + 1 + random.below(random.pick([4, 64, 4096]))));
  return chunks;
}
