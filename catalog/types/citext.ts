import { lowerAscii } from '../ascii.ts';
import { textKey } from './key.ts';
import { compareText, stringType } from './text.ts';
import { defineType } from './type.ts';

/** Text that keeps its case, and ignores it when compared. */
export const citext = defineType<string>({
  ...stringType,
  oid: 15_000,
  arrayOid: 15_001,
  name: 'citext',
  displayName: 'citext',
  extension: 'citext',
  order: {
    compare: (a, b) => compareText(lowerAscii(a), lowerAscii(b)),
    key: (value) => textKey(lowerAscii(value)),
    identity: lowerAscii,
  },
});
