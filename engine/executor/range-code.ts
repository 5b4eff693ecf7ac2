import type { Plan } from '../algebra/plan.ts';
import type { Range } from './kernel.ts';
import type { Code, Program } from './program.ts';

/** A shorter loop is over before V8 would optimize it. */
const MIN_KERNEL_ROWS = 2048;

/** Runs `body` for each number of a range. All such ranges together have about as many as `plan` gives rows. */
export function rangeCode(
  program: Program,
  plan: Plan | undefined,
  range: Omit<Range, 'parameters'>,
  body: () => Code,
): Code {
  if (!program.isInKernel && (plan?.estimate?.rows ?? 0) >= MIN_KERNEL_ROWS) return program.kernel(range, body);
  const { i, from, to } = range;
  return `for (let ${i} = ${from}; ${i} < ${to}; ${i}++) { ${program.pace()} ${body()} }`;
}
