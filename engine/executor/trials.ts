// A filter's conjuncts on one column, as a function that a column scan can try on each word of a dictionary.
import { SqlError } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Value } from '../../catalog/types/type.ts';
import { isCoded } from '../../storage/columns/vector.ts';
import { type ColumnRef, type Expr, someExpr } from '../algebra/expression.ts';
import { columnsIn } from '../algebra/walk.ts';
import { canShip } from '../optimizer/cost.ts';
import { conditionCode } from './expression-code.ts';
import type { Frame } from './frame.ts';
import { Program } from './program.ts';

type Trial = (frame: Frame) => (value: Value) => boolean;

export function compileTrial(catalog: Catalog, column: ColumnRef, conjuncts: readonly Expr[]): Trial | undefined {
  const { storage } = catalog.type(column.type);
  // A trial cannot pause, and its value may be one that the query would never have reached.
  const mayBeSlow = (part: Expr) => {
    if (part.kind !== 'call') return false;
    const called = catalog.function(part.fn);
    if (called.kind === 'aggregate' || called.steps || called.waits || called.routine !== undefined) return true;
    return called.kind !== 'operator' && called.name !== 'extract';
  };
  const isRange = (conjunct: Expr) =>
    conjunct.kind === 'compare' && conjunct.op !== '<>' && conjunct.args.some(({ kind }) => kind === 'column');
  const own = conjuncts.filter((conjunct) => {
    const read = columnsIn(conjunct);
    if (read.size !== 1 || !read.has(column.id) || (!isCoded(storage) && isRange(conjunct))) return false;
    return canShip(catalog, conjunct) && !someExpr(conjunct, mayBeSlow);
  });
  if (own.length === 0) return undefined;
  const program = new Program(catalog);
  program.mayPause = false;
  program.bind(column, 'value');
  const make = program.build<Trial>('function', 'frame', `return (value) => !!(${conditionCode(program, own)});`);
  return (frame) => {
    const passes = make(frame);
    return (value) => {
      try {
        return passes(value);
      } catch (error) {
        // The filter raises it, if a row with this value gets that far.
        if (error instanceof SqlError) return true;
        throw error;
      }
    };
  };
}
