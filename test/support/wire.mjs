// Speaks the protocol a message at a time, on a socket that `pg` has logged in. Replies go through pg-protocol's decoder.
import { once } from 'node:events';
import { parse } from 'pg-protocol';

export { serialize } from 'pg-protocol';

export function message(type, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)));
  const header = Buffer.from([type.charCodeAt(0), 0, 0, 0, 0]);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

export async function rawConnection(server, database) {
  const socket = (await server.connect(database)).connection.stream;
  const replies = [];
  socket.removeAllListeners('data');
  parse(socket, (reply) => {
    replies.push(reply);
    socket.emit('reply');
  });
  return {
    socket,
    /** Sends messages, and gives the replies up to the first of the kind `last`. */
    async ask(messages, last = 'readyForQuery') {
      socket.write(Buffer.concat(messages));
      while (!replies.some(({ name }) => name === last)) await once(socket, 'reply');
      return replies.splice(0, replies.findIndex(({ name }) => name === last) + 1);
    },
  };
}
