// The geometric types, with their text and binary forms. Each value is a flat list of its coordinates.
import type { Env } from '../env.ts';
import { invalidInput, SqlError, SqlState } from '../errors.ts';
import { checkItems } from '../memory.ts';
import { BinaryReader, int32Bytes } from './container-binary.ts';
import { float8, floatOrder } from './float.ts';
import { defineType, type SqlType } from './type.ts';

export type Coordinates = readonly number[];

export interface Path {
  readonly closed: boolean;
  readonly coordinates: Coordinates;
}

/** PostgreSQL takes coordinates that are this close for equal. */
export const areClose = (a: number, b: number): boolean => a === b || Math.abs(a - b) <= 1e-6;

const NUMBER = /[^\s,()[\]<>{}]+/y;
const SPACE = /[ \t-\r]*/y;

class Scanner {
  #at = 0;

  constructor(
    private readonly text: string,
    private readonly typeName: string,
    private readonly env: Env,
  ) {}

  get invalid(): SqlError {
    return invalidInput(this.typeName, this.text);
  }

  eat(mark: string): boolean {
    this.#match(SPACE);
    return this.text[this.#at] === mark && ++this.#at > 0;
  }

  expect(...marks: string[]): void {
    if (!marks.some((mark) => this.eat(mark))) throw this.invalid;
  }

  end(): void {
    this.#match(SPACE);
    if (this.#at < this.text.length) throw this.invalid;
  }

  number(): number {
    this.#match(SPACE);
    return float8.parse(this.#match(NUMBER), this.env);
  }

  point(): [number, number] {
    const enclosed = this.eat('(');
    const x = this.number();
    this.expect(',');
    const y = this.number();
    if (enclosed) this.expect(')');
    return [x, y];
  }

  /** Takes a parenthesis that is around a whole figure, and leaves one that belongs to its first point. */
  opensFigure(mayBeAlone: boolean): boolean {
    const start = this.#at;
    if (!this.eat('(')) return false;
    const after = this.#at;
    const isOuter = this.eat('(') || (mayBeAlone && !this.text.includes('(', after));
    this.#at = isOuter ? after : start;
    return isOuter;
  }

  /** Without a `count`, the commas tell how many points there are. */
  points(mayBeOpen: boolean, count = this.#countPoints()): Path {
    const open = mayBeOpen && this.eat('[');
    const enclosed = open || this.opensFigure(true);
    const coordinates: number[] = [];
    for (let i = 0; i < count; i++) {
      coordinates.push(...this.point());
      this.eat(',');
    }
    if (enclosed) this.expect(')', open ? ']' : ')');
    return { closed: !open, coordinates };
  }

  #countPoints(): number {
    let numbers = 1;
    for (let at = this.text.indexOf(','); at >= 0; at = this.text.indexOf(',', at + 1)) numbers++;
    if (numbers % 2 !== 0) throw this.invalid;
    checkItems(numbers);
    return numbers / 2;
  }

  #match(pattern: RegExp): string {
    pattern.lastIndex = this.#at;
    const found = pattern.exec(this.text)?.[0] ?? '';
    this.#at += found.length;
    return found;
  }
}

function formatPoints(coordinates: Coordinates, env: Env): string {
  const texts = coordinates.map((each) => float8.format(each, env));
  return Array.from({ length: texts.length / 2 }, (_, i) => `(${texts[2 * i]},${texts[2 * i + 1]})`).join(',');
}

const badBinary = (name: string) =>
  new SqlError(SqlState.invalidBinaryRepresentation, `invalid external "${name}" value`);

const floatBytes = (coordinates: Coordinates): Buffer => Buffer.from(Float64Array.from(coordinates).buffer).swap64();

function readFloats(name: string, bytes: Buffer, count: number): number[] {
  if (count <= 0 || bytes.length !== 8 * count) throw badBinary(name);
  checkItems(count);
  return Array.from({ length: count }, (_, i) => bytes.readDoubleBE(8 * i));
}

const countedBytes = (coordinates: Coordinates) =>
  Buffer.concat([int32Bytes(coordinates.length / 2), floatBytes(coordinates)]);
const readCounted = (name: string, bytes: Buffer) =>
  readFloats(name, bytes.subarray(4), 2 * new BinaryReader(bytes).int32());

type Figure<T extends object> = Pick<SqlType<T>, 'format' | 'binary' | 'delimiter'> & {
  byteLength?: number;
  scan(scanner: Scanner): T;
};

function defineFigure<T extends object>(name: string, oid: number, arrayOid: number, { scan, ...forms }: Figure<T>) {
  return defineType<T>({
    oid,
    arrayOid,
    name,
    displayName: name,
    category: 'G',
    byteLength: -1,
    storage: 'packed',
    parse(text, env) {
      const scanner = new Scanner(text, name, env);
      const value = scan(scanner);
      scanner.end();
      return value;
    },
    ...forms,
  });
}

/** A figure of `size` numbers. `normalize` puts them in their usual order, or gives nothing if they are not valid. */
function defineFixedFigure(
  [name, oid, arrayOid]: [string, number, number],
  size: number,
  { scan, ...forms }: Figure<Coordinates>,
  normalize = (numbers: Coordinates): Coordinates | undefined => numbers,
) {
  const refuse = (error: SqlError): never => {
    throw error;
  };
  return defineFigure<Coordinates>(name, oid, arrayOid, {
    ...forms,
    byteLength: 8 * size,
    scan: (scanner) => normalize(scan(scanner)) ?? refuse(scanner.invalid),
    binary: { read: (bytes) => normalize(readFloats(name, bytes, size)) ?? refuse(badBinary(name)), write: floatBytes },
  });
}

export const point = defineFixedFigure(['point', 600, 1017], 2, {
  scan: (scanner) => scanner.point(),
  format: formatPoints,
});

defineFixedFigure(['lseg', 601, 1018], 4, {
  scan: (scanner) => scanner.points(true, 2).coordinates,
  format: (ends, env) => `[${formatPoints(ends, env)}]`,
});

/** The upper right corner comes first. Values that tie, as 0 and -0 do, stay where they are. */
function cornersOf([x1 = 0, y1 = 0, x2 = 0, y2 = 0]: Coordinates): Coordinates {
  const [left = 0, right = 0] = [x2, x1].sort(floatOrder.compare);
  const [bottom = 0, top = 0] = [y2, y1].sort(floatOrder.compare);
  return [right, top, left, bottom];
}

defineFixedFigure(
  ['box', 603, 1020],
  4,
  { scan: (scanner) => scanner.points(false, 2).coordinates, format: formatPoints, delimiter: ';' },
  cornersOf,
);

/** The coefficients of `Ax + By + C = 0`. Those of two equal points are not valid. */
function lineThrough([x1 = 0, y1 = 0, x2 = 0, y2 = 0]: Coordinates): Coordinates {
  if (areClose(x1, x2)) return areClose(y1, y2) ? [0, 0, 0] : [-1, 0, x1];
  if (areClose(y1, y2)) return [0, -1, y1];
  const slope = (y1 - y2) / (x1 - x2);
  return Math.abs(slope) === Infinity ? [-1, 0, x1] : [slope, -1, y1 - slope * x1 + 0];
}

defineFixedFigure(
  ['line', 628, 629],
  3,
  {
    scan(scanner) {
      if (!scanner.eat('{')) return lineThrough(scanner.points(true, 2).coordinates);
      return [',', ',', '}'].map((mark) => {
        const coefficient = scanner.number();
        scanner.expect(mark);
        return coefficient;
      });
    },
    format: (coefficients, env) => `{${coefficients.map((each) => float8.format(each, env))}}`,
  },
  (coefficients) => (coefficients.slice(0, 2).every((each) => areClose(each, 0)) ? undefined : coefficients),
);

defineFixedFigure(
  ['circle', 718, 719],
  3,
  {
    scan(scanner) {
      const enclosed = scanner.eat('<') || scanner.opensFigure(false);
      const center = scanner.point();
      scanner.eat(',');
      const radius = scanner.number();
      if (enclosed) scanner.expect(')', '>');
      return [...center, radius];
    },
    format: ([x = 0, y = 0, radius = 0], env) => `<${formatPoints([x, y], env)},${float8.format(radius, env)}>`,
  },
  (numbers) => ((numbers[2] ?? 0) < 0 ? undefined : numbers),
);

defineFigure<Coordinates>('polygon', 604, 1027, {
  scan: (scanner) => scanner.points(false).coordinates,
  format: (corners, env) => `(${formatPoints(corners, env)})`,
  binary: { read: (bytes) => readCounted('polygon', bytes), write: countedBytes },
});

defineFigure<Path>('path', 602, 1019, {
  scan: (scanner) => scanner.points(true),
  format: ({ closed, coordinates }, env) =>
    closed ? `(${formatPoints(coordinates, env)})` : `[${formatPoints(coordinates, env)}]`,
  binary: {
    read: (bytes) => ({ closed: bytes[0] !== 0, coordinates: readCounted('path', bytes.subarray(1)) }),
    write: ({ closed, coordinates }) => Buffer.concat([Buffer.of(Number(closed)), countedBytes(coordinates)]),
  },
});
