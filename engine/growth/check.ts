// skerry.check_table and repair_table. Rows are compared between copies, and all that derives from rows with the rows.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import { type Body, defineFunction } from '../../catalog/functions/function.ts';
import { columnAt, type Index, liveColumns, type Table } from '../../catalog/schema/objects.ts';
import { type Fragment, fragmentNumber, type NodeName, ROW_ID, rowStorages } from '../../catalog/schema/placement.ts';
import { requireSuperuser } from '../../catalog/schema/privileges.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { int4 } from '../../catalog/types/integer.ts';
import { record } from '../../catalog/types/record.ts';
import { regclass } from '../../catalog/types/reg.ts';
import { text } from '../../catalog/types/text.ts';
import type { Row } from '../../catalog/types/type.ts';
import type { Entry } from '../../storage/store/entries.ts';
import { TableLock } from '../../storage/store/lock-modes.ts';
import type { Key } from '../../storage/store/tree.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { checkInvertedIndexes } from '../inverted/check.ts';
import { skerryProcedure } from '../routines/builtin-procedures.ts';
import type { Statement } from '../session/statement.ts';
import { projectionOf, storageOfTree, TableLayout } from '../tables/layout.ts';
import { asOwnerOf, computeIndexed } from '../tables/row-checks.ts';
import { lockWhole } from '../transactions/whole-table-locks.ts';
import { checkBlocks, checkStripes } from './check-parity.ts';
import { type Damage, MAX_FINDINGS } from './damage.ts';
import { requireTable } from './moves.ts';
import { eachEntry, wholeRowsOf } from './pages.ts';
import { putAll, type Write } from './relocate.ts';
import {
  BUCKETS,
  bucketOfKey,
  checkColumnCopy,
  checksumOfEntry,
  discardColumnCopy,
  holdersOf,
  listEntries,
  type Subject,
  Sums,
  surveyTree,
} from './survey.ts';

/** How many buckets' entries are held at once while damage is located. */
const BUCKETS_AT_ONCE = 8;

const differing = (all: readonly (readonly number[])[]): number[] =>
  [...Array(BUCKETS).keys()].filter((bucket) => all.some((sums) => sums[bucket] !== all[0]?.[bucket]));

function* inGroups(buckets: readonly number[]): Generator<number[]> {
  for (let start = 0; start < buckets.length; start += BUCKETS_AT_ONCE)
    yield buckets.slice(start, start + BUCKETS_AT_ONCE);
}

class Checker {
  readonly found: Damage[] = [];
  readonly #layout: TableLayout;

  constructor(
    private readonly statement: Statement,
    private readonly table: Table,
    /** Whose rows to believe where nothing else decides. */
    private readonly trusted?: NodeName,
  ) {
    this.#layout = TableLayout.of(statement.catalog, table);
  }

