// A statement's hold on the sources that it reads. Each is read at one snapshot, which lasts until the statement ends.
import type { Statement } from '../session/statement.ts';

type Held = object & { release?(): void };

export class SourceAccess {
  static readonly #all = new WeakMap<Statement, SourceAccess>();
  readonly #held = new Map<string, Held>();

  private constructor(statement: Statement) {
    statement.onClose(() => this.release());
  }

  static of(statement: Statement): SourceAccess {
    const access = SourceAccess.#all.get(statement) ?? new SourceAccess(statement);
    SourceAccess.#all.set(statement, access);
    return access;
  }

  /** What `take` gives, such as a connection, kept for the statement's later reads. */
  hold<T extends Held>(key: string, take: () => T): T {
    if (!this.#held.has(key)) this.#held.set(key, take());
    return this.#held.get(key) as T;
  }

  /** Lets go of every snapshot. A later read takes a new one. */
  release(): void {
    for (const held of this.#held.values()) held.release?.();
    this.#held.clear();
  }
}
