// msgpackr, loaded so that it gives back the strings that it was given. This depends on how it loads, so its version is pinned.
import { createRequire } from 'node:module';

// Each thread that loads the native reader of strings wipes and refills a table that all of them share. A thread that is
// decoding just then gets wrong strings, with no error.
process.env.MSGPACKR_NATIVE_ACCELERATION_DISABLED = 'true';

// The other reader makes one TextDecoder as it loads, and a plain one drops the U+FEFF that a string starts with.
const standard = TextDecoder;
globalThis.TextDecoder = class extends standard {
  constructor() {
    super('utf-8', { ignoreBOM: true });
  }
};
export const { Packr }: typeof import('msgpackr') = createRequire(import.meta.url)('msgpackr');
globalThis.TextDecoder = standard;
