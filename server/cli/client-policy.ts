import { loadTlsIdentity } from '../auth/tls.ts';
import type { ClientPolicy } from '../pgwire/admission.ts';
import { UsageError } from './data-folder.ts';

export interface ClientFlags {
  readonly maxConnections: number;
  readonly loginTimeout: number;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsMode: 'optional' | 'required';
}

export function clientPolicy({ maxConnections, loginTimeout, tlsCert, tlsKey, tlsMode }: ClientFlags): ClientPolicy {
  if (maxConnections < 1 || loginTimeout < 1)
    throw new UsageError('--max-connections and --login-timeout must be at least 1');
  const policy = { maxConnections, loginSeconds: loginTimeout, tlsRequired: tlsMode === 'required' };
  if (!tlsCert && !tlsKey && !policy.tlsRequired) return policy;
  if (!tlsCert || !tlsKey) throw new UsageError('TLS needs both --tls-cert and --tls-key');
  try {
    return { ...policy, tls: loadTlsIdentity(tlsCert, tlsKey) };
  } catch (error) {
    throw new UsageError(`cannot use the certificate ${tlsCert} with the key ${tlsKey}: ${(error as Error).message}`);
  }
}
