import { copyInput } from './copy.ts';
import { logRecovery } from './log.ts';
import { nodeMessages } from './node-messages.ts';
import { binaryValues, textValues } from './values.ts';
import { wireMessages } from './wire.ts';

export { fuzz } from './harness.ts';

export const FUZZERS = { wireMessages, nodeMessages, copyInput, textValues, binaryValues, logRecovery };
