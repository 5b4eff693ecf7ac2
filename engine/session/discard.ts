import type { Task } from '../../storage/stream.ts';
import type { Statement } from './statement.ts';

type Target = 'ALL' | 'PLANS' | 'SEQUENCES' | 'TEMP';
type Forget = (statement: Statement) => Task<void> | void;

const parts: { readonly target: Target; readonly forget: Forget }[] = [];

/** A feature that keeps something for a session says here how to drop it. DISCARD ALL does every part. */
export function defineDiscard(target: Target, forget: Forget): void {
  parts.push({ target, forget });
}

export function* discard(statement: Statement, wanted: string): Task<void> {
  for (const { target, forget } of parts) if (wanted === 'ALL' || wanted === target) yield* forget(statement) ?? [];
}
