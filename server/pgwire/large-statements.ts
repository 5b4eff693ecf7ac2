// Parsing takes about 0.2 s and 60 MB for each megabyte of SQL, so long texts go to another thread, one at a time.

import { Worker } from 'node:worker_threads';
import { type ErrorFields, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Control } from '../../engine/executor/control.ts';
import type { Ast } from '../../engine/sql/ast.ts';
import { countTokens } from '../../engine/sql/lexing.ts';
import { deferred } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { realHeap } from '../host/heap.ts';

export const LARGE_STATEMENT = 256 * 1024;
const MAX_TOKENS = 4_000_000;
/** About what parsing takes. Much of it is outside the heap, but the heap's size is what the machine is known to afford. */
const [TOKEN_BYTES, CHARACTER_BYTES] = [512, 6];

/** Each long list in the JSON is `{"$list": n}`, and its items are in `lists[n]`, a few at a time. */
export type ParsedInPieces =
  | { readonly tree: string; readonly lists: readonly (readonly string[])[] }
  | { readonly code: string; readonly message: string; readonly fields: ErrorFields };

const tooLarge = () =>
  new SqlError(SqlState.programLimitExceeded, 'the statement is too large to parse', {
    hint: 'Split it into several statements, or load the data with COPY.',
  });

let lastInLine: Promise<unknown> = Promise.resolve();

function* parseElsewhere(sql: string): Task<ParsedInPieces> {
  const [turn, done] = [lastInLine, deferred()];
  lastInLine = turn.then(() => done.promise);
  let worker: Worker | undefined;
  try {
    yield turn;
    const answer = deferred<ParsedInPieces>();
    worker = new Worker(new URL('./parser.worker.js', import.meta.url), { workerData: sql, stderr: true })
      .once('message', answer.resolve)
      .once('error', () => answer.reject(tooLarge()));
    // A parser that runs out of memory prints its accounts, which are no part of the log.
    worker.stderr.resume();
    return yield* wait(answer.promise);
  } finally {
    Promise.resolve(worker?.terminate()).then(() => done.resolve());
  }
}

export function* parseLarge(sql: string, control: Control): Task<Ast[]> {
  const most = Math.min(MAX_TOKENS, (realHeap.capacity - CHARACTER_BYTES * sql.length) / TOKEN_BYTES);
  if (countTokens(sql, most) > most) throw tooLarge();
  const parsed = yield* parseElsewhere(sql);
  if ('code' in parsed) throw new SqlError(parsed.code, parsed.message, parsed.fields);
  const lists: unknown[][] = [];
  const revive = (json: string) =>
    JSON.parse(json, json.includes('{"$list":') ? (_, value) => lists[value?.$list] ?? value : undefined);
  // A list comes after all the lists inside it.
  for (const pieces of parsed.lists) {
    const items: unknown[] = [];
    for (const piece of pieces) {
      items.push(...revive(piece));
      const pause = control.pace();
      if (pause) yield pause;
    }
    lists.push(items);
  }
  return revive(parsed.tree);
}
