// pgcrypto's `crypt` and `gen_salt`, for bcrypt. A hash is slow on purpose, so other clients go first while it is made.
import { genSaltSync, hash } from 'bcryptjs';
import { invalidParameter, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { fn, inExtension, VOLATILE } from '../../catalog/functions/function.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { wait } from '../../storage/stream.ts';
import { statementFn } from '../session/statement.ts';

const PGCRYPTO = inExtension('pgcrypto');
const [MIN_COST, USUAL_COST] = [4, 6];
/** A hash cannot be stopped once it has begun, and each step up doubles its work. */
const MAX_COST = 16;

function checkCost(cost: number): void {
  if (cost < MIN_COST) throw invalidParameter('gen_salt: Incorrect number of rounds');
  if (cost > MAX_COST)
    throw new SqlError(SqlState.programLimitExceeded, `the cost of bcrypt can be at most ${MAX_COST}`);
}

function salt(method: string, cost: number): string {
  if (method.toLowerCase() !== 'bf') throw unsupported(`the password hash "${method}"`);
  checkCost(cost);
  return genSaltSync(cost).replace('$2b$', '$2a$');
}

fn('gen_salt', [text], text, (method) => salt(method, USUAL_COST), { ...PGCRYPTO, ...VOLATILE });
fn('gen_salt', [text, int4], text, salt, { ...PGCRYPTO, ...VOLATILE });

statementFn(
  'crypt',
  [text, text],
  text,
  function* (password, given) {
    if (!given.startsWith('$2a$')) throw unsupported('a password hash other than bcrypt');
    const [setting, cost] = /^\$2a\$(\d\d)\$[./A-Za-z\d]{22}/.exec(given) ?? [];
    if (!setting) throw invalidParameter('invalid salt');
    checkCost(Number(cost));
    return yield* wait(hash(password, setting));
  },
  PGCRYPTO,
);
