import { isIntegerType } from '../../catalog/types/integer.ts';
import type { ColumnRef } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { MAX_FILTER_KEYS } from '../executor/bit-vector.ts';
import { newPartId } from '../executor/measure.ts';
import { sievableColumns } from '../executor/sieves.ts';
import { COST, type Costed, costed, isEnabled } from './cost.ts';
import type { JoinKey } from './join-spec.ts';
import type { Planner } from './planner.ts';
import type { Share } from './sites.ts';

const FALSE_POSITIVES = 0.05;
/** Hashing one row's key, in microseconds. */
const HASHING = 0.05;

/**
 * Sends a summary of a hash join's build keys to the nodes that send its probe rows, if that costs less than the rows
 * that they then hold back. `keys` have the probe on the left.
 */
export function withBitVector(planner: Planner, build: Costed, probe: Costed, keys: readonly JoinKey[], share: Share) {
  if ((probe.kind !== 'gather' && probe.kind !== 'dispatch' && probe.kind !== 'exchange') || probe.bits)
    return undefined;
  const usable = keys.filter(({ left, right }) => left.kind === 'column' && right.kind === 'column');
  const [built, probed] = [build.estimate, probe.estimate];
  if (usable.length === 0 || built.rows > MAX_FILTER_KEYS || !isEnabled(planner.env, 'bit_vector')) return undefined;
  const [probeKeys, buildKeys] = [
    usable.map(({ left }) => left as ColumnRef),
    usable.map(({ right }) => right as ColumnRef),
  ];
  const { estimates } = planner;
  const passing = Math.min(
    1,
    estimates.groups(buildKeys, built.rows) * estimates.matching(probeKeys, buildKeys) + FALSE_POSITIVES,
  );
  // The calls are made however few rows pass, and an exchange has packed all its rows before they can be tried.
  const { startup = 0, cost = 0 } = probe.input.estimate ?? {};
  const shipping = probed.cost - probed.startup - (cost - startup);
  const trying = HASHING + (probe.kind === 'exchange' ? COST.shipRow + COST.makeRow : 0);
  const saved = shipping * (1 - passing) - probed.rows * trying * share.scale;
  const spent = built.rows * (HASHING + COST.makeRow) * share.scale + COST.remoteCall / 10;
  if (saved <= spent) return undefined;
  const id = newPartId();
  return {
    build: costed(
      { kind: 'bitVector', input: build, id, keys: buildKeys },
      built.rows,
      built.startup,
      built.cost + spent,
    ),
    probe: costed(
      { ...probe, bits: { id, keys: probeKeys } },
      probed.rows * passing,
      probed.startup,
      probed.cost - saved,
    ),
  };
}

/** For column scans the executor does the like by itself, which pays most when the probe side then groups fewer rows. */
export function sieved({ estimates }: Planner, build: Costed, probe: Costed, [key]: readonly JoinKey[]): Costed {
  let grouping: Plan = probe;
  const isOnTheWay = (plan: Plan) =>
    ['project', 'filter', 'gather', 'dispatch'].includes(plan.kind) ||
    (plan.kind === 'aggregate' && plan.step === 'final');
  while (isOnTheWay(grouping)) grouping = (grouping as { input: Plan }).input;
  if (grouping.kind !== 'aggregate' || !key || !isIntegerType(key.left.type)) return probe;
  if (key.left.kind !== 'column' || sievableColumns(probe, key.left.id).length === 0) return probe;
  const passing = Math.min(
    1,
    estimates.groups([key.right], build.estimate.rows) * estimates.matching([key.left], [key.right]),
  );
  const reading = grouping.input.estimate?.cost ?? 0;
  const cost = reading + (probe.estimate.cost - reading) * passing;
  return costed(probe, probe.estimate.rows * passing, cost, cost);
}
