// INSERT ... ON CONFLICT. A row first claims its keys in the arbiter indexes, which waits for any open transaction
// that has written them. If it gets them all it is inserted. Otherwise the row that holds one is found and updated,
// and if that has changed in the meantime, it all starts again.

import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import type { Index, Table } from '../../catalog/schema/objects.ts';
import type { SqlRecord } from '../../catalog/types/record.ts';
import type { Row, Value } from '../../catalog/types/type.ts';
import { RowLock } from '../../storage/store/lock-modes.ts';
import type { Timestamp } from '../../storage/store/tree.ts';
import type { Refusal } from '../../storage/store/write.ts';
import { type Batch, type Task, wait } from '../../storage/stream.ts';
import type { PlanOf } from '../algebra/plan.ts';
import { outputOf } from '../algebra/walk.ts';
import { isExcluded } from '../tables/exclusion.ts';
import type { Address } from '../tables/layout.ts';
import { rowIn } from '../tables/partition-routing.ts';
import { PartitionWriter } from '../tables/partition-writer.ts';
import type { StoringWriter, Writer } from '../tables/table-writer.ts';
import { concurrentUpdate } from '../tables/violations.ts';
import { WriteSet } from '../tables/write-set.ts';
import type { Evaluator } from './compile.ts';
import { compileExpressions } from './evaluate.ts';
import { Frame, type Runner } from './frame.ts';
import { compileInput, compileWriter, eachBatch, joined } from './modify.ts';

interface Arbiter {
  readonly index: Index;
  readonly findRival: Evaluator;
}

interface Rules {
  readonly arbiters: readonly Arbiter[];
  readonly exclusions: readonly Index[];
  /** Both read the stored row and then the proposed one. */
  readonly update?: { readonly applies: Evaluator; readonly evaluate: Evaluator };
}

interface Claim {
  readonly row: Row;
  readonly arbiter: Arbiter;
  readonly address: Address;
}

/** The last column of the result: like PostgreSQL's `xmax`, it is 0 for a new row. */
const [INSERTED, UPDATED] = [0, 1];

class Upsert {
  readonly #isolated: boolean;

  constructor(
    private readonly frame: Frame,
    private readonly writer: StoringWriter,
    private readonly rules: Rules,
    /** By proposed row. One that was skipped has no entry. */
    private readonly results: Map<Row, Row>,
  ) {
    this.#isolated = frame.statement.transaction.isolation !== 'read committed';
  }

