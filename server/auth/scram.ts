// SCRAM-SHA-256 (RFC 5802 and RFC 7677), as PostgreSQL's clients speak it.
import { createHash, createHmac, pbkdf2Sync, randomBytes, timingSafeEqual } from 'node:crypto';
import { SqlError, SqlState } from '../../catalog/errors.ts';

export const MECHANISM = 'SCRAM-SHA-256';
const ITERATIONS = 4096;

const hmac = (key: Buffer, data: string): Buffer => createHmac('sha256', key).update(data).digest();
const sha256 = (data: Buffer): Buffer => createHash('sha256').update(data).digest();

/** What is stored in place of a password, in PostgreSQL's form. */
export function makeVerifier(password: string, salt = randomBytes(16)): string {
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, ITERATIONS, 32, 'sha256');
  const [stored, server] = [sha256(hmac(salted, 'Client Key')), hmac(salted, 'Server Key')].map((key) =>
    key.toString('base64'),
  );
  return `${MECHANISM}$${ITERATIONS}:${salt.toString('base64')}$${stored}:${server}`;
}

const DECOY_KEY = randomBytes(32);

/** For a role that does not exist: it looks the same on each try, and matches no password. */
function decoyVerifier(user: string): string {
  const key = randomBytes(32).toString('base64');
  return `${MECHANISM}$${ITERATIONS}:${hmac(DECOY_KEY, user).toString('base64', 0, 16)}$${key}:${key}`;
}

const malformed = () => new SqlError(SqlState.protocolViolation, 'malformed SCRAM message');

/** Answers the client's first message. `finish` checks its second, and gives the last answer if the password is right. */
export function startScram(user: string, verifier: string | undefined, clientFirst: string) {
  const [, iterations, salt, stored = '', server = ''] = (verifier ?? decoyVerifier(user)).split(/[$:]/);
  const [, header, bare, clientNonce] = /^([ny],,)(n=[^,]*,r=([^,]+).*)$/s.exec(clientFirst) ?? [];
  if (!header) throw malformed();
  const nonce = clientNonce + randomBytes(18).toString('base64');
  const serverFirst = `r=${nonce},s=${salt},i=${iterations}`;

  function finish(clientFinal: string): string | undefined {
    const [, withoutProof, proofText = ''] = /^(.*),p=([^,]*)$/s.exec(clientFinal) ?? [];
    const proof = Buffer.from(proofText, 'base64');
    if (!`${withoutProof},`.startsWith(`c=${btoa(header ?? '')},r=${nonce},`) || proof.length !== 32) throw malformed();
    const exchange = `${bare},${serverFirst},${withoutProof}`;
    const storedKey = Buffer.from(stored, 'base64');
    const clientKey = Buffer.from(hmac(storedKey, exchange).map((byte, i) => byte ^ (proof[i] as number)));
    if (!timingSafeEqual(sha256(clientKey), storedKey)) return undefined;
    return `v=${hmac(Buffer.from(server, 'base64'), exchange).toString('base64')}`;
  }
  return { serverFirst, finish };
}
