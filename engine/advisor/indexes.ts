// Indexes that the workload's conditions, joins and sorts suggest, and those that it does without.

import { classFor } from '../../catalog/inverted/operator-classes.ts';
import {
  columnAt,
  type Index,
  type IndexKey,
  isPlainIndex,
  keyColumns,
  type Table,
} from '../../catalog/schema/objects.ts';
import { sqlNameOf } from '../../catalog/schema/quote.ts';
import { deparse } from '../algebra/deparse.ts';
import { type Expr, ownVolatility, someExpr } from '../algebra/expression.ts';
import { columnsIn, idsOf, outputOf, readsAny, readsOnly } from '../algebra/walk.ts';
import type { Usage } from '../measurement/usage.ts';
import { Estimates } from '../optimizer/estimates.ts';
import { restrictionsOf } from '../optimizer/key-bounds.ts';
import { Statistics } from '../statistics/statistics.ts';
import { counted, WRITE_COST } from './advice.ts';
import { columnList, type Proposal } from './proposal.ts';
import { copiesOf, entriesForRow, type WhatIf } from './what-if.ts';
import type { Workload } from './workload.ts';

const MAX_KEYS = 4;
/** For one table. Those of the costliest statements come first. */
const MAX_CANDIDATES = 24;

/** This is also the estimate for a pattern about which nothing is known. */
const MAX_SEARCHED_SHARE = 0.05;

type Read = Usage['reads'][number];

/** The columns that one scan is narrowed by. Of those that it fixes, the ones with most values come first. */
export function narrowingOf({ env, node }: Workload, { joins, sorts }: Usage, { table, scan, conjuncts }: Read) {
  const restrictions = restrictionsOf(env.catalog, scan, conjuncts).filter(({ column }) => column > 0);
  const distinct = (column: number) => node.service(Statistics).of(table.oid)?.columns[column]?.distinct ?? 0;
  const columnsWith = (test: RegExp) => [
    ...new Set(restrictions.flatMap(({ column, comparison }) => (test.test(comparison) ? column : []))),
  ];
  const keysOf = (wanted: string) =>
    sorts.flatMap(({ kind, keys }) =>
      kind === wanted && keys.every(({ source }) => source?.scan === scan)
        ? [keys.map(({ source }) => source?.number ?? 0)]
        : [],
    );
  return {
    fixed: columnsWith(/^=$/).sort((a, b) => distinct(b) - distinct(a)),
    ranged: columnsWith(/^[<>]=?$/),
    joined: joins.flatMap(([own]) => (own.scan === scan ? own.number : [])),
    orders: keysOf('order'),
    groups: keysOf('group'),
  };
}

/** Orders that a table's rows might usefully be kept or indexed in. */
export function usefulKeys(workload: Workload, table: Table): number[][] {
  const found = new Map<string, number[]>();
  const isOrdered = (number: number) => workload.env.catalog.type(columnAt(table, number).type).order !== undefined;
  for (const { sample } of workload.jobsOn(table.oid)) {
    for (const read of sample.usage.reads.filter((read) => read.table.oid === table.oid)) {
      const { fixed, ranged, joined, orders } = narrowingOf(workload, sample.usage, read);
      const ends = [...ranged.map((column) => [column]), ...orders];
      const keys = [
        ...[...fixed, ...joined].map((column) => [column]),
        fixed,
        ...ends,
        ...ends.map((end) => [...fixed.slice(0, MAX_KEYS - 1), ...end]),
        ...joined.map((column) => [column, ...fixed]),
      ].map((columns) => [...new Set(columns)].slice(0, MAX_KEYS));
      for (const columns of keys) if (columns.length > 0 && columns.every(isOrdered)) found.set(`${columns}`, columns);
    }
  }
  return [...found.values()].slice(0, MAX_CANDIDATES);
}

/** Such as `lower(email)`, where that is compared with a value. Only built-in functions are proposed. */
function comparedExpressions({ env }: Workload, { scan, conjuncts }: Read): Expr[] {
  const own = idsOf(outputOf(scan));
  const isUnfit = (part: Expr) =>
    !['column', 'const', 'call', 'cast', 'coalesce'].includes(part.kind) ||
    ownVolatility(env.catalog, part) !== 'immutable' ||
    (part.kind === 'call' && env.catalog.function(part.fn).schema !== 'pg_catalog');
  return conjuncts.flatMap((conjunct) => {
    const sides = conjunct.kind === 'compare' || conjunct.kind === 'in' ? conjunct.args : [];
    const [side, another] = sides.filter((arg) => readsAny(arg, own));
    return side && !another && side.kind !== 'column' && readsOnly(side, own) && !someExpr(side, isUnfit) ? side : [];
  });
}

const ASCENDING = { descending: false, nullsFirst: false };

