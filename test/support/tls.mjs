import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import tls from 'node:tls';
import { serialize } from 'pg-protocol';

/** A self-signed certificate for the loopback address, and the flags that give it to a server. */
export function certificateIn(folder) {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => path.join(folder, name));
  const request =
    '-x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', ['req', ...request.split(' '), '-out', cert, '-keyout', key], { stdio: 'ignore' });
  return { cert, args: ['--tls-cert', cert, '--tls-key', key] };
}

/** A port for clients that know no TLS: all that they send reaches the server through it. Like such a server, it declines their own offers. */
export async function tlsTunnel(port, cert) {
  const isOffer = (bytes) => bytes.length === 8 && [80877103, 80877104].includes(bytes.readInt32BE(4));
  const tunnel = net.createServer({ allowHalfOpen: true, noDelay: true }, async (client) => {
    const plain = net.connect({ port, host: '127.0.0.1', noDelay: true });
    client.on('error', () => plain.destroy());
    plain.write(serialize.requestSsl());
    await once(plain, 'data');
    const secure = tls.connect({ socket: plain, host: '127.0.0.1', ca: fs.readFileSync(cert) });
    secure.on('error', () => client.end()).pipe(client);
    client.on('data', function first(bytes) {
      if (isOffer(bytes)) return client.write('N');
      secure.write(bytes);
      client.off('data', first).pipe(secure);
    });
    client.on('end', () => secure.end());
  });
  await once(tunnel.listen(0, '127.0.0.1').unref(), 'listening');
  return tunnel.address().port;
}
