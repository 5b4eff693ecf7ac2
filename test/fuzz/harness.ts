// A fuzzer is `async (cluster, afterwards) => (random, note) => outcome`: it prepares once, and then makes and tries one input a call.
// It throws on a fault. `note` takes the input, for the report.
import { inspect } from 'node:util';
import { SqlError } from '../../catalog/errors.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { Settings } from '../../catalog/settings.ts';
import { FIRST_DATABASE } from '../../engine/session/bootstrap.ts';
import { Session } from '../../engine/session/session.ts';
import { simulate } from '../support/simulation/cluster.ts';
import { Random } from '../support/simulation/scheduler.ts';

/** CPU time. No input is longer than a few kilobytes, so one that takes this long has found a blow-up. */
const SLOW_MS = 3000;

export const sessionOn = (cluster) => new Session(cluster.node('n1'), FIRST_DATABASE, BOOTSTRAP_ROLE, new Settings());

/** Gives `{ value }`, or `{ code }` for a proper refusal. */
export function attempt(work) {
  try {
    return { value: work() };
  } catch (error) {
    if (error instanceof SqlError && error.code !== 'XX000') return { code: error.code };
    throw error;
  }
}

/** Each input has a seed of its own. Gives how many had each outcome, and the first input to show each fault. */
export async function fuzz(fuzzer, inputs, first = 1) {
  const outcomes = {};
  const faults = new Map();
  await simulate({ seed: first, nodes: 1, limitMs: Infinity }, async (cluster) => {
    const cleanUps = [];
    const tryOne = await fuzzer(cluster, (work) => cleanUps.push(work));
    for (let seed = first; seed < first + inputs; seed++) {
      let input;
      const before = process.cpuUsage();
      try {
        const outcome = await tryOne(new Random(seed), (noted) => (input = noted));
        outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
        if (process.cpuUsage(before).user > SLOW_MS * 1000) throw new Error('too slow');
        if (cluster.bugs.length > 0) throw { stack: cluster.bugs.splice(0)[0] };
      } catch ({ stack }) {
        const kind = `${/^[^"'\d\n]*/.exec(stack)} ${/\n +at .*/.exec(stack)}`;
        if (!faults.has(kind))
          faults.set(kind, `seed ${seed}: ${inspect(input).slice(0, 600)}\n${stack.slice(0, 900)}`);
      }
    }
    for (const work of cleanUps) await work();
  });
  return { outcomes, faults: [...faults.values()] };
}
