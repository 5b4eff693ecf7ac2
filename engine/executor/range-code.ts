// Generated loops over a range of numbers. A long one is a kernel, called for one step of the range at a time.
import type { Plan } from '../algebra/plan.ts';
import type { Code, Program } from './program.ts';

/** The rows between two offers to give up the thread. */
const STEP_ROWS = 4096;

/** `call` gets the two ends of each step. */
export function steppedCode(program: Program, from: Code, to: Code, call: (range: Code) => Code): Code {
  const start = program.name('start');
  return `for (let ${start} = ${from}; ${start} < ${to}; ${start} += ${STEP_ROWS}) {
    ${call(`${start}, Math.min(${to}, ${start} + ${STEP_ROWS})`)}
    const pause = frame.control.pace(); if (pause) yield pause;
  }`;
}

/** Runs `body` with `i` from 0 up to `count`, which is about the number of rows that `plan` gives. */
export function rangeCode(program: Program, plan: Plan, i: Code, count: Code, body: () => Code): Code {
  if (program.isInKernel || (plan.estimate?.rows ?? 0) < STEP_ROWS)
    return `for (let ${i} = 0; ${i} < ${count}; ${i}++) { ${program.pace()} ${body()} }`;
  const { definition, call } = program.kernel(
    'from, to',
    () => `for (let ${i} = from; ${i} < to; ${i}++) { ${body()} }`,
  );
  return `${definition} ${steppedCode(program, '0', count, call)}`;
}
