import { createHmac } from 'node:crypto';
import { once } from 'node:events';
import net from 'node:net';
import tls from 'node:tls';
import type { Link, Network } from '../../engine/cluster/host.ts';
import { ByteWriter } from '../../storage/byte-writer.ts';
import { ByteQueue } from './byte-queue.ts';
import { takeFrame, writeHeader } from './frames.ts';
import { loneClient } from './lone-client.ts';
import { send, withReader } from './sockets.ts';

const CONNECT_MS = 3000;

function splitAddress(address: string): { host: string; port: number } {
  const { hostname, port } = new URL(`tcp://${address}`);
  return { host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) };
}

/** A longer frame is not worth copying. */
const GATHERED_BYTES = 16 * 1024;

/** Frames that are sent in one turn of the event loop leave in one write. */
function linkOver(connected: net.Socket): Link {
  const received = new ByteQueue();
  const gathered = new ByteWriter();
  const onData = (chunk: Buffer) => {
    loneClient.heardFrom(received);
    received.push(chunk);
    while (!socket.destroyed) {
      const frame = takeFrame(received, link.maxFrameBytes);
      if (!frame) break;
      if (frame === 'damaged') socket.destroy();
      else link.onFrame(frame);
    }
  };
  connected.setNoDelay(true);
  const socket = connected instanceof tls.TLSSocket ? connected.on('data', onData) : withReader(connected, onData);
  const flush = () => {
    if (gathered.at > 0 && !send(socket, gathered.buffer, gathered.at)) gathered.take();
    gathered.at = 0;
  };
  const link: Link = {
    maxFrameBytes: 0,
    onFrame: () => {},
    onClose: () => {},
    close: () => socket.destroy(),
    send(frame) {
      if (gathered.at === 0) setImmediate(flush);
      writeHeader(gathered, frame);
      if (frame.length < GATHERED_BYTES) gathered.bytes(frame);
      if (frame.length + gathered.at >= GATHERED_BYTES) flush();
      if (frame.length >= GATHERED_BYTES) socket.write(frame);
    },
  };
  socket.on('error', () => socket.destroy());
  socket.on('close', () => link.onClose());
  return link;
}

/** PEM text. Each end checks that the other's certificate comes from `ca`, and the dialer that it names the host. */
export interface PeerTls {
  readonly ca: string;
  readonly cert: string;
  readonly key: string;
}

/** What a link is encrypted with, by the address that its listener is known by. Undefined leaves it plain. */
export type Protection = (
  side: 'dialer' | 'listener',
  address: string,
) => tls.ConnectionOptions | tls.TlsOptions | undefined;

export const byCertificates =
  (pem: PeerTls): Protection =>
  (side) => ({ ...pem, requestCert: side === 'listener' });

/** TLS with a key that comes from the cluster's secret, for all but links that never leave the machine. */
export function bySecret(secret: string, advertised?: string): Protection {
  const psk = createHmac('sha256', secret).update('links between nodes').digest();
  // Version 1.3 would let a listener with a certificate stand in for one with the key.
  const suite = { ciphers: 'ECDHE-PSK-CHACHA20-POLY1305', maxVersion: 'TLSv1.2' } as const;
  return (side, address) => {
    const { host } = splitAddress(side === 'listener' ? (advertised ?? address) : address);
    if (host === '127.0.0.1' || host === '::1') return undefined;
    return side === 'listener'
      ? { ...suite, pskCallback: () => psk }
      : { ...suite, pskCallback: () => ({ psk, identity: 'skerry' }), checkServerIdentity: () => undefined };
  };
}

export const networkWith = (protect?: Protection): Network => ({
  async connect(address) {
    const secure = protect?.('dialer', address) as tls.ConnectionOptions | undefined;
    const socket = secure ? tls.connect({ ...splitAddress(address), ...secure }) : net.connect(splitAddress(address));
    const signal = AbortSignal.timeout(CONNECT_MS);
    await once(socket, secure ? 'secureConnect' : 'connect', { signal }).catch((error) => {
      socket.destroy();
      throw error;
    });
    return linkOver(socket);
  },

  async listen(address, accept) {
    const secure = protect?.('listener', address) as tls.TlsOptions | undefined;
    const onSocket = (socket: net.Socket) => accept(linkOver(socket));
    const server = secure ? tls.createServer(secure, onSocket) : net.createServer(onSocket);
    await once(server.listen(splitAddress(address)), 'listening');
    const { port } = server.address() as net.AddressInfo;
    return { address: address.replace(/\d+$/, String(port)), close: () => void server.close() };
  },
});
