// A loop counts rows between pauses, and a few rows with long values take as much time and memory as thousands of others.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { ScalarFunction } from '../../catalog/functions/function.ts';
import { claimMemory } from '../../catalog/memory.ts';
import type { Code, Program } from './program.ts';

const LONG_VALUE = 2048;

/** These work in about as much memory as their arguments take. Any other may make an object of each character. */
const LEAN =
  /^((char|character|octet|bit)_)?length$|^(md5|sha\d+|substr|substring|left|right|overlay|position|strpos|starts_with|repeat|concat|concat_ws|encode|decode|convert_from|convert_to|[gs]et_(bit|byte))$/;
const BYTES_PER_PIECE = 40;
/** V8 ends the process if an array passes about 110 million items. */
const MAX_PIECES = 64 * 2 ** 20;

function claimPieces(length: number): void {
  if (length > MAX_PIECES)
    throw new SqlError(SqlState.programLimitExceeded, `this function takes at most ${MAX_PIECES / 2 ** 20} MB of text`);
  claimMemory(length * BYTES_PER_PIECE);
}

const claimFor = ({ kind, name }: ScalarFunction) =>
  kind === 'operator' || LEAN.test(name) ? claimMemory : claimPieces;

/** For a call that is made outside generated code. */
export function claimForCall(definition: ScalarFunction, args: readonly unknown[]): void {
  for (const arg of args) if (typeof arg === 'string' || arg instanceof Uint8Array) claimFor(definition)(arg.length);
}

/** To run before a call. `values` name its arguments that are text or bytes. */
export function beforeLongValues(program: Program, definition: ScalarFunction, values: readonly Code[]): Code {
  const [length, pause] = [program.variable(), program.variable()];
  const claim = program.ref(claimFor(definition));
  const pace = program.mayPause ? `, (${pause} = frame.control.pace()) && (yield ${pause})` : '';
  const sum = values.map((value) => `(${value}?.length ?? 0)`).join(' + ');
  const check = `(${length} = ${sum}) > ${LONG_VALUE} && (${claim}(${length})${pace})`;
  return definition.steps || claimFor(definition) === claimPieces ? slowCall(program, check) : check;
}

/** One call in so many reads the clock. */
const SLOW_CALL_MASK = 15;

/** A call on a document, an array or a long number can take as long as a thousand rows otherwise do. */
export function slowCall(program: Program, call: Code): Code {
  if (!program.mayPause) return call;
  const [calls, pause] = [program.variable(), program.variable()];
  const isDue = `(${calls} = -~${calls} & ${SLOW_CALL_MASK}) === 0`;
  return `(${isDue} && (${pause} = frame.control.pace()) && (yield ${pause}), ${call})`;
}
