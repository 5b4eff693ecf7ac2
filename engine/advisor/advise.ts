import { SqlError, SqlState } from '../../catalog/errors.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { Control } from '../executor/control.ts';
import type { Statement } from '../session/statement.ts';
import type { Advice } from './advice.ts';
import { moreCopies } from './availability.ts';
import { moves } from './moves.ts';
import { redesign } from './redesign.ts';
import { summaries } from './summaries.ts';
import { WhatIf } from './what-if.ts';
import { recordedWorkload } from './workload.ts';

function* allAdvice(statement: Statement, control: Control): Task<Advice[]> {
  const whatIf = new WhatIf(yield* recordedWorkload(statement, control));
  const { advice, design } = yield* redesign(whatIf);
  // More copies lay a table out afresh, which would undo a move made before.
  const copies = yield* moreCopies(whatIf, design);
  const pending = new Map([
    ...copies.flatMap(({ tables }) => tables.map((table) => [table.oid, table] as const)),
    ...design,
  ]);
  return [...copies, ...advice, ...(yield* moves(whatIf, pending)), ...(yield* summaries(whatIf, design))];
}

/** For the statement's database, in the order to follow it. It is worked out afresh, and stops if the statement does. */
export async function advise(statement: Statement): Promise<Advice[]> {
  const control = new Control(statement.node.host.clock);
  statement.onClose(() => control.stop(new SqlError(SqlState.queryCanceled, 'the advice is no longer wanted')));
  return runTask(allAdvice(statement, control), control);
}
