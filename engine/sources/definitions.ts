// Turns what a source says of a table into its catalog definition, keeping the OIDs and column numbers that it had.
import type { ForeignColumn, ForeignTable } from '../../catalog/schema/foreign.ts';
import {
  type Check,
  type ForeignKey,
  type Index,
  keyColumns,
  liveColumns,
  type Oid,
} from '../../catalog/schema/objects.ts';
import { freeName, type TableDescription } from '../../storage/sources/description.ts';
import { TYPE } from '../../storage/sources/types.ts';
import type { Wrapper } from './wrapper.ts';

const SOURCE_COLUMN = { name: '_source', type: TYPE.text, typmod: -1, notNull: true } as const;

const sameRemote = (a: { remoteName?: string }, b: { remoteName?: string }, foldName: Wrapper['foldName']) =>
  (a.remoteName && foldName(a.remoteName)) === (b.remoteName && foldName(b.remoteName));

export interface Context {
  readonly wrapper: Wrapper;
  readonly isGlob: boolean;
  /** Some files could not be read, so what the description lacks may still exist. */
  readonly isPartial: boolean;
  newOid(): Oid;
}

function columnsOf(table: ForeignTable, { columns: described }: TableDescription, context: Context): ForeignColumn[] {
  const isDeclared = table.origin === 'declared';
  const columns = table.columns.map((old): ForeignColumn => {
    if (old.dropped || old.remoteName === undefined) return old;
    const { unseen: _, ...now } = described.find((column) => sameRemote(column, old, context.wrapper.foldName)) ?? {
      unseen: 0,
    };
    if (!('name' in now)) return context.isPartial || isDeclared ? old : { ...old, dropped: true };
    const keepsType = old.overridden || isDeclared || context.isPartial;
    if (!keepsType) return { ...old, note: undefined, ...now, name: old.name };
    const agrees = now.type === old.type || context.wrapper.isUntyped;
    const spelling = now.type === old.type ? now.spelling : old.spelling;
    return {
      ...old,
      distinct: now.distinct,
      spelling,
      ...(agrees && { compares: now.compares, remoteCollation: now.remoteCollation }),
    };
  });
  if (isDeclared) return columns;
  const added = described.filter(
    (now) => !columns.some((old) => !old.dropped && sameRemote(now, old, context.wrapper.foldName)),
  );
  const needsSource = context.isGlob && !columns.some(({ name }) => name === SOURCE_COLUMN.name);
  for (const { unseen: _, ...column } of [...added, ...(needsSource ? [{ ...SOURCE_COLUMN, unseen: false }] : [])]) {
    const name = freeName(column.name, (wanted) => columns.some((other) => !other.dropped && other.name === wanted));
    columns.push({ ...column, name, number: columns.length + 1 });
  }
  return columns;
}

function numbersOf(
  table: Pick<ForeignTable, 'columns'>,
  described: TableDescription | undefined,
  names: readonly string[],
): number[] {
  return names.map((name) => {
    const remote = described?.columns.find((column) => column.name === name) ?? { remoteName: name };
    const find = (foldName: Wrapper['foldName']) =>
      liveColumns(table).find((column) => sameRemote(column, remote, foldName));
    return (find((exact) => exact) ?? find((any) => any.toLowerCase()))?.number ?? -1;
  });
}

/** With its columns, indexes and checks. Foreign keys follow, once all tables have those. */
export function defineTable(table: ForeignTable, described: TableDescription, context: Context): ForeignTable {
  const { isView, definition, problem, rows } = described;
  if (problem) return { ...table, problem };
  const columns = columnsOf(table, described, context);
  const taken = new Set<string>();
  const unique = (wanted: string) => {
    const name = freeName(wanted, (other) => taken.has(other));
    taken.add(name);
    return name;
  };
  const indexes = described.indexes.map(({ keys, constraint, predicate, ...index }): Index => {
    const words = constraint === 'primary' ? ['pkey'] : [...keys.map(({ column }) => column), 'key'];
    const name = unique(index.name ?? [table.name, ...words].join('_'));
    const old = table.indexes.find((other) => other.name === name);
    // A glob's keys hold within each file only.
    const holds = !context.isGlob;
    return {
      oid: old?.oid ?? context.newOid(),
      name,
      unique: index.unique && holds,
      predicate,
      constraint: constraint && holds ? { kind: constraint, oid: old?.constraint?.oid ?? context.newOid() } : undefined,
      keys: keys.map(({ column, expression, descending }) => {
        const [number = -1] = column === undefined ? [] : numbersOf({ columns }, described, [column]);
        const computed = number < 0 ? { text: expression ?? '', type: TYPE.text, name: 'expr' } : undefined;
        return { column: number, descending, nullsFirst: descending, expression: computed };
      }),
    };
  });
  const checks = described.checks.map(({ name: given, expression }): Check => {
    const name = unique(given ?? `${table.name}_check`);
    return { oid: table.checks.find((old) => old.name === name)?.oid ?? context.newOid(), name, expression };
  });
  const estimatedRows = Math.round(rows);
  return { ...table, isView, definition, problem, columns, indexes, checks, estimatedRows };
}

export function withForeignKeys(
  table: ForeignTable,
  described: TableDescription,
  tableNamed: (remoteName: string) => ForeignTable | undefined,
  context: Context,
): ForeignTable {
  const names = new Set<string>();
  const foreignKeys = described.references.flatMap(({ onDelete, onUpdate, ...reference }): ForeignKey[] => {
    const target = tableNamed(reference.table);
    const wanted = target && numbersOf(target, undefined, reference.referenced);
    const index = target?.indexes.find((candidate) =>
      wanted?.length
        ? candidate.unique && `${keyColumns(candidate).toSorted()}` === `${wanted.toSorted()}`
        : candidate.constraint?.kind === 'primary',
    );
    const columns = numbersOf(table, described, reference.columns);
    if (!target || !index || columns.includes(-1) || columns.length !== index.keys.length) return [];
    const name = freeName([table.name, ...reference.columns, 'fkey'].join('_'), (other) => names.has(other));
    names.add(name);
    const oid = table.foreignKeys.find((old) => old.name === name)?.oid ?? context.newOid();
    const referenced = { table: target.oid, index: index.oid, columns: wanted?.length ? wanted : keyColumns(index) };
    return [{ oid, name, columns, referenced, matchFull: false, onDelete, onUpdate }];
  });
  return { ...table, foreignKeys };
}
