// The digits of floats, where JavaScript's conversions are not PostgreSQL's.

/** Whether a double lies exactly halfway between two single-precision floats. */
function isSingleMidpoint(value: number): boolean {
  const nearest = Math.fround(value);
  return nearest !== value && Math.fround(2 * value - nearest) === 2 * value - nearest;
}

function partsOf(text: string): [digits: bigint, exponent: number] {
  const [, whole = '', fraction = '', exponent = '0'] = /^[+-]?(\d*)\.?(\d*)(?:e(.*))?$/i.exec(text) ?? [];
  return [BigInt(`0${whole}${fraction}`), Number(exponent) - fraction.length];
}

/** The sign of the written number's size less the double's, exactly. */
function excessOver(text: string, value: number): number {
  let [digits, exponent] = partsOf(text);
  let whole = Math.abs(value);
  for (; !Number.isInteger(whole); whole *= 2) digits *= 2n;
  const scale = 10n ** BigInt(Math.abs(exponent));
  return Math.sign(Number(exponent >= 0 ? digits * scale - BigInt(whole) : digits - BigInt(whole) * scale));
}

/** Rounds once. By way of a double, a number very near a midpoint would be rounded twice. */
export function parseSingle(text: string): number {
  const value = Number(text);
  if (!Number.isFinite(value) || !isSingleMidpoint(value)) return Math.fround(value);
  return Math.fround(value * (1 + excessOver(text, value) * 2 ** -40));
}

/** `toExponential`, with a tie going to the even digit as it does in C. */
export function exponential(value: number, decimals: number): string {
  const longer = value.toExponential(decimals + 1);
  const tie = /^(.*[02468])\.?5(e.*)$/.exec(longer);
  return tie && excessOver(longer, value) === 0 ? `${tie[1]}${tie[2]}` : value.toExponential(decimals);
}

// The shortest digits that read back as the value. PostgreSQL passes over any that lie exactly halfway to a
// neighbour, which only a large integer can.

export function shortestSingle(value: number): string {
  for (let decimals = 0; ; decimals++) {
    const near = Number(value.toExponential(decimals));
    if (Math.abs(near - value) > Math.abs(value) * 2 ** -22 && Math.abs(value) > 2 ** -126) continue;
    const text = exponential(value, decimals);
    if (parseSingle(text) === value && !(isSingleMidpoint(Number(text)) && excessOver(text, Number(text)) === 0))
      return text;
  }
}

export function shortestDouble(value: number): string {
  let text = value.toExponential();
  if (Math.abs(value) < 2 ** 53) return text;
  for (let decimals = `${partsOf(text)[0]}`.length; decimals <= 17; decimals++) {
    const [digits, exponent] = partsOf(text);
    const staysWith = (nudge: bigint) => Number(`${digits * 10n ** 30n + nudge}e${exponent - 30}`) === Math.abs(value);
    if (staysWith(1n) && staysWith(-1n)) break;
    text = exponential(value, decimals);
  }
  return text;
}
