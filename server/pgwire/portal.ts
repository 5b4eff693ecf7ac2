import { must } from '../../catalog/errors.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Executable } from '../../engine/session/prepared.ts';
import type { Result, ResultColumn } from '../../engine/session/result.ts';
import type { Session } from '../../engine/session/session.ts';
import type { Batch, Task } from '../../storage/stream.ts';
import type { Wire } from './wire.ts';
import type { Formats } from './writer.ts';

/** A statement with its parameters, and how far the client has read its rows. */
export class Portal {
  result: Result | undefined;
  #batch: Batch = [];
  #next = 0;
  #closed = false;

  constructor(
    readonly executable: Executable,
    readonly sql: string,
    private readonly params: Row = [],
    public formats: Formats = [],
    /** What the client has been told to expect. */
    readonly columns?: readonly ResultColumn[],
  ) {}

  /** The caller hands what this gives to `started`. */
  start(session: Session): Task<Result> {
    return session.run(this.executable, this.params);
  }

  started(result: Result): Result {
    this.result = result;
    if (result.binary && !this.columns) this.formats = result.columns?.map(() => 1) ?? [];
    return result;
  }

  /** Spares a statement that returns nothing the cost of `send`. */
  get tagIfNoRows(): string | undefined {
    const { rows, close, tag } = must(this.result);
    return rows || close || typeof tag !== 'string' ? undefined : tag;
  }

  /** Sends up to `limit` rows, where 0 is all. Gives the command tag once there are no more. */
  *send(session: Session, wire: Wire, limit: number): Task<string | undefined> {
    const { columns = [], rows, tag } = must(this.result);
    let sent = 0;
    while (rows) {
      if (sent === limit && limit > 0) return undefined;
      const row = this.#batch[this.#next++];
      if (row) {
        wire.out.dataRow(session, columns, this.formats, row);
        sent++;
      }
      const item = wire.relieve() ?? (row ? null : rows.next().value);
      if (item === undefined) break;
      if (item instanceof Promise) yield item;
      else if (item) [this.#batch, this.#next] = [item, 0];
    }
    this.#release();
    return typeof tag === 'string' ? tag : tag(sent);
  }

  close(): void {
    this.result?.rows?.return();
    this.#release();
  }

  #release(): void {
    if (!this.#closed) this.result?.close?.();
    this.#closed = this.result !== undefined;
  }
}
