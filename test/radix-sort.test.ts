import fc from 'fast-check';
import { expect, test } from 'vitest';
import '../engine/index.ts';
import { Catalog } from '../catalog/schema/catalog.ts';
import { sortPositions } from '../engine/executor/radix-sort.ts';
import { rowComparator } from '../engine/executor/row-order.ts';
import { runTask } from '../storage/stream.ts';

const COLUMNS = [
  [23, fc.integer({ min: -5, max: 5 })],
  [20, fc.oneof(fc.maxSafeInteger(), fc.constant(2n ** 60n))],
  [20, fc.maxSafeInteger()],
  [701, fc.double({ noNaN: true })],
  [701, fc.constantFrom(Number.NaN, 0, -0, 1.5)],
  [1700, fc.integer({ min: -999, max: 999 }).map((units) => ({ units, scale: 2 }))],
  [1700, fc.record({ units: fc.integer({ min: -20, max: 20 }), scale: fc.nat(1) })],
  [1042, fc.constantFrom('a', 'a ', 'b', '😀', '～')],
  [16, fc.boolean()],
];

test('dealing rows by digits gives the order of a stable sort by comparison', () => {
  const columns = COLUMNS.map(([type], id) => ({ kind: 'column', id, type }));
  const rows = fc.sample(fc.tuple(...COLUMNS.map(([, values]) => fc.option(values))), { seed: 3, numRuns: 1500 });
  const key = fc.record({ column: fc.constantFrom(...columns), descending: fc.boolean(), nullsFirst: fc.boolean() });
  const property = fc.property(fc.array(key, { minLength: 1, maxLength: 3 }), (keys) => {
    const expected = rows.toSorted(rowComparator(Catalog.empty, columns, keys));
    const sorted = runTask(
      sortPositions(
        keys.map((key) => ({
          ...key,
          values: rows.map((row) => row[key.column.id]),
          order: Catalog.empty.type(key.column.type).order,
        })),
        rows.length,
      ),
    );
    expect(sorted.findIndex((position, i) => rows[position] !== expected[i])).toBe(-1);
  });
  fc.assert(property, { seed: 3, numRuns: 150 });
});
