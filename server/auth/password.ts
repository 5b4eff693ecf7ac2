import { pbkdf2, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { hmac, sha256 } from '../../engine/access/passwords.ts';
import { decoyVerifier } from './scram.ts';

/** Checks a password that came as plain text. Without a verifier it takes as long, and fails. */
export async function matchesVerifier(user: string, password: string, verifier = decoyVerifier(user)) {
  const [, iterations, salt = '', stored = ''] = verifier.split(/[$:]/);
  const salted = await promisify(pbkdf2)(
    password.normalize('NFKC'),
    Buffer.from(salt, 'base64'),
    Number(iterations),
    32,
    'sha256',
  );
  return timingSafeEqual(sha256(hmac(salted, 'Client Key')), Buffer.from(stored, 'base64'));
}