  *run(rows: Batch): Task<void> {
    // With an exclusion constraint the rows come one at a time, and the action is DO NOTHING.
    for (const index of this.rules.exclusions)
      if (rows[0] && (yield* isExcluded(this.frame.statement, this.writer.table, index, rows[0]))) return;
    for (let [pending, isRetry] = [rows, false]; pending.length > 0; isRetry = true) {
      const conflicts = yield* this.#insertFree(pending);
      if (conflicts.length === 0 || (!this.rules.update && !this.#isolated)) return;
      const latest = isRetry && !this.#isolated ? yield* wait(this.frame.node.snapshots.take()) : undefined;
      try {
        pending = yield* this.#resolve(conflicts, latest?.timestamp ?? this.frame.view.snapshot, isRetry);
      } finally {
        latest?.release();
      }
      const pause = this.frame.control.pace();
      if (pause) yield pause;
    }
  }

  /** Inserts the rows that get all their keys, and gives a refused claim for each of the others. */
  *#insertFree(rows: Batch): Task<Claim[]> {
    const { writer, rules } = this;
    const { statement } = this.frame;
    const writes = new WriteSet<Claim>(writer.table);
    const claims: Claim[] = [];
    for (const row of rows) {
      for (const arbiter of rules.arbiters) {
        const address = writer.uniqueKeyOf(arbiter.index, row);
        if (!address) continue;
        const claim = { row, arbiter, address };
        writes.add(claim, address, 'insert', RowLock.update, address.row);
        claims.push(claim);
      }
    }
    const refused = new Set<Claim>();
    for (const [claim] of yield* writes.send(statement)) refused.add(claim);
    const conflicts = new Map<Row, Claim>();
    for (const claim of claims) if (refused.has(claim)) conflicts.set(claim.row, claim);
    const unused = claims.filter((claim) => conflicts.has(claim.row) && !refused.has(claim));
    if (unused.length > 0) {
      const releases = new WriteSet<Claim>(writer.table);
      for (const claim of unused) releases.add(claim, claim.address, 'put', RowLock.update);
      yield* releases.send(statement);
    }
    const free = rows.filter((row) => !conflicts.has(row));
    if (free.length > 0)
      yield* writer.add(
        free,
        rules.arbiters.map(({ index }) => index),
      );
    for (const row of free) this.results.set(row, [...row, INSERTED]);
    return [...conflicts.values()];
  }

  /** Gives the rows that must start again. */
  *#resolve(conflicts: readonly Claim[], snapshot: Timestamp, isRetry: boolean): Task<Row[]> {
    const { frame, writer } = this;
    const { statement } = frame;
    // Under a later number, the statement's own rows can be seen.
    const view = { ...frame.view, snapshot, statement: statement.transaction.nextStatement() };
    const reader = new Frame(frame.node, statement, view, frame.control, frame.params);
    const { update } = this.rules;
    const again: Row[] = [];
    const changes: { row: Row; old: Row; now: Row }[] = [];
    const locks = new WriteSet<{ row: Row }>(writer.table);
    for (const { row, arbiter } of conflicts) {
      const rival = (yield* arbiter.findRival(reader, [row]))[0]?.[0] as SqlRecord | null;
      if (!rival && this.#isolated && isRetry) throw concurrentUpdate();
      if (!rival) again.push(row);
      if (!rival || !update) continue;
      const both = [joined(rival.values, row)];
      if ((yield* update.applies(frame, both))[0]?.[0] === true)
        changes.push({ row, old: rival.values, now: must((yield* update.evaluate(frame, both))[0]) });
      else locks.add({ row }, writer.layout.addressOf(rival.values), 'lock', RowLock.noKeyUpdate);
    }
    const refused = new Map<{ row: Row }, Refusal>(locks.isEmpty ? [] : yield* locks.send(statement, { snapshot }));
    for (const [change, refusal] of yield* writer.change(changes, snapshot)) refused.set(change, refusal);
    for (const change of changes) if (!refused.has(change)) this.results.set(change.row, [...change.now, UPDATED]);
    for (const [{ row }, { kind }] of refused) {
      if (kind === 'rewritten') {
        const hint =
          'Ensure that no rows proposed for insertion within the same command have duplicate constrained values.';
        throw new SqlError(
          SqlState.cardinalityViolation,
          'ON CONFLICT DO UPDATE command cannot affect row a second time',
          { hint },
        );
      }
      if (kind === 'changed' && this.#isolated) throw concurrentUpdate();
      if (kind === 'changed') again.push(row);
    }
    return again;
  }
}

function* mapped(rows: Task<Batch>, change: (row: Row) => Value[]): Task<Value[][]> {
  return (yield* rows).map(change);
}

export function compileUpsert(catalog: Catalog, plan: PlanOf<'modify'>): Runner {
  const table = catalog.get(plan.table, 'table');
  const { excluded, arbiters } = must(plan.conflict);
  const input = compileInput(catalog, plan);
  const propose = compileExpressions(catalog, outputOf(plan.input), plan.values);
  const both = [...plan.result.slice(0, excluded.length), ...excluded];
  const [update] = must(plan.cases);
  const all = arbiters.map(({ index, rival }) => ({
    index: must(table.indexes.find(({ oid }) => oid === index)),
    findRival: compileExpressions(catalog, excluded, [rival]),
  }));
  const rules: Rules = {
    arbiters: all.filter(({ index }) => !index.excludes),
    exclusions: all.flatMap(({ index }) => (index.excludes ? index : [])),
    update: update && {
      applies: compileExpressions(catalog, both, [update.when]),
      evaluate: compileExpressions(catalog, both, update.values),
    },
  };
  // A row that loses one key must not keep another from a later row, and triggers can see the order of rows.
  const inTurn = arbiters.length > 1 || rules.exclusions.length > 0 || !!table.triggers?.length;

  /** A partition's own indexes arbitrate for it, and its columns may be in another order. */
  const rulesIn = (leaf: Table): Rules => {
    const own = (index: Index, holder: Table): Index => {
      if (holder.oid === table.oid) return index;
      const above = own(index, catalog.get(must(holder.partitionOf).table, 'table'));
      return must(holder.indexes.find(({ inheritedFrom }) => inheritedFrom === above.oid));
    };
    const up = (row: Row) => rowIn(leaf, table, row);
    const down = (row: Row) => rowIn(table, leaf, row);
    const width = leaf.columns.length + 1;
    const bothUp = (rows: Batch) => rows.map((row) => up(row.slice(0, width)).concat(up(row.slice(width))));
    const { update } = rules;
    return {
      ...rules,
      arbiters: rules.arbiters.map(({ index, findRival }) => ({
        index: own(index, leaf),
        findRival: (frame, rows) =>
          mapped(findRival(frame, rows.map(up)), ([rival = null]) => [
            rival && { values: down((rival as SqlRecord).values) },
          ]),
      })),
      update: update && {
        applies: (frame, rows) => update.applies(frame, bothUp(rows)),
        evaluate: (frame, rows) => mapped(update.evaluate(frame, bothUp(rows)), down),
      },
    };
  };

  function* handle(frame: Frame, writer: Writer, rows: Batch): Task<Batch> {
    const proposed = yield* propose(frame, rows);
    const results = new Map<Row, Row>();
    const routes = writer instanceof PartitionWriter ? yield* writer.route(proposed) : [[table] as const];
    for (const [leaf, positions] of routes) {
      const target = (writer instanceof PartitionWriter ? writer.writerOf(leaf) : writer) as StoringWriter;
      const stored = leaf === table ? results : new Map<Row, Row>();
      const upsert = new Upsert(frame, target, leaf === table ? rules : rulesIn(leaf), stored);
      const given = positions?.map((i) => must(proposed[i])) ?? proposed;
      const own = given.map((row) => rowIn(table, leaf, row));
      for (const group of inTurn || leaf.triggers?.length ? own.map((row): Value[][] => [row]) : [own])
        yield* upsert.run(yield* target.prepare(group));
      for (const [i, row] of stored === results ? [] : own.entries()) {
        const result = stored.get(row);
        if (result) results.set(must(given[i]), [...rowIn(leaf, table, result.slice(0, -1)), result.at(-1) ?? null]);
      }
    }
    const out: Row[] = [];
    for (const [i, row] of rows.entries()) {
      const result = results.get(proposed[i] as Row);
      if (result) out.push(joined(row, result));
    }
    return out;
  }
  const writerOf = compileWriter(catalog, plan);
  return (frame) => {
    const writer = writerOf(frame);
    return eachBatch(input(frame), (rows) => handle(frame, writer, rows));
  };
}
