// The advice, and what `skerry.auto_tune` has done with it.

import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { float8 } from '../../catalog/types/float.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { advise } from '../advisor/advise.ts';
import '../advisor/auto-tune.ts';
import { clusterReports } from '../measurement/ledger.ts';
import type { Statement } from '../session/statement.ts';
import { namesOf } from './dsdl.ts';
import { timestampAt } from './optimizer-statistics.ts';

const inMs = (microseconds: number): number => Math.round(microseconds) / 1000;

defineSystemTable({
  schema: 'skerry',
  name: 'advice',
  columns: {
    step: int4,
    kind: text,
    schema_name: text,
    table_name: text,
    reason: text,
    statement: text,
    gain_ms: float8,
    gain_percent: int4,
    cost_ms: float8,
    is_automatic: bool,
  },
  rows: async (env) =>
    (await advise(env as Statement)).map(
      ({ kind, tables, reason, steps, gain, before, price, isAutomatic = false }, i) => ({
        step: i + 1,
        kind,
        ...namesOf(env, tables[0]),
        reason,
        statement: steps.join('; '),
        gain_ms: inMs(gain),
        gain_percent: before > 0 ? Math.round(100 * Math.min(1, gain / before)) : null,
        cost_ms: inMs(price),
        is_automatic: isAutomatic,
      }),
    ),
});

defineSystemTable({
  schema: 'skerry',
  name: 'tuning_log',
  columns: { applied_at: timestamptz, node: text, statement: text, reason: text, gain_ms: float8, error: text },
  rows: async (env) =>
    (await clusterReports((env as Statement).node, env.database))
      .flatMap(({ node, tunings }) => tunings.map((tuning) => ({ ...tuning, node })))

      .sort((a, b) => a.at - b.at)
      .map(({ at, gainMs, node, statement, reason, error }) => ({
        applied_at: timestampAt(at),
        node,
        statement,
        reason,
        gain_ms: inMs(1000 * gainMs),
        error,
      })),
});
