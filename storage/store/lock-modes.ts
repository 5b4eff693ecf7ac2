/** PostgreSQL's row lock modes, from weakest to strongest. */
export const RowLock = { keyShare: 0, share: 1, noKeyUpdate: 2, update: 3 } as const;
export type RowLock = (typeof RowLock)[keyof typeof RowLock];

/** In that order two modes conflict exactly when they add up to 3 or more. */
export const rowLocksConflict = (a: RowLock, b: RowLock): boolean => a + b >= 3;

/** PostgreSQL's table lock modes, under its numbers. */
export const TableLock = {
  accessShare: 1,
  rowShare: 2,
  rowExclusive: 3,
  shareUpdateExclusive: 4,
  share: 5,
  shareRowExclusive: 6,
  exclusive: 7,
  accessExclusive: 8,
} as const;
export type TableLock = (typeof TableLock)[keyof typeof TableLock];

/** A row for each mode, with an X under each mode that it conflicts with. */
const TABLE_CONFLICTS = [
  '.......X',
  '......XX',
  '....XXXX',
  '...XXXXX',
  '..XX.XXX',
  '..XXXXXX',
  '.XXXXXXX',
  'XXXXXXXX',
];

export const tableLocksConflict = (a: TableLock, b: TableLock): boolean => TABLE_CONFLICTS[a - 1]?.[b - 1] === 'X';
