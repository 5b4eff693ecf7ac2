// SCRAM-SHA-256 (RFC 5802 and RFC 7677), as PostgreSQL's clients speak it.
import { randomBytes, timingSafeEqual } from 'node:crypto';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { hmac, ITERATIONS, MECHANISM, sha256 } from '../../engine/access/passwords.ts';

const DECOY_KEY = randomBytes(32);

/** For a role that does not exist: it looks the same on each try, and matches no password. */
export function decoyVerifier(user: string): string {
  const key = randomBytes(32).toString('base64');
  return `${MECHANISM}$${ITERATIONS}:${hmac(DECOY_KEY, user).toString('base64', 0, 16)}$${key}:${key}`;
}

const malformed = () => new SqlError(SqlState.protocolViolation, 'malformed SCRAM message');

/** The certificate hash that the server offered to bind the login to, and whether the client took that mechanism. */
export interface Binding {
  readonly endPoint: Buffer | undefined;
  readonly chosen: boolean;
}

/** Answers the client's first message. `finish` checks its second, and gives the last answer if the password is right. */
export function startScram(
  user: string,
  verifier: string | undefined,
  clientFirst: string,
  { endPoint, chosen }: Binding,
) {
  const [, iterations, salt, stored = '', server = ''] = (verifier ?? decoyVerifier(user)).split(/[$:]/);
  const [, header, bare, clientNonce] =
    /^((?:[ny]|p=tls-server-end-point),,)(n=[^,]*,r=([^,]+).*)$/s.exec(clientFirst) ?? [];
  if (!header || header.startsWith('p') !== chosen) throw malformed();
  // "y" says that the client saw no offer to bind, so if there was one, someone has removed it.
  if (endPoint && header.startsWith('y'))
    throw new SqlError(SqlState.invalidAuthorizationSpecification, 'SCRAM channel binding negotiation error');
  const channel = Buffer.concat([Buffer.from(header), ...(chosen && endPoint ? [endPoint] : [])]).toString('base64');
  const nonce = clientNonce + randomBytes(18).toString('base64');
  const serverFirst = `r=${nonce},s=${salt},i=${iterations}`;

  function finish(clientFinal: string): string | undefined {
    const [, withoutProof, proofText = ''] = /^(.*),p=([^,]*)$/s.exec(clientFinal) ?? [];
    const proof = Buffer.from(proofText, 'base64');
    if (!`${withoutProof},`.startsWith(`c=${channel},r=${nonce},`) || proof.length !== 32) throw malformed();
    const exchange = `${bare},${serverFirst},${withoutProof}`;
    const storedKey = Buffer.from(stored, 'base64');
    const clientKey = Buffer.from(hmac(storedKey, exchange).map((byte, i) => byte ^ (proof[i] as number)));
    if (!timingSafeEqual(sha256(clientKey), storedKey)) return undefined;
    return `v=${hmac(Buffer.from(server, 'base64'), exchange).toString('base64')}`;
  }
  return { serverFirst, finish };
}
