// Once a hash join has read its build side, a row of its other side whose key is not there is of no use. The join
// says so to the column scans that supply that key, however far below, and they drop such rows before any other work.
import type { Sieve } from '../../storage/columns/select.ts';
import type { ColumnId } from '../algebra/expression.ts';
import type { Plan } from '../algebra/plan.ts';
import { outputOf, somePlan } from '../algebra/walk.ts';
import type { Frame } from './frame.ts';

/** By the scan's column. */
export type Sieves = Map<ColumnId, readonly Sieve[]>;

/** All the frames of one execution share `outer`. */
const byExecution = new WeakMap<Frame['outer'], Sieves>();

export function sievesOf({ outer }: Frame): Sieves {
  const sieves = byExecution.get(outer) ?? new Map();
  byExecution.set(outer, sieves);
  return sieves;
}

/** Gives the function that takes it away again. */
export function addSieve(frame: Frame, columns: readonly ColumnId[], sieve: Sieve | undefined): () => void {
  const sieves = sievesOf(frame);
  for (const id of columns) if (sieve) sieves.set(id, [...(sieves.get(id) ?? []), sieve]);
  return () => {
    for (const id of columns) sieves.set(id, sieves.get(id)?.filter((other) => other !== sieve) ?? []);
  };
}

/** A sieve as it travels to a site, with the column that it is for. */
export type SentSieve = readonly [column: ColumnId, lowest: number, bits: Uint8Array];

/** A larger one would cost more to send than it is likely to save. */
const MAX_SENT_BYTES = 2 ** 20;

/** Gives the sieves that the column scans in a site's subplan can use. Undefined if it has no such scan. */
export function sieveSender(subplan: Plan): ((frame: Frame) => SentSieve[]) | undefined {
  const columns = outputOf(subplan).flatMap(({ id }) => sievableColumns(subplan, id));
  if (columns.length === 0) return undefined;
  return (frame) =>
    [...new Set(columns)].flatMap((id) =>
      (sievesOf(frame).get(id) ?? [])
        .filter(({ bits }) => bits.byteLength <= MAX_SENT_BYTES)
        .map(({ bits, lowest }): SentSieve => [id, lowest, new Uint8Array(bits.buffer)]),
    );
}

/** `frame` is the site's own, so they end with it. */
export function receiveSieves(frame: Frame, sent: readonly SentSieve[]): void {
  // The copy aligns the bytes.
  for (const [id, lowest, bytes] of sent)
    addSieve(frame, [id], { lowest, bits: new Int32Array(new Uint8Array(bytes).buffer) });
}

/** The scanned columns where dropping a value only drops the plan's rows that have that value in column `id`. */
export function sievableColumns(plan: Plan, id: ColumnId): ColumnId[] {
  if (!outputOf(plan).some((column) => column.id === id)) return [];
  switch (plan.kind) {
    case 'fragmentScan':
      return plan.columnar ? [id] : [];
    case 'filter':
    case 'gather':
    case 'dispatch':
      return sievableColumns(plan.input, id);
    case 'project':
    case 'aggregate': {
      const { value } =
        (plan.kind === 'project' ? plan.columns : plan.groups).find(({ column }) => column.id === id) ?? {};
      return value?.kind === 'column' ? sievableColumns(plan.input, value.id) : [];
    }
    case 'join': {
      const { type, left, right, keys = [] } = plan;
      if (type === 'full') return [];
      if (type !== 'inner') return sievableColumns(left, id);
      const equal = keys.flatMap(({ left: a, right: b }) =>
        a.kind !== 'column' || b.kind !== 'column' ? [] : a.id === id ? b.id : b.id === id ? a.id : [],
      );
      return [id, ...equal].flatMap((same) => [...sievableColumns(left, same), ...sievableColumns(right, same)]);
    }
    default:
      return [];
  }
}

/** The tables whose scans may be sieved, so that the rows counted there say nothing of their own conjuncts. */
export function sievedTables(plan: Plan): Set<string> {
  const [columns, tables] = [new Set<ColumnId>(), new Set<string>()];
  // A join is visited before the scans below it.
  somePlan(plan, (part) => {
    if (part.kind === 'fragmentScan' && part.columns.some(({ id }) => columns.has(id))) tables.add(part.label.table);
    if (part.kind !== 'join' || part.method !== 'hash') return false;
    const side = part.buildsLeft ? 'right' : 'left';
    for (const { [side]: key } of part.keys ?? []) {
      if (key.kind === 'column') for (const id of sievableColumns(part[side], key.id)) columns.add(id);
    }
    return false;
  });
  return tables;
}
