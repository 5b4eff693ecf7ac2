import type { Env } from '../../catalog/env.ts';
import type { PlanOf } from '../algebra/plan.ts';

export const foreignTitle = (_env: Env, plan: PlanOf<'foreign'>): string => `Foreign ${plan.step.op}`;
