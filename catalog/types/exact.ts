/** An exact integer of any size: a number while it is safe, and a bigint only past that. So `===` and `<` work. */
export type Exact = number | bigint;

const MAX_SAFE = Number.MAX_SAFE_INTEGER;
const MAX_SAFE_BIG = BigInt(MAX_SAFE);

export const narrow = (value: bigint): Exact =>
  value >= -MAX_SAFE_BIG && value <= MAX_SAFE_BIG ? Number(value) : value;

export const parseExact = (digits: string): Exact =>
  digits.length <= 15 ? Number(digits) + 0 : narrow(BigInt(digits));

export function addExact(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number') {
    const sum = a + b;
    if (sum <= MAX_SAFE && sum >= -MAX_SAFE) return sum;
  }
  return narrow(BigInt(a) + BigInt(b));
}

export const negateExact = (a: Exact): Exact => (typeof a === 'number' ? 0 - a : -a);

export const subtractExact = (a: Exact, b: Exact): Exact => addExact(a, negateExact(b));

export function multiplyExact(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number') {
    const product = a * b + 0; // Adding zero turns -0 into 0.
    if (product <= MAX_SAFE && product >= -MAX_SAFE) return product;
  }
  return narrow(BigInt(a) * BigInt(b));
}

/** Rounds toward zero. `b` is not zero. A quotient of safe integers is never rounded up to the next whole number. */
export function divideExact(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number') return Math.trunc(a / b) + 0;
  return narrow(BigInt(a) / BigInt(b));
}

/** Takes the sign of `a`. `b` is not zero. */
export function remainderExact(a: Exact, b: Exact): Exact {
  if (typeof a === 'number' && typeof b === 'number') return a - Math.trunc(a / b) * b + 0;
  return narrow(BigInt(a) % BigInt(b));
}

export const absExact = (a: Exact): Exact => (a < 0 ? negateExact(a) : a);

/** Rounds halves away from zero. `b` is not zero. */
export function divideRounding(a: Exact, b: Exact): Exact {
  if (typeof a === 'bigint' || typeof b === 'bigint') {
    const half = BigInt(typeof b === 'number' ? Math.trunc(b / 2) : b / 2n);
    return narrow((a < 0 === b < 0 ? BigInt(a) + half : BigInt(a) - half) / BigInt(b));
  }
  const quotient = divideExact(a, b);
  if (multiplyExact(absExact(remainderExact(a, b)), 2) < absExact(b)) return quotient;
  return addExact(quotient, a < 0 === b < 0 ? 1 : -1);
}

const COMMON_POWERS = Array.from({ length: 64 }, (_, exponent) => narrow(10n ** BigInt(exponent)));

export const powerOfTen = (exponent: number): Exact => COMMON_POWERS[exponent] ?? 10n ** BigInt(exponent);
