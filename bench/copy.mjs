import { once } from 'node:events';
import pg from 'pg';

/** `chunks` is any iterable of COPY text. */
export function copyInto(client, table, chunks) {
  const query = new pg.Query(`COPY ${table} FROM STDIN`);
  query.handleCopyInResponse = async (connection) => {
    for (const chunk of chunks) {
      connection.sendCopyFromChunk(Buffer.from(chunk));
      if (connection.stream.writableNeedDrain) await once(connection.stream, 'drain');
    }
    connection.endCopyFrom();
  };
  return once(client.query(query), 'end');
}
