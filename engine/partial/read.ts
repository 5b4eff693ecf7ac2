// Runs a read that may be partial. It starts from what is known to be missing, holds its first rows back, and starts
// again whenever it finds more. Once a row has been sent the missing set is fixed, and a further loss is an error.
import { SqlError, SqlState } from '../../catalog/errors.ts';
import type { Row } from '../../catalog/types/type.ts';
import { rowBytes, valueBytes } from '../../storage/footprint.ts';
import { Unavailable } from '../../storage/sources/unavailable.ts';
import { type Batch, nextBatch, type Stream, type Task } from '../../storage/stream.ts';
import type { Plan, PlanOf } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import { Frame } from '../executor/frame.ts';
import { QueryPlan } from '../session/query-plan.ts';
import type { Statement } from '../session/statement.ts';
import { SourceAccess } from '../sources/access.ts';
import { beforeReading } from '../sources/freshness.ts';
import { as } from '../sql/ast.ts';
import { type Label, labelOf, WHOLE } from './label.ts';
import { Missing } from './missing.ts';
import { GATHERS_ONLY, hasIncompleteTables, isIncomplete, type Profile, profileOf } from './profile.ts';
import { askingProjection, warnOf, withExactness } from './report.ts';
import { situationOf } from './situation.ts';
import type { Gap } from './zones.ts';

/** A longer answer is not held back. Every piece that it needs is asked first, instead. */
const MAX_HELD_BYTES = 8 << 20;
/** After so many restarts, asking every piece is cheaper than finding them one by one. */
const PROBE_AFTER = 2;

interface Prepared extends Profile {
  readonly asking: PlanOf<'project'> | undefined;
  /** The positions of the result's columns whose values may be long. */
  readonly varying: readonly number[];
}

const prepared = new WeakMap<QueryPlan, Prepared>();

function prepare(statement: Statement, plan: QueryPlan): Prepared {
  let known = prepared.get(plan);
  if (!known) {
    const varying = (plan.columns ?? []).flatMap(({ type }, i) => (type.byteLength > 0 ? [] : i));
    known = { ...profileOf(statement, plan.bound.plan), asking: askingProjection(plan.bound.plan), varying };
    prepared.set(plan, known);
  }
  return known;
}

function heldBytes(batch: Batch, varying: readonly number[]): number {
  let bytes = batch.length * rowBytes((batch[0] ?? []).map((value, i) => (varying.includes(i) ? null : value)));
  for (const position of varying) for (const row of batch) bytes += valueBytes(row[position]);
  return bytes;
}

/** Whether its rows go to the client, and nowhere else. */
function isForClient({ origin }: Statement): boolean {
  if (typeof origin !== 'object') return false;
  const select = as(origin, 'SelectStmt');
  return select ? !select.intoClause : 'ExecuteStmt' in origin || 'DeclareCursorStmt' in origin || 'CopyStmt' in origin;
}

const partialInput = (what: string): SqlError =>
  new SqlError(SqlState.systemError, `only a read can take partial input, and ${what}`);

const joinsElsewhere = (plan: Plan): boolean =>
  plan.kind === 'dispatch' ||
  (plan.kind === 'gather' &&
    somePlan(plan.input, ({ kind }) => kind === 'join' || kind === 'exchange' || kind === 'gather'));

export class PartialRead {
  readonly #missing = new Missing();
  /** Those that its functions read too. */
  #tablesRead: Profile['tables'];
  readonly #inRoutines: Gap[] = [];
  #label: Label = WHOLE;
  #isFixed = false;
  /** A function that it called has written, so it can neither start again nor take partial input. */
  #hasWritten = false;

  constructor(
    private readonly statement: Statement,
    private readonly plan: QueryPlan,
    private readonly params: Row,
    private readonly profile: Prepared,
  ) {
    this.#tablesRead = profile.tables;
  }

