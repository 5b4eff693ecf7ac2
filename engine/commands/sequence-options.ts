import type { Sequence } from '../../catalog/schema/sequence.ts';
import type { Ast } from '../sql/ast.ts';

/** The options of CREATE SEQUENCE that would make one like this. */
export function sequenceOptions({ increment, min, max, start, cache, cycle }: Sequence): Ast[] {
  return Object.entries({ increment, minvalue: min, maxvalue: max, start, cache, cycle }).map(([defname, value]) => ({
    DefElem: { defname, arg: { String: { sval: String(value) } } },
  }));
}
