import type { Database } from 'better-sqlite3';
import type { StoredRow } from './block.ts';

const MAX_BOUND_VALUES = 2000;

/** Takes rows as blocks hold them, without their trailing nulls. */
export function insertRows(db: Database, tree: string): (rows: readonly StoredRow[]) => void {
  const width = db.prepare(`SELECT * FROM ${tree}`).columns().length;
  const group = Math.max(1, Math.min(8, Math.floor(MAX_BOUND_VALUES / width)));
  const insert = (count: number) =>
    db.prepare(`REPLACE INTO ${tree} VALUES ${Array(count).fill(`(${Array(width).fill('?')})`)}`);
  const [many, one] = [insert(group), insert(1)];
  return (rows) => {
    for (let next = 0; next < rows.length; ) {
      const count = rows.length - next >= group ? group : 1;
      const bound: unknown[] = [];
      for (const end = next + count; next < end; next++)
        for (let i = 0; i < width; i++) bound.push(rows[next]?.[i] ?? null);
      (count === 1 ? one : many).run(bound);
    }
  };
}
