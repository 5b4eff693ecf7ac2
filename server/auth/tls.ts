import { createHash, X509Certificate } from 'node:crypto';
import fs from 'node:fs';
import { createSecureContext, type SecureContext } from 'node:tls';

export interface TlsIdentity {
  readonly context: SecureContext;
  /** The certificate's hash, to which SCRAM binds a login (RFC 5929). Absent if its signature names no hash. */
  readonly endPoint: Buffer | undefined;
}

/** The DER of the RSA and ECDSA signature algorithms' identifiers, by the hash that binding uses for them. */
const SIGNATURES = {
  sha256: ['2a864886f70d01010b', '2a8648ce3d040302'],
  sha384: ['2a864886f70d01010c', '2a8648ce3d040303'],
  sha512: ['2a864886f70d01010d', '2a8648ce3d040304'],
};

export function loadTlsIdentity(certificateFile: string, keyFile: string): TlsIdentity {
  const cert = fs.readFileSync(certificateFile);
  const context = createSecureContext({ cert, key: fs.readFileSync(keyFile), minVersion: 'TLSv1.2' });
  const { raw } = new X509Certificate(cert);
  const [hash] = Object.entries(SIGNATURES).find(([, ids]) => ids.some((id) => raw.includes(id, 0, 'hex'))) ?? [];
  return { context, endPoint: hash === undefined ? undefined : createHash(hash).update(raw).digest() };
}
