import { SqlError, SqlState } from '../../catalog/errors.ts';

/** A definition changed after the statement read it. Under READ COMMITTED the statement starts again. */
export class StaleCatalog extends SqlError {
  constructor() {
    super(SqlState.serializationFailure, 'could not serialize access due to a concurrent change of definition');
  }
}
