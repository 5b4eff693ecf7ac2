import type { Fragment, NodeName } from '../../catalog/schema/placement.ts';
import type { Task } from '../../storage/stream.ts';

export const MAX_FINDINGS = 10_000;

export interface Damage {
  readonly fragment: Fragment;
  readonly node: NodeName;
  /** `rows`, `column copy`, `parity`, or an index's name. */
  readonly part: string;
  readonly key?: string;
  readonly problem: string;
  /** Absent when it cannot be told which side is right. */
  readonly mend?: () => Task<void>;
}
