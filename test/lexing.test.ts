import { expect, test } from 'vitest';
import { countTokens } from '../engine/sql/lexing.ts';

test.each([
  ['INSERT INTO t VALUES (1, 2.5), (a::int, -3);', 12],
  ["SELECT '1,2 '' 3\\', 4", 3],
  ["SELECT E'1 \\' 2 '' 3 \\\\', date'4 \\', 5", 5],
  ['SELECT $a$ 1 $$ 2 $a$, "b c" -- d e\n /* f /* g */ h */ i', 4],
  ["SELECT 'never ends, 1, 2", 2],
])('%s has %i tokens', (sql, count) => expect(countTokens(sql, Infinity)).toBe(count));

test('counting stops once it is past the limit', () => expect(countTokens('1,'.repeat(1000), 10)).toBe(11));
