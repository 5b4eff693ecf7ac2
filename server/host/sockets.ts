// Small messages, without most of what a stream costs: a new 64 kB buffer for each read, and a request object and a
// tick for each write. Both need the socket's handle, which Node has no public name for.
import { writeSync } from 'node:fs';
import { Socket, type SocketConstructorOpts } from 'node:net';

type WithHandle = Socket & { _handle: { readonly fd: number } | null };

const landing = Buffer.allocUnsafeSlow(64 * 1024);

/**
 * Replaces a connected socket that has not yet read anything with one that hands its bytes to `onData`. Node offers
 * `onread` only to the constructor, and makes a server's sockets itself.
 */
export function withReader(unread: Socket, onData: (chunk: Buffer) => void): Socket {
  const { _handle: handle } = unread as WithHandle;
  (unread as WithHandle)._handle = null;
  unread.destroy();
  const callback = (length: number) => {
    const chunk = Buffer.allocUnsafe(length);
    if (length > 128) landing.copy(chunk, 0, 0, length);
    else for (let i = 0; i < length; i++) chunk[i] = landing[i] as number;
    onData(chunk);
    return true;
  };
  return new Socket({ handle, onread: { buffer: landing, callback } } as SocketConstructorOpts);
}

/** Sends the first `length` bytes. True if the system took them all at once, so that the buffer may be used again. */
export function send(socket: Socket, bytes: Buffer, length: number): boolean {
  const descriptor =
    socket.writableLength > 0 || 'encrypted' in socket ? -1 : ((socket as WithHandle)._handle?.fd ?? -1);
  let sent = 0;
  try {
    if (descriptor >= 0) sent = writeSync(descriptor, bytes, 0, length);
  } catch {
    // The stream waits for room, or reports the failure.
  }
  if (sent < length) socket.write(bytes.subarray(sent, length));
  return sent === length;
}
