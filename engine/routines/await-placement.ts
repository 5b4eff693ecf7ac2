import { type Task, wait } from '../../storage/stream.ts';
import { finishColumnCopies } from '../columns/builder.ts';
import type { Statement } from '../session/statement.ts';
import { skerryProcedure } from './builtin-procedures.ts';

/** Each returns once its kind of background work on the layout is done. Column copies follow them all. */
export const placementWaits: ((statement: Statement) => Task<void>)[] = [];

skerryProcedure('await_placement', [], function* (statement) {
  const { node } = statement;
  for (const awaitDone of placementWaits) yield* awaitDone(statement);
  const live = node.map.nodeNames().filter((name) => node.peers.isUp(name));
  yield* wait(Promise.all(live.map(async (name) => node.call(name, finishColumnCopies, null))));
});
