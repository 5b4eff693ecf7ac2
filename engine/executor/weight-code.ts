import type { TypeId } from '../../catalog/types/type.ts';
import { valueBytes } from '../../storage/footprint.ts';
import type { Code, Program } from './program.ts';

/** About what a row's values take, counting only those that can be long. Undefined if none can. */
export function weightCode(
  program: Program,
  columns: readonly { type: TypeId }[],
  valueAt: (position: number) => Code,
): Code | undefined {
  const terms = columns.flatMap(({ type }, i) => {
    const { storage } = program.catalog.type(type);
    if (storage === 'text' || storage === 'blob') return `((${valueAt(i)})?.length ?? 0)`;
    if (storage !== 'packed') return [];
    // One large array or document often comes with each of its own items.
    const [last, weight] = [program.variable(), program.variable()];
    return `(${last} === (${last} = ${valueAt(i)}) ? ${weight} : (${weight} = ${program.ref(valueBytes)}(${last})))`;
  });
  return terms.length > 0 ? terms.join(' + ') : undefined;
}
