// Which changes a relation or a column takes, for the information schema and for tools.
import type { Env } from '../../catalog/env.ts';
import { SqlError } from '../../catalog/errors.ts';
import { fn } from '../../catalog/functions/function.ts';
import type { TriggerEvent } from '../../catalog/schema/definitions.ts';
import type { Oid, Relation } from '../../catalog/schema/objects.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int2, int4 } from '../../catalog/types/integer.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { Binder } from '../sql/binder.ts';
import { writeTargetOf } from './updatable.ts';

/** PostgreSQL's bits. */
const EVENTS: Readonly<Partial<Record<TriggerEvent, number>>> = { update: 4, insert: 8, delete: 16 };

/** With `column`, whether that one can be set. */
export function takes(env: Env, oid: Oid, event: TriggerEvent, byTriggers: boolean, column?: number): boolean {
  const found = env.catalog.find(oid);
  if (!found || !('columns' in found)) return false;
  const relation = found.kind === 'view' && !byTriggers ? { ...found, triggers: [] } : (found as Relation);
  try {
    const target = writeTargetOf(new Binder(env), relation, event);
    if (target.relation.kind === 'view' && !byTriggers) return false;
    const name = column === undefined ? undefined : (relation.columns[column - 1]?.name ?? '');
    return (
      target.columns.some((candidate) => !candidate.isComputed && (name ?? candidate.name) === candidate.name) ||
      (event === 'delete' && name === undefined)
    );
  } catch (error) {
    if (error instanceof SqlError) return false;
    throw error;
  }
}

export const takesColumn = (env: Env, oid: Oid, column: number, byTriggers = false): boolean =>
  takes(env, oid, 'update', byTriggers, column) && takes(env, oid, 'delete', byTriggers);

const options = { volatility: 'stable', needsSession: true } as const;

fn(
  'pg_relation_is_updatable',
  [regclass, bool],
  int4,
  (oid, byTriggers, env) =>
    Object.entries(EVENTS).reduce(
      (all, [event, bit]) => all + (takes(env, oid, event as TriggerEvent, byTriggers) ? bit : 0),
      0,
    ),
  options,
);
fn(
  'pg_column_is_updatable',
  [regclass, int2, bool],
  bool,
  (oid, column, byTriggers, env) => takesColumn(env, oid, column, byTriggers),
  options,
);
