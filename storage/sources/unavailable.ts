import { SqlError, SqlState } from '../../catalog/errors.ts';

/** A file or server could not be read. Unlike any other error, partial results can go on without it. */
export class Unavailable extends SqlError {
  constructor(
    /** The file's path, or the server's name. */
    readonly piece: string,
    readonly reason: string,
    message = `cannot read ${piece}: ${reason}`,
  ) {
    super(SqlState.systemError, message);
  }
}
