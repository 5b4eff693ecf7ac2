// LIKE over a column of many different strings. They lie end to end in one text, so a single search for a fixed piece
// of the pattern rules most of them out, with no string made and no call for each.
import type { Vector } from '../../storage/columns/vector.ts';
import type { Expr } from '../algebra/expression.ts';
import type { Code, Program } from './program.ts';

const MIN_PIECE_LENGTH = 3;
const SAMPLE_LENGTH = 32_768;
/** The search repays itself only if about one row in so many is asked about. */
const MAX_SPARSENESS = 8;

/** For the latest vector: 1 for each code whose string may hold the rarest piece, or is NULL. */
class Candidates {
  #vector: Vector | undefined;
  #marks = new Uint8Array(0);

  #piece: string | undefined;

  constructor(private readonly pieces: readonly string[]) {}

  in(vector: Vector, rows: number): Uint8Array | null {
    const { text, offsets, nullCode } = vector;
    if (vector === this.#vector) return this.#marks;
    if (!offsets || rows * MAX_SPARSENESS < offsets.length - 1) return null;
    const countOf = (piece: string) => text.slice(0, SAMPLE_LENGTH).split(piece).length;
    this.#piece ??= this.pieces.reduce((rarest, next) => (countOf(next) < countOf(rarest) ? next : rarest));
    const piece = this.#piece;
    const marks = new Uint8Array(offsets.length);
    for (let code = 0, at = text.indexOf(piece); at >= 0; at = text.indexOf(piece, offsets[code + 1])) {
      while ((offsets[code + 1] as number) <= at) code++;
      marks[code] = 1;
    }
    if (nullCode >= 0) marks[nullCode] = 1;
    [this.#vector, this.#marks] = [vector, marks];
    return marks;
  }
}

/** Wraps `code`, which evaluates `expr`, if that is such a LIKE or NOT LIKE. */
export function searchedFirst(program: Program, expr: Expr, code: Code): Code {
  const [operand, pattern] = expr.kind === 'call' ? expr.args : [];
  const coded = operand?.kind === 'column' ? program.codedBinding(operand.id) : undefined;
  if (expr.kind !== 'call' || !coded?.isScanned || pattern?.kind !== 'const' || typeof pattern.value !== 'string')
    return code;
  const { schema, name } = program.catalog.function(expr.fn);
  if (schema !== 'pg_catalog' || (name !== '~~' && name !== '!~~') || pattern.value.includes('\\')) return code;
  const pieces = pattern.value.split(/[%_]/).filter(({ length }) => length >= MIN_PIECE_LENGTH);
  if (pieces.length === 0) return code;
  const candidates = program.hoist(`new ${program.ref(Candidates)}(${program.ref(pieces)})`);
  const marks = program.inKernel(`${candidates}.in(${coded.dictionary}, to - from)`);
  return `(${marks} !== null && ${marks}[${coded.code}] === 0 ? ${name === '!~~'} : ${code})`;
}