  /** While rows are in doubt, there is nothing to compare the rest with. */
  *run(): Task<Damage[]> {
    const positions = [...this.table.placement.fragments.keys()];
    const { node } = this.statement;
    this.found.push(...(yield* checkBlocks(node, this.#layout, (row) => this.#describe(row), this.trusted)));
    if (this.found.some(({ mend }) => mend)) return this.found;
    for (const position of positions) yield* this.#checkRows(position);
    if (this.found.length > 0) return this.found;
    if (this.#layout.hasEntries) yield* this.#checkIndexes();
    this.found.push(...(yield* checkInvertedIndexes(this.statement, this.table)));
    for (const position of positions) yield* this.#checkColumns(position);
    this.found.push(...(yield* checkStripes(node, this.table)));
    return this.found;
  }

  #fragment(position: number): Fragment {
    return must(this.table.placement.fragments[position]);
  }

  #rowsAt(position: number): Subject {
    const { store, projection } = wholeRowsOf(this.table, this.#fragment(position));
    return { store, projection, spec: must(this.#layout.treesAt(position)[0]).spec, view: this.statement.view };
  }

  *#checkRows(position: number): Task<void> {
    const { node } = this.statement;
    const [subject, fragment] = [this.#rowsAt(position), this.#fragment(position)];
    const holders = holdersOf(node, subject.store);
    const surveys = yield* wait(Promise.all(holders.map(async (name) => node.call(name, surveyTree, subject))));
    const broken = surveys.map(({ brokenSeals }) => new Set(brokenSeals));
    const buckets = [
      ...differing(surveys.map(({ sums }) => sums)),
      ...broken.flatMap((keys) => [...keys].map(bucketOfKey)),
    ];
    for (const group of inGroups([...new Set(buckets)])) {
      if (this.found.length > MAX_FINDINGS) return;
      const lists = yield* wait(
        Promise.all(holders.map(async (name) => node.call(name, listEntries, [subject, group]))),
      );
      const copies = lists.map((entries) => new Map(entries));
      for (const key of new Set(lists.flat().map(([key]) => key))) {
        const versions = holders.map((name, i) => {
          const row = copies[i]?.get(key) ?? null;
          return { name, row, sum: row && checksumOfEntry(subject.spec, [key, row]), isBroken: broken[i]?.has(key) };
        });
        if (versions.every(({ sum, isBroken }) => !isBroken && sum === versions[0]?.sum)) continue;
        const whole = versions.filter(({ isBroken }) => !isBroken);
        const good =
          whole.find(({ sum }) => 2 * whole.filter((other) => other.sum === sum).length > whole.length) ??
          versions.find(({ name }) => name === this.trusted);
        // A copy may keep the row itself in another order.
        const others = good?.row ? this.#layout.otherOrdersAt(position, good.row) : [];
        const addresses = [{ fragment, tree: subject.spec, key }, ...others];
        const mend =
          good &&
          (() =>
            putAll(
              this.statement,
              addresses.map((address) => ({ ...address, row: good.row })),
            ));
        const described = this.#describe(must((good?.row ? good : versions.find(({ row }) => row))?.row));
        for (const { name, row, sum, isBroken } of versions) {
          if (good && !isBroken && sum === good.sum) continue;
          const problem = isBroken ? 'fails its checksum' : row ? 'differs from another copy' : 'is missing';
          this.found.push({ fragment, node: name, part: 'rows', key: described, problem, mend });
        }
      }
    }
  }

  #describe(row: Row): string {
    const { statement, table } = this;
    const parts = table.placement.rowKey.map((number) => {
      if (number === ROW_ID) return `row ${row[ROW_ID]}`;
      const [{ name, type }, value = null] = [columnAt(table, number), row[number]];
      return `${name} = ${value === null ? 'NULL' : statement.catalog.type(type).format(value, statement)}`;
    });
    return parts.join(', ');
  }

  /** Every index entry that the rows call for, with its row. */
  *#eachExpected(use: (write: Write, row: Row) => void): Task<void> {
    const { statement, table } = this;
    const layout = this.#layout;
    const isMirrored = table.placement.distribution.kind === 'replicated';
    for (const fragment of table.placement.fragments.slice(0, isMirrored ? 1 : undefined)) {
      yield* eachEntry(statement.node, wholeRowsOf(table, fragment), statement.view, (entries) =>
        expectedOf(statement, layout, entries, isMirrored, use),
      );
    }
  }

  *#checkIndexes(): Task<void> {
    const { node, view } = this.statement;
    const expected = new Map<string, Sums>();
    yield* this.#eachExpected(({ tree, key, row }) => {
      if (!expected.has(tree.name)) expected.set(tree.name, new Sums());
      expected.get(tree.name)?.add(tree, [key, row]);
    });
    for (const [position, fragment] of this.table.placement.fragments.entries()) {
      for (const { spec, index } of this.#layout.treesAt(position).slice(1)) {
        const columns = [...spec.columns.keys()];
        const isWhole = rowStorages(this.table.placement).includes(storageOfTree(spec.name));
        const projection = isWhole ? projectionOf(this.table, columns) : { columns };
        const subject = { store: fragment.store, spec, projection, view };
        for (const name of holdersOf(node, fragment.store)) {
          const { sums } = yield* wait(node.call(name, surveyTree, subject));
          for (const group of inGroups(differing([sums, (expected.get(spec.name) ?? new Sums()).values])))
            if (this.found.length <= MAX_FINDINGS)
              yield* this.#locateEntries(subject, group, fragment, name, must(index));
        }
      }
    }
  }