  *start(): Task<Stream> {
    const { statement, profile } = this;
    const missing = this.#missing;
    statement.missing = profile.allowsPartial ? missing : undefined;
    for (let attempt = 0; ; attempt++) {
      if (profile.allowsPartial) yield* missing.addKnown(statement, profile.tables);
      if (attempt === PROBE_AFTER) yield* this.#probe();
      const [pieces, inRoutines] = [missing.pieces.size, this.#inRoutines.length];
      const rows = this.#run();
      const held: Batch[] = [];
      let isKept = false;
      try {
        let [bytes, batch] = [0, yield* nextBatch(rows)];
        for (; batch; batch = yield* nextBatch(rows)) {
          held.push(batch);
          bytes += heldBytes(batch, profile.varying);
          if (bytes > MAX_HELD_BYTES) break;
        }
        if (batch && profile.allowsPartial && !this.#hasWritten) yield* this.#probe();
        const hasGrown = missing.pieces.size > pieces || this.#inRoutines.length > inRoutines;
        if (hasGrown && !this.#hasWritten) continue;
        this.#fix();
        isKept = true;
        statement.onClose(() => rows.return());
        return replay(held, rows);
      } catch (error) {
        if (!profile.allowsPartial || this.#hasWritten || !(error instanceof SqlError)) throw error;
        if (error instanceof Unavailable) missing.addFailure(error);
        else if (error.code === SqlState.systemError) yield* this.#probe(this.#tablesRead);
        if (missing.pieces.size === pieces) throw error;
      } finally {
        if (!isKept) rows.return();
        if (!isKept && profile.tables.some(({ kind }) => kind === 'foreignTable')) SourceAccess.of(statement).release();
      }
    }
  }

  /** For a statement inside a function that this read calls. */
  *nested(statement: Statement, plan: QueryPlan, params: Row, { tables }: Profile): Task<Stream> {
    const [lost] = [...this.#label.gaps, ...this.#inRoutines];
    if (plan.writes && lost) throw partialInput(`this one is missing ${lost.description}`);
    this.#hasWritten ||= plan.writes;
    if (this.#hasWritten) return strictly(statement, plan, params);
    if (this.profile.allowsPartial) {
      statement.missing = this.#missing;
      this.#tablesRead = [...new Set([...this.#tablesRead, ...tables])];
      if (!this.#isFixed) yield* this.#missing.addKnown(statement, tables);
    }
    for (const gap of this.#labelOf(statement, plan, params, []).gaps) {
      if (this.#inRoutines.some(({ description }) => description === gap.description)) continue;
      if (this.#isFixed)
        throw new SqlError(SqlState.systemError, `rows have been sent, and a function now needs ${gap.description}`);
      this.#inRoutines.push(gap);
    }
    return this.#runnable(statement, plan, params).run(Frame.of(statement, params));
  }

  /** The plan as it is, unless it must do without a store or has been rewritten as `logical`. */
  #runnable(statement: Statement, plan: QueryPlan, params: Row, logical?: Plan): QueryPlan {
    if (!logical && !(this.#missing.lacksAnyStore && somePlan(plan.physical, joinsElsewhere))) return plan;
    const env = { ...plan.planner.env, settings: statement.settings.withTrusted(GATHERS_ONLY, 'on') };
    return new QueryPlan(env, statement.node, { ...plan.bound, plan: logical ?? plan.bound.plan }, params);
  }

  #labelOf(statement: Statement, plan: QueryPlan, params: Row, inRoutines: readonly Gap[]): Label {
    const missing = this.#missing;
    if (missing.pieces.size === 0 && !hasIncompleteTables(statement.catalog)) return WHOLE;
    return labelOf(situationOf(statement, params, { missing, inRoutines }), plan.bound);
  }

  #run(): Stream {
    const { statement, params, profile } = this;
    const { bound } = this.plan;
    const label = this.#labelOf(statement, this.plan, params, [...this.#inRoutines]);
    this.#label = label;
    const asking = label === WHOLE ? undefined : profile.asking;
    const logical = asking && withExactness(statement, bound.plan, asking, label);
    const rows = this.#runnable(statement, this.plan, params, logical).run(Frame.of(statement, params));
    return profile.callsRoutine ? this.#enclosing(rows) : rows;
  }

  /** Makes this the session's enclosing read, but only while it is the one that runs. */
  *#enclosing(rows: Stream): Stream {
    const { session } = this.statement;
    try {
      for (;;) {
        session.enclosingRead = this;
        const batch = yield* nextBatch(rows);
        session.enclosingRead = undefined;
        if (!batch) return;
        yield batch;
      }
    } finally {
      session.enclosingRead = undefined;
      rows.return();
    }
  }

  /** With `tables`, every piece of those is asked. Otherwise only those that could change the answer are. */
  *#probe(tables?: Profile['tables']): Task<void> {
    const { statement, params } = this;
    const situation = situationOf(statement, params, { missing: this.#missing, inRoutines: [], all: true });
    const needed = tables ? undefined : new Set(labelOf(situation, this.plan.bound).gaps.map(({ piece }) => piece));
    yield* this.#missing.probe(statement, tables ?? this.profile.tables, (piece) => needed?.has(piece) ?? true);
  }

  #fix(): void {
    const { statement, profile } = this;
    this.#isFixed = true;
    if (profile.tables.length > 0 || profile.callsRoutine)
      statement.session.lastLabel = this.#label === WHOLE ? undefined : this.#label;
    if (this.#label !== WHOLE) warnOf(statement, this.#label);
  }
}

function* replay(held: readonly Batch[], rest: Stream): Stream {
  yield* held;
  yield* rest;
}

/** A table that is declared incomplete can be written, and its keys checked, but nothing else may be made from it. */
function strictly(statement: Statement, plan: QueryPlan, params: Row): Stream {
  const { tables, written } = prepare(statement, plan);
  const table = tables.find(
    (table) => isIncomplete(table) && !(written.length > 0 && written.every((oid) => oid === table.oid)),
  );
  if (table && statement.origin !== 'latest') throw partialInput(`table "${table.name}" is declared incomplete`);
  return plan.run(Frame.of(statement, params));
}

/** Starts any plan that `needsCare`, and any inside an enclosing read. */
export function* startWithCare(statement: Statement, plan: QueryPlan, params: Row): Task<Stream> {
  const profile = prepare(statement, plan);
  const { enclosingRead } = statement.session;
  if (enclosingRead) return yield* enclosingRead.nested(statement, plan, params, profile);
  if (statement.origin && statement.catalog.all('server').length > 0) yield* beforeReading(statement, profile);
  if (plan.writes || !isForClient(statement)) return strictly(statement, plan, params);
  const mayBeIncomplete = profile.callsRoutine
    ? hasIncompleteTables(statement.catalog)
    : profile.tables.some(isIncomplete);
  if (mayBeIncomplete || (profile.allowsPartial && (profile.tables.length > 0 || profile.callsRoutine)))
    return yield* new PartialRead(statement, plan, params, profile).start();
  // A read of the dictionary alone keeps the label, so that a tool's own queries do not hide it.
  if (profile.tables.length > 0) statement.session.lastLabel = undefined;
  return plan.run(Frame.of(statement, params));
}
