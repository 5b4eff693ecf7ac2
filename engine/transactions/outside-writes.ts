import { SqlError, SqlState } from '../../catalog/errors.ts';

/** Writes to an attached source, which has a transaction of its own and takes no part in two-phase commit. */
export interface OutsideWrites {
  /** Undoes this statement and all later ones. */
  rollBackTo(statement: number): void;
  commit(): Promise<void>;
  /** Rolls back whatever is not committed. */
  release(): void;
}

export const mixedWrites = (): SqlError =>
  new SqlError(SqlState.featureNotSupported, 'a transaction that writes an attached source can write nothing else', {
    hint: 'The two could not be made to commit together. Use a transaction for each.',
  });