  *#locateEntries(subject: Subject, buckets: number[], fragment: Fragment, node: NodeName, index: Index): Task<void> {
    const { spec: tree } = subject;
    const actual = new Map(yield* wait(this.statement.node.call(node, listEntries, [subject, buckets])));
    const report = (key: Key, row: Row | null, problem: string, of?: Row) => {
      const mend = () => putAll(this.statement, [{ fragment, tree, key, row }]);
      this.found.push({ fragment, node, part: index.name, key: of && this.#describe(of), problem, mend });
    };
    yield* this.#eachExpected(({ tree: { name }, key, row }, of) => {
      if (name !== tree.name || !buckets.includes(bucketOfKey(key))) return;
      const stored = actual.get(key);
      actual.delete(key);
      if (!stored) report(key, row, 'is missing', of);
      else if (checksumOfEntry(tree, [key, stored]) !== checksumOfEntry(tree, [key, row]))
        report(key, row, 'differs from its row', of);
    });
    for (const key of actual.keys()) report(key, null, 'has no row');
  }

  *#checkColumns(position: number): Task<void> {
    const { node } = this.statement;
    const projection = projectionOf(
      this.table,
      liveColumns(this.table).map(({ number }) => number),
    );
    const subject = { ...this.#rowsAt(position), projection };
    for (const name of holdersOf(node, subject.store)) {
      if (yield* wait(node.call(name, checkColumnCopy, subject))) continue;
      const mend = () => wait(node.call(name, discardColumnCopy, [subject.store, subject.spec.name]));
      this.found.push({
        fragment: this.#fragment(position),
        node: name,
        part: 'column copy',
        problem: 'differs from the rows',
        mend,
      });
    }
  }
}

function* expectedOf(
  statement: Statement,
  layout: TableLayout,
  entries: readonly Entry[],
  isMirrored: boolean,
  use: (write: Write, row: Row) => void,
): Task<void> {
  const rows = entries.map(([, row]) => row);
  if (layout.expressions.length > 0) yield* asOwnerOf(statement, layout.table, computeIndexed(statement, layout, rows));
  for (const row of rows)
    for (const entry of layout.entriesOf(row))
      for (const write of isMirrored ? layout.mirrorsOf(entry) : [entry]) use(write, row);
}

function* checkTable(oid: number, statement: Statement): Task<Row[]> {
  requireSuperuser(statement, 'call skerry.check_table');
  const table = requireTable(statement, oid);
  // A backup has only what is committed.
  if (statement.transaction.stores.size > 0)
    throw new SqlError(
      SqlState.activeSqlTransaction,
      'skerry.check_table cannot run in a transaction that has written',
    );
  const found = yield* new Checker(statement, table).run();
  return found.map(({ fragment, node, part, key, problem, mend }) => [
    fragmentNumber(fragment),
    node,
    part,
    key ?? null,
    problem,
    !!mend,
  ]);
}

/** Writers wait meanwhile. A mended row is written to all copies, like any other. */
function* repairTable(oid: number, statement: Statement, trusted?: NodeName): Task<void> {
  const table = requireTable(statement, oid);
  const { transaction, snapshot, number, node } = statement;
  if (trusted !== undefined && !node.map.nodes.has(trusted))
    throw new SqlError(SqlState.invalidParameterValue, `there is no node "${trusted}"`);
  if (transaction.stores.size > 0)
    throw new SqlError(
      SqlState.activeSqlTransaction,
      'skerry.repair_table cannot run in a transaction that has written',
    );
  const tables = [[oid, table.placement.fragments.map(({ store }) => store)] as const];
  yield* lockWhole(transaction, { statement: number, tables, mode: TableLock.exclusive, asOf: snapshot.timestamp });
  yield* statement.withLatest(function* (latest) {
    const found = yield* new Checker(latest, table, trusted).run();
    const doubt = found.find(({ mend }) => !mend);
    if (doubt) {
      throw new SqlError(SqlState.dataCorrupted, `cannot tell which copy of table "${table.name}" is right`, {
        detail: `In fragment ${fragmentNumber(doubt.fragment)}, ${doubt.key ? `the row with ${doubt.key}` : 'the table'} ${doubt.problem} on node ${doubt.node}.`,
        hint: 'Name the node to believe: skerry.repair_table(table_name, node).',
      });
    }
    for (const { mend } of found) yield* must(mend)();
    if (found.some(({ part }) => part === 'rows'))
      statement.notice('rows were repaired; check the table again for its indexes and column copies');
  });
}

const FINDING = { fragment: int4, node: text, part: text, key: text, problem: text, repairable: bool };

defineFunction({
  kind: 'function',
  schema: 'skerry',
  name: 'check_table',
  args: [regclass.oid],
  argNames: ['table_name'],
  returns: record.oid,
  returnsSet: true,
  columns: Object.entries(FINDING).map(([name, { oid }]) => ({ name, type: oid })),
  volatility: 'volatile',
  needsSession: true,
  waits: true,
  implement: () => checkTable as unknown as Body,
});

skerryProcedure('repair_table', [regclass], (oid, statement) => repairTable(oid, statement));
skerryProcedure('repair_table', [regclass, text], (oid, trusted, statement) => repairTable(oid, statement, trusted));
