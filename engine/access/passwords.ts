import { createHash, createHmac, pbkdf2Sync, randomBytes } from 'node:crypto';

export const MECHANISM = 'SCRAM-SHA-256';
export const ITERATIONS = 4096;

export const hmac = (key: Buffer, data: string): Buffer => createHmac('sha256', key).update(data).digest();
export const sha256 = (data: Buffer): Buffer => createHash('sha256').update(data).digest();

export const isVerifier = (text: string): boolean =>
  /^SCRAM-SHA-256\$\d+:[\w+/=]+\$[\w+/]{43}=:[\w+/]{43}=$/.test(text);

/** What is stored in place of a password, in PostgreSQL's form. */
export function makeVerifier(password: string, salt = randomBytes(16)): string {
  const salted = pbkdf2Sync(password.normalize('NFKC'), salt, ITERATIONS, 32, 'sha256');
  const [stored, server] = [sha256(hmac(salted, 'Client Key')), hmac(salted, 'Server Key')].map((key) =>
    key.toString('base64'),
  );
  return `${MECHANISM}$${ITERATIONS}:${salt.toString('base64')}$${stored}:${server}`;
}
