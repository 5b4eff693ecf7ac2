// Scans of relations that are not in a store: the dictionary's tables, and sequences.
import { systemRows } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { columnAt } from '../../catalog/schema/objects.ts';
import { inBatches, wait } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { positionOf } from '../sequences/values.ts';
import type { Runner } from './frame.ts';

export function compileRelationScan(catalog: Catalog, { relation: oid, columns }: PlanOf<'scan'>): Runner {
  const relation = catalog.find(oid);
  if (relation?.kind === 'sequence') {
    return function* (frame) {
      const { last, covered, called } = yield* positionOf(frame.statement, relation);
      yield [columns.map(({ number }) => [0, last, covered, called][number] ?? null)];
    };
  }
  const table = catalog.get(oid, 'systemTable');
  const names = columns.map(({ number }) => columnAt(table, number).name);
  return function* (frame) {
    const rows = yield* wait(systemRows(table, frame.env));
    yield* inBatches(Array.from(rows, (row) => names.map((name) => row[name] ?? null)));
  };
}
