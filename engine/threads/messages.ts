// What a node's thread and a helper thread say to each other, over a port that lasts for one task.
import type { Env } from '../../catalog/env.ts';
import type { ErrorFields } from '../../catalog/errors.ts';
import type { Settings } from '../../catalog/settings.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import type { Stretches } from '../../storage/columns/scan.ts';
import type { Batch } from '../../storage/stream.ts';
import type { Plan } from '../algebra/plan.ts';
import type { Sieves } from '../executor/sieves.ts';

export interface HelperTask {
  /** Lets the helper keep the code that it has compiled and warmed. */
  readonly planId: number;
  readonly plan: Plan;
  readonly params: Row;
  readonly outer: Record<number, Value>;
  readonly env: Omit<Env, 'catalog' | 'settings'>;
  readonly settings: Settings['changed'];
  readonly sieves: Sieves;
}

/** The next segments of the scan that the helper last asked for. */
export interface Delivery {
  readonly segments: readonly Stretches[];
  readonly done: boolean;
}

export type FromHelper =
  /** `scan` is the `storage` number that the task's plan gives it. */
  | Readonly<{ kind: 'want'; scan: number; count: number; fromStart: boolean }>
  | Readonly<{ kind: 'rows'; rows: Batch }>
  | Readonly<{ kind: 'done' }>
  | Readonly<{ kind: 'error'; code: string; message: string; fields: ErrorFields }>;
