// Scans of relations that are not in a store: the dictionary's tables, and sequences.

import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { positionOf } from '../sequences/values.ts';
import { compileDictionaryScan } from './dictionary-scan.ts';
import type { Runner } from './frame.ts';

export function compileRelationScan(catalog: Catalog, scan: PlanOf<'scan'>): Runner {
  const { relation: oid, columns } = scan;
  const relation = catalog.find(oid);
  if (relation?.kind === 'sequence') {
    return function* (frame) {
      const { last, covered, called } = yield* positionOf(frame.statement, relation);
      yield [columns.map(({ number }) => [0, last, covered, called][number] ?? null)];
    };
  }
  return compileDictionaryScan(catalog, scan);
}
