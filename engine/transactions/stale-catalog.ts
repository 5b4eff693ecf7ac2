import { SqlError, SqlState } from '../../catalog/errors.ts';

/** A definition changed after the statement read it, or it must give way. Under READ COMMITTED it starts again. */
export class StaleCatalog extends SqlError {
  constructor(cause = 'a concurrent change of definition') {
    super(SqlState.serializationFailure, `could not serialize access due to ${cause}`);
  }
}
