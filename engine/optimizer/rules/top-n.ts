import type { Plan } from '../../algebra/plan.ts';

/** Tells a sort how many rows the limit above will read. Projections between them keep every row, so they do not matter. */
export function topN(plan: Plan): Plan {
  if (plan.kind !== 'limit' || plan.count?.kind !== 'const' || plan.count.value === null) return plan;
  if (plan.offset && plan.offset.kind !== 'const') return plan;
  const keep = Math.max(1, Number(plan.count.value) + Number(plan.offset?.value ?? 0));
  const bound = (input: Plan): Plan => {
    if (input.kind === 'sort') return input.keep === undefined ? { ...input, keep } : input;
    if (input.kind !== 'project') return input;
    const below = bound(input.input);
    return below === input.input ? input : { ...input, input: below };
  };
  const input = bound(plan.input);
  return input === plan.input ? plan : { ...plan, input };
}