function indexProposal(whatIf: WhatIf, table: Table, keys: IndexKey[], list: string, method?: 'gin'): Proposal {
  const { env } = whatIf.workload;
  const index: Index = { oid: whatIf.newId(), name: 'proposed', keys, unique: false, method };
  const rows = whatIf.rowsOf(table);
  const operatorClass = keys[0]?.operatorClass;
  const lacksExtension = operatorClass && !env.catalog.named('extension', env.database, 'pg_trgm');
  const how = `${method ? `USING ${method} ` : ''}(${list}${operatorClass ? ` ${operatorClass}` : ''})`;
  return {
    kind: 'add index',
    tables: [table],
    steps: [
      ...(lacksExtension ? ['CREATE EXTENSION IF NOT EXISTS pg_trgm'] : []),
      `CREATE INDEX ON ${sqlNameOf(env, table)} ${how}`,
    ],
    price: rows * entriesForRow(index) * WRITE_COST * copiesOf(table),
    least: { share: 0.2, perCall: 50 },
    // An expression that raises an error for some row would make that row's write fail.
    isAutomatic: !lacksExtension && keys.every(({ expression }) => !expression),
    apply(design) {
      const { indexes, placement, ...rest } = whatIf.tableIn(design, table.oid);
      const stored = { ...placement.indexes, [index.oid]: { entries: index.oid } };
      return [{ ...rest, indexes: [...indexes, index], placement: { ...placement, indexes: stored } }];
    },
    reason: ({ calls }) =>
      `${counted(calls, 'call')} searched ${method ? '' : 'or sorted '}${table.name} (${counted(rows, 'row')}) by ${method ? 'what is in ' : ''}${list}, which no index serves.`,
  };
}

/** Keys of inverted indexes, for the columns that a selective pattern, containment or text search looks inside. */
function searchedKeys({ env, node }: Workload, { table, scan, conjuncts }: Read): IndexKey[] {
  const estimates = new Estimates(env, node);
  estimates.scanRows(table, scan);
  return conjuncts.flatMap((conjunct) => {
    // The planner takes any such search to be selective, since it finds out for itself as it runs.
    if (conjunct.kind === 'compare' || estimates.selectivity([conjunct], idsOf(outputOf(scan))) > MAX_SEARCHED_SHARE)
      return [];
    return scan.columns.flatMap(({ column, number }) => {
      const type = env.catalog.type(column.type);
      const operatorClass = type.name === 'text' || type.name === 'varchar' ? 'gin_trgm_ops' : undefined;
      const isSearched = number > 0 && columnsIn(conjunct).has(column.id) && classFor(type, operatorClass);
      return isSearched ? { column: number, operatorClass, ...ASCENDING } : [];
    });
  });
}

const startsWith = (whole: readonly number[], start: readonly number[]): boolean =>
  start.every((column, i) => whole[i] === column);

export function newIndexes(whatIf: WhatIf, table: Table): Proposal[] {
  const { workload } = whatIf;
  const existing = [table.placement.rowKey, ...table.indexes.filter(isPlainIndex).map(keyColumns)];
  const proposals = usefulKeys(workload, table)
    .filter((columns) => !existing.some((other) => startsWith(other, columns)))
    .map((columns) => {
      const keys = columns.map((column) => ({ column, ...ASCENDING }));
      return indexProposal(whatIf, table, keys, columnList(table, columns));
    });
  const special = new Map<string, Proposal>();
  for (const { sample } of workload.jobsOn(table.oid)) {
    for (const read of sample.usage.reads.filter((read) => read.table.oid === table.oid)) {
      for (const key of searchedKeys(workload, read)) {
        const name = columnList(table, [key.column]);
        if (!special.has(name)) special.set(name, indexProposal(whatIf, table, [key], name, 'gin'));
      }
      for (const expr of comparedExpressions(workload, read)) {
        const text = deparse(workload.env, expr, {
          column: ({ id }) =>
            columnList(
              table,
              read.scan.columns.flatMap(({ column, number }) => (column.id === id && number) || []),
            ),
        });
        const key = { column: -1, expression: { text, type: expr.type, name: 'expr' }, ...ASCENDING };
        if (!special.has(text)) special.set(text, indexProposal(whatIf, table, [key], `(${text})`));
      }
    }
  }
  return [...proposals, ...[...special.values()].slice(0, MAX_CANDIDATES)];
}

/** One that enforces nothing, and that nobody has read or whose columns lead another. */
export function idleIndexes(whatIf: WhatIf, table: Table): Proposal[] {
  const { env, reports, isWhole } = whatIf.workload;
  const { placement } = table;
  const wasRead = ({ oid }: Index) =>
    reports.some(({ accesses }) =>
      accesses.some(({ storage, counts }) => storage === placement.indexes[oid]?.entries && counts.scans > 0),
    );
  return table.indexes.flatMap((index, position): Proposal[] => {
    if (index.unique || index.constraint || index.inheritedFrom) return [];
    const columns = keyColumns(index);
    // Of two that are alike, the later one goes.
    const covers = (other: Index, i: number) =>
      i !== position &&
      isPlainIndex(other) &&
      startsWith(keyColumns(other), columns) &&
      (other.keys.length > columns.length || other.unique || i < position);
    const covering = isPlainIndex(index) ? table.indexes.find(covers) : undefined;
    // Deleting a parent row looks for its children, and may be too rare to have been recorded.
    const servesKey = table.foreignKeys.some((key) => key.columns.includes(columns[0] ?? 0));
    if (!covering && (!isWhole || servesKey || wasRead(index))) return [];
    return [
      {
        kind: 'drop index',
        tables: [table],
        steps: [`DROP INDEX ${sqlNameOf(env, { ...table, name: index.name })}`],
        price: 0,
        least: { share: 0, perCall: 0 },
        apply(design) {
          const now = whatIf.tableIn(design, table.oid);
          return [{ ...now, indexes: now.indexes.filter(({ oid }) => oid !== index.oid) }];
        },
        reason: ({ calls }) =>
          `${counted(calls, 'write')} kept ${index.name} up to date, ${covering ? `though ${covering.name} begins with the same columns` : 'and no recorded statement has read it'}.`,
      },
    ];
  });
}
