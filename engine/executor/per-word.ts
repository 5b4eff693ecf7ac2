// Where a column's values are numbered, as by a dictionary, code that reads only that column runs once for each number.
import { type Expr, someExpr } from '../algebra/expression.ts';
import { columnsIn, isVolatile, returnsSet } from '../algebra/walk.ts';
import type { Code, Program } from './program.ts';

/** All but `code` stay the same throughout one call of a kernel. */
export interface Coded {
  /** An object that stands for this numbering. */
  readonly dictionary: Code;
  /** How many codes there are, and about how many rows will use them. */
  readonly size: Code;
  readonly uses: Code;
  /** The current row's. */
  readonly code: Code;
  /** The dictionary is a scan's vector. */
  readonly isScanned?: boolean;
  /** Operators on such values cost less than looking their results up. */
  readonly isCheap?: boolean;
}

const MIN_USES_PER_WORD = 3;

/** One site's results by code. A scan goes to and fro between a segment and its changed rows, so it keeps two sets. */
class WordResults {
  #latest: { dictionary: object; results: unknown[] } | undefined;
  #earlier: { dictionary: object; results: unknown[] } | undefined;

  for(dictionary: object, size: number, uses: number): unknown[] | null {
    if (size * MIN_USES_PER_WORD > uses) return null;
    if (this.#latest?.dictionary !== dictionary) {
      const found = this.#earlier?.dictionary === dictionary ? this.#earlier : undefined;
      this.#earlier = this.#latest;
      this.#latest = found ?? { dictionary, results: Array(size).fill(undefined) };
    }
    return this.#latest.results;
  }
}

/** For code that reads only what `expr` does. */
export function perWord(program: Program, expr: Expr, compute: () => Code): Code {
  const { catalog } = program;
  const [id, another] = program.isInKernel ? columnsIn(expr) : [];
  const coded = id !== undefined && another === undefined ? program.codedBinding(id) : undefined;
  if (!coded || id === undefined || isVolatile(catalog, expr)) return compute();
  // A set can be read only once.
  if (returnsSet(catalog, expr)) return compute();
  const isCostly = (part: Expr) => part.kind === 'call' && catalog.function(part.fn).kind === 'function';
  if (coded.isCheap && !someExpr(expr, isCostly)) return compute();
  const binding = program.binding(id);
  program.rebind(id, { code: binding.code });
  const code = compute();
  program.rebind(id, binding);
  const known = program.hoist(`new ${program.ref(WordResults)}()`);
  const results = program.inKernel(`${known}.for(${coded.dictionary}, ${coded.size}, ${coded.uses})`);
  const value = program.variable();
  return `(${results} !== null && (${value} = ${results}[${coded.code}]) !== undefined ? ${value}
    : (${value} = ${code}, ${results} !== null && (${results}[${coded.code}] = ${value}), ${value}))`;
}
