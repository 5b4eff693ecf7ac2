import type { Catalog } from './schema/catalog.ts';
import type { Oid } from './schema/objects.ts';
import type { Settings } from './settings.ts';

/** What a type or function may read while a statement runs. Any node can rebuild it from a request. */
export interface Env {
  readonly catalog: Catalog;
  readonly database: Oid;
  /** The role whose rights apply. */
  readonly user: Oid;
  readonly settings: Settings;
  /** Microseconds since 2000-01-01 UTC. */
  readonly transactionTime: number;
  readonly statementTime: number;
  /** The session's schema for temporary tables, once it has one. */
  readonly temporarySchema?: Oid;
}

export type MaybePromise<T> = T | Promise<T>;

/** Continues without a trip through the microtask queue when `value` is ready. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  return value instanceof Promise ? value.then(next) : next(value);
}
