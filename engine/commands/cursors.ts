// DECLARE, FETCH, MOVE and CLOSE.

import type { FetchStmt } from 'libpg-query';
import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { timestamptz } from '../../catalog/types/datetime.ts';
import { text } from '../../catalog/types/text.ts';
import type { Plan } from '../algebra/plan.ts';
import { somePlan } from '../algebra/walk.ts';
import { redacted } from '../session/activity.ts';
import { Cursors, type Motion } from '../session/cursors.ts';
import { defineDiscard } from '../session/discard.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { checkWritable } from '../session/statement.ts';
import { declareReads } from '../transactions/serializable.ts';
import { defineCommand } from './command.ts';

/** The bits of the parser's `options`. */
const OPTIONS = { binary: 0x1, scroll: 0x2, noScroll: 0x4, insensitive: 0x8, asensitive: 0x10, hold: 0x20 };

function cursorsOf(session: Session): Cursors {
  session.cursors ??= new Cursors();
  return session.cursors;
}

/** Without SCROLL, PostgreSQL lets a cursor go back only if its plan can. */
function scrollsByDefault(plan: Plan): boolean {
  if (plan.kind === 'values') return plan.columns.length > 0;
  if (plan.kind === 'setOperation')
    return plan.op === 'union' && plan.inputs.every((input) => scrollsByDefault(input.plan));
  // WITH TIES is a filter on a rank. A window that the user wrote has a projection above it.
  if (plan.kind === 'filter' && plan.input.kind === 'window') return scrollsByDefault(plan.input.input);
  if (plan.kind === 'project' || plan.kind === 'filter' || plan.kind === 'limit' || plan.kind === 'with')
    return scrollsByDefault(plan.input);
  return ['scan', 'sort', 'functionScan', 'cteScan', 'recursive'].includes(plan.kind);
}

defineCommand('DeclareCursorStmt', {
  *run(statement, { portalname = '', options = 0 }, params, executable) {
    const { session } = statement;
    const has = (option: keyof typeof OPTIONS) => (options & OPTIONS[option]) !== 0;
    if ((has('scroll') && has('noScroll')) || (has('insensitive') && has('asensitive')))
      throw new SqlError(SqlState.invalidCursorDefinition, 'cannot specify both an option and its opposite');
    const [plan, values] = executable.resolve(statement, params);
    if (somePlan(plan.bound.plan, ({ kind }) => kind === 'modify'))
      throw unsupported('DECLARE CURSOR with a data-modifying statement in WITH');
    if (plan.writes) {
      if (has('hold') || has('scroll')) throw unsupported('FOR UPDATE in a cursor that is SCROLL or WITH HOLD');
      if (has('insensitive'))
        throw new SqlError(SqlState.invalidCursorDefinition, 'DECLARE INSENSITIVE CURSOR ... FOR UPDATE is not valid');
      checkWritable(statement, 'SELECT FOR UPDATE');
    }
    // A routine's statement is not the first of its transaction, and its cursor lasts as long as that does.
    if (!has('hold') && session.block === 'implicit' && !session.inBatch && /^\s*declare/i.test(session.query))
      throw new SqlError(SqlState.noActiveSqlTransaction, 'DECLARE CURSOR can only be used in transaction blocks');
    if (statement.transaction.level === 'serializable') yield* declareReads(statement, plan.relations);
    const scroll = has('scroll') || (!has('noScroll') && scrollsByDefault(plan.bound.plan));
    yield* cursorsOf(session).open(portalname, statement, plan, values, {
      scroll,
      hold: has('hold'),
      binary: has('binary'),
      sql: session.query,
    });
    // Having a `close` keeps the statement open, for the cursor to close.
    return { tag: 'DECLARE CURSOR', close() {} };
  },
});

function motionOf({ direction = 'FETCH_FORWARD', howMany = 0n }: FetchStmt): Motion {
  return [
    direction.replace('FETCH_', '').toLowerCase() as Motion[0],
    Number(howMany) >= 2 ** 31 - 1 ? Infinity : Number(howMany),
  ];
}

defineCommand('FetchStmt', {
  columns: ({ portalname = '', ismove }, session) =>
    ismove ? undefined : session?.cursors?.byName.get(portalname)?.columns,
  *onSession(session, node) {
    const cursor = cursorsOf(session).require(must(node.portalname));
    const span = yield* cursor.move(motionOf(node));
    if (node.ismove) return { tag: `MOVE ${span.count}` };
    return {
      columns: cursor.columns,
      rows: cursor.rows(span),
      binary: cursor.options.binary,
      tag: `FETCH ${span.count}`,
    };
  },
});

const closeAll = (session: Session) => session.cursors?.closeWhere(() => true);

defineCommand('ClosePortalStmt', {
  onSession(session, { portalname }) {
    const named = portalname === undefined ? undefined : cursorsOf(session).require(portalname);
    session.cursors?.closeWhere((cursor) => !named || cursor === named);
    return { tag: named ? 'CLOSE CURSOR' : 'CLOSE CURSOR ALL' };
  },
});

defineDiscard('ALL', ({ session }) => closeAll(session));

defineSystemTable({
  schema: 'pg_catalog',
  name: 'pg_cursors',
  columns: {
    name: text,
    statement: text,
    is_holdable: bool,
    is_binary: bool,
    is_scrollable: bool,
    creation_time: timestamptz,
  },
  rows: (env) =>
    [...cursorsOf((env as Statement).session).byName.values()].map(({ name, options, created }) => ({
      name,
      statement: redacted(options.sql),
      is_holdable: options.hold === true,
      is_binary: options.binary === true,
      is_scrollable: options.scroll,
      creation_time: created,
    })),
});
