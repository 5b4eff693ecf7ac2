import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LinkCodec } from '../storage/codec.ts';

const shape = fc.dictionary(fc.constantFrom(...'abcdefg'), fc.integer(), { noNullPrototype: true });
const nested = fc.dictionary(fc.constantFrom(...'stuvw'), fc.array(shape, { maxLength: 40 }), {
  noNullPrototype: true,
});

test('a link gives back each message, however many shapes it has seen and whatever could not be sent', () => {
  fc.assert(
    fc.property(fc.array(fc.tuple(nested, fc.boolean()), { minLength: 40, maxLength: 60 }), (messages) => {
      const [near, far] = [new LinkCodec(), new LinkCodec()];
      for (const [i, [message, fails]] of messages.entries()) {
        if (fails && i % 8 === 0) expect(() => near.encode([{ [`new${i}`]: 1 }, Symbol()])).toThrow();
        const sent = [message, { [`new${i}`]: i % 9 === 1 ? -0 : i }];
        expect(far.decode(Buffer.from(near.encode(sent)))).toEqual(sent);
      }
    }),
    { seed: 1, numRuns: 10 },
  );
});
