// What applications do with a point that is a place on a map. The other figures can only be stored and read.
import { outOfRange } from '../errors.ts';
import { bool } from '../types/boolean.ts';
import { float8, floatOrder } from '../types/float.ts';
import { areClose, type Coordinates, point } from '../types/geometry.ts';
import { fn, operator } from './function.ts';

/** Computed as PostgreSQL does, so that the last digit agrees. */
function distance([x1 = 0, y1 = 0]: Coordinates, [x2 = 0, y2 = 0]: Coordinates): number {
  const sides = [Math.abs(x1 - x2), Math.abs(y1 - y2)];
  const [short, long] = [Math.min(...sides), Math.max(...sides)];
  const length = sides.includes(Infinity) ? Infinity : short === 0 ? long : long * Math.sqrt(1 + (short / long) ** 2);
  if (length === Infinity && [x1, y1, x2, y2].every(Number.isFinite)) throw outOfRange('value out of range: overflow');
  return length;
}

function isSame(a: Coordinates, b: Coordinates): boolean {
  const equal = [...a, ...b].some(Number.isNaN) ? (x: number, y: number) => floatOrder.compare(x, y) === 0 : areClose;
  return a.every((each, i) => equal(each, b[i] as number));
}

fn('point', [float8, float8], point, (x, y) => [x, y]);
operator('<->', [point, point], float8, distance);
operator('~=', [point, point], bool, isSame);
