// Parsing takes about 0.2 s and 60 MB for each megabyte of SQL, so long texts go to another thread, one at a time.
import { Worker } from 'node:worker_threads';
import { type ErrorFields, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Control } from '../../engine/executor/control.ts';
import type { Ast } from '../../engine/sql/ast.ts';
import { deferred } from '../../storage/host.ts';
import { type Task, wait } from '../../storage/stream.ts';

export const LARGE_STATEMENT = 256 * 1024;
/** What a tree costs follows its number of list items, and not the length of its literals. */
const MAX_ITEMS = 4_000_000;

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
    worker = new Worker(new URL('./parser.worker.js', import.meta.url), { workerData: sql })
      .once('message', answer.resolve)
      .once('error', () => answer.reject(tooLarge()));
    return yield* wait(answer.promise);
  } finally {
    Promise.resolve(worker?.terminate()).then(() => done.resolve());
  }
}

export function* parseLarge(sql: string, control: Control): Task<Ast[]> {
  for (let at = 0, items = 0; at >= 0; at = sql.indexOf(',', at + 1)) if (++items > MAX_ITEMS) throw tooLarge();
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
