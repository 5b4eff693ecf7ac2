import { unsupported } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { PlanOf } from '../algebra/plan.ts';
import type { Runner } from '../executor/frame.ts';

export function compileForeign(_catalog: Catalog, plan: PlanOf<'foreign'>): Runner {
  throw unsupported(`a foreign ${plan.step.op}`);
}
