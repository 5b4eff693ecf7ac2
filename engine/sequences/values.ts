// What a session does with sequences: nextval, currval, setval and lastval.

import { outOfRange, SqlError, SqlState } from '../../catalog/errors.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import { SYSTEM_STORE } from '../../catalog/schema/placement.ts';
import type { Sequence, SequencePosition } from '../../catalog/schema/sequence.ts';
import { SweptMap } from '../../catalog/swept-map.ts';
import { addExact, type Exact } from '../../catalog/types/exact.ts';
import type { TransactionId } from '../../storage/store/tree.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { checkWritable } from '../session/statement.ts';
import { readPosition, returnValues, setPosition, takeValues } from './counters.ts';

/** After this many calls in one statement, a node that must ask another for values asks for many at a time. */
const BULK_CALLS = 16;
const MAX_BULK_VALUES = 8192;

/** One session's use of one sequence. It outlives statements, and so must hold nothing of them. */
interface Use {
  sequence: Sequence;
  current: Exact | undefined;
  /** The values after `current` that the session has taken and not yet used, up to `lastTaken`. */
  spare: number;
  lastTaken: Exact;
  readonly firstIn: TransactionId;
}

const sessions = new WeakMap<Session, { uses: SweptMap<Oid, Use>; latest?: Use }>();
const callsInStatement = new WeakMap<Statement, Map<Use, number>>();

function stateOf(session: Session) {
  let state = sessions.get(session);
  if (!state) {
    state = { uses: new SweptMap(1) };
    sessions.set(session, state);
  }
  return state;
}

/** Forgets, now and then, the sequences that no rollback could bring back. */
function sweepDropped({ session, node, catalog, transaction }: Statement): void {
  const isGone = ([oid, { firstIn }]: [Oid, Use]) =>
    firstIn !== transaction.id && !catalog.find(oid) && !node.snapshots.catalog.find(oid);
  stateOf(session).uses.sweep((uses) => uses.filter(isGone));
}

/** DISCARD SEQUENCES. */
export const forgetSequences = (session: Session): void => void sessions.delete(session);

export function requireSequence({ catalog }: Statement, oid: Oid): Sequence {
  const found = catalog.find(oid);
  if (!found) throw new SqlError(SqlState.undefinedTable, `could not open relation with OID ${oid}`);
  if (found.kind !== 'sequence') throw new SqlError(SqlState.wrongObjectType, `"${found.name}" is not a sequence`);
  return found;
}

function useOf(statement: Statement, oid: Oid): Use {
  const sequence = requireSequence(statement, oid);
  const { uses } = stateOf(statement.session);
  let use = uses.get(oid);
  if (!use) {
    sweepDropped(statement);
    use = { sequence, current: undefined, spare: 0, lastTaken: 0, firstIn: statement.transaction.id };
    uses.set(oid, use);
  } else if (use.sequence !== sequence) Object.assign(use, { sequence, spare: 0 });
  return use;
}

function checkMayAdvance(statement: Statement, sequence: Sequence, what: string): void {
  if (sequence.parent !== statement.temporarySchema) checkWritable(statement, what);
}

/** Hands back what a bulk statement took and did not use, so that it leaves no gap. */
function endBulk({ node }: Statement, use: Use): void {
  const { sequence, current, spare, lastTaken } = use;
  use.spare = 0;
  if (spare === 0 || current === undefined) return;
  const unused = { first: addExact(current, sequence.increment), last: lastTaken, count: spare };
  // If it is lost, there is a gap, as after any failure.
  (async () => node.callStore(SYSTEM_STORE, returnValues, [sequence, unused, current]))().catch(() => {});
}

function valuesWanted(statement: Statement, use: Use): number {
  const { cache } = use.sequence;
  if (cache !== 1 || statement.node.authority) return Math.min(Number(cache), 2 ** 31);
  const counts = callsInStatement.get(statement) ?? new Map<Use, number>();
  const calls = (counts.get(use) ?? 0) + 1;
  callsInStatement.set(statement, counts.set(use, calls));
  if (calls === BULK_CALLS) statement.onClose(() => endBulk(statement, use));
  return Math.min(2 ** Math.max(0, calls - BULK_CALLS), MAX_BULK_VALUES);
}

export function* nextValue(statement: Statement, oid: Oid): Task<Exact> {
  const use = useOf(statement, oid);
  const { sequence } = use;
  checkMayAdvance(statement, sequence, 'nextval()');
  if (use.spare > 0) {
    use.spare--;
    use.current = addExact(use.current as Exact, sequence.increment);
  } else {
    const run = yield* wait(
      statement.node.callStore(SYSTEM_STORE, takeValues, [sequence, valuesWanted(statement, use)]),
    );
    if (!run) {
      const [end, value] = sequence.increment > 0 ? ['maximum', sequence.max] : ['minimum', sequence.min];
      const message = `nextval: reached ${end} value of sequence "${sequence.name}" (${value})`;
      throw new SqlError(SqlState.sequenceGeneratorLimitExceeded, message);
    }
    use.current = run.first;
    use.spare = run.count - 1;
    use.lastTaken = run.last;
  }
  stateOf(statement.session).latest = use;
  return use.current;
}

export function* setValue(statement: Statement, oid: Oid, last: Exact, called: boolean): Task<Exact> {
  const use = useOf(statement, oid);
  const { name, min, max } = use.sequence;
  checkMayAdvance(statement, use.sequence, 'setval()');
  if (last < min || last > max)
    throw outOfRange(`setval: value ${last} is out of bounds for sequence "${name}" (${min}..${max})`);
  use.spare = 0;
  yield* wait(statement.node.callStore(SYSTEM_STORE, setPosition, [use.sequence, { last, called }]));
  if (called) use.current = last;
  return last;
}

const notYetDefined = (what: string) =>
  new SqlError(SqlState.objectNotInPrerequisiteState, `${what} is not yet defined in this session`);

export function currentValue(statement: Statement, oid: Oid): Exact {
  const { current, sequence } = useOf(statement, oid);
  if (current === undefined) throw notYetDefined(`currval of sequence "${sequence.name}"`);
  return current;
}

export function lastValue(statement: Statement): Exact {
  const { latest } = stateOf(statement.session);
  if (latest?.current === undefined || !statement.catalog.find(latest.sequence.oid)) throw notYetDefined('lastval');
  return latest.current;
}

/** `covered` is how many more values can be handed out before the log must be written. */
export const positionOf = ({ node }: Statement, sequence: Sequence): Task<SequencePosition & { covered: number }> =>
  wait(node.callStore(SYSTEM_STORE, readPosition, sequence));
