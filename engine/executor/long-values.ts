// A loop counts rows between pauses, and a few rows with long values take as much time and memory as thousands of others.

import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { ScalarFunction } from '../../catalog/functions/function.ts';
import { claimMemory } from '../../catalog/memory.ts';
import type { Call } from '../algebra/expression.ts';
import { compileLongCall, helperCanCall, LONG_CALL_LENGTH } from '../threads/long-call.ts';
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

/** Makes `call` fit for long values. `names` are its arguments, of which those in `long` are text or bytes. */
export function longValuesCode(
  program: Program,
  expr: Call,
  names: readonly Code[],
  long: readonly Code[],
  call: Code,
): Code {
  const definition = program.catalog.function(expr.fn) as ScalarFunction;
  const isSlow = claimFor(definition) === claimPieces;
  const length = program.variable();
  const claim = program.ref(claimFor(definition));
  const pace = program.mayPause ? `, ${program.pauseSoon()}` : '';
  const sum = long.map((value) => `(${value}?.length ?? 0)`).join(' + ');
  const check = `(${length} = ${sum}) > ${LONG_VALUE} && (${claim}(${length})${pace})`;
  const before = definition.steps || isSlow ? slowCall(program, check) : check;
  if (!isSlow || !program.mayPause || !helperCanCall(definition, expr)) return `(${before}, ${call})`;
  const result = program.variable();
  const elsewhere = `(${result} = yield* ${program.ref(compileLongCall(expr))}(frame, [${names}])) !== undefined`;
  return `(${before}, ${length} > ${LONG_CALL_LENGTH} && ${elsewhere} ? ${result} : ${call})`;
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
