import { bool } from '../types/boolean.ts';
import { int4 } from '../types/integer.ts';
import { bpchar, text, varchar } from '../types/text.ts';
import { defineCast } from './cast.ts';
import { defineComparisons } from './function.ts';

defineComparisons(bool);
defineCast(bool, int4, 'explicit', Number);
defineCast(int4, bool, 'explicit', (value) => value !== 0);
for (const target of [text, varchar, bpchar]) defineCast(bool, target, 'assignment', String);
