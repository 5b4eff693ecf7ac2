// SET, RESET and SHOW.

import type { VariableSetStmt } from 'libpg-query';
import { lowerAscii } from '../../catalog/ascii.ts';
import type { Env } from '../../catalog/env.ts';
import { SqlError, SqlState } from '../../catalog/errors.ts';
import { fn, nullableFn } from '../../catalog/functions/function.ts';
import { type Actor, denied, isSuperuser } from '../../catalog/schema/privileges.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { type Settings, settingDefinitions } from '../../catalog/settings.ts';
import { bool } from '../../catalog/types/boolean.ts';
import { text } from '../../catalog/types/text.ts';
import { inBatches, wait } from '../../storage/stream.ts';
import { defineDiscard } from '../session/discard.ts';
import { identityChange, keepingIdentity } from '../session/identity.ts';
import type { Session } from '../session/session.ts';
import type { Statement } from '../session/statement.ts';
import { as, literalText, optionsOf } from '../sql/ast.ts';
import { importSnapshot } from '../transactions/exported-snapshots.ts';
import { isTransactionMode, setTransactionMode, showTransactionMode } from '../transactions/modes.ts';
import { defineCommand } from './command.ts';

export const showSetting = (session: Session, name: string): string =>
  isTransactionMode(name) ? showTransactionMode(session, name) : session.settings.show(name);

/** Checks that the role may change a setting, and gives the settings with that change. */
export function withSetting(actor: Actor, settings: Settings, name: string, value: string): Settings {
  if (settingDefinitions().get(name)?.superuserOnly && !isSuperuser(actor))
    throw denied(`permission denied to set parameter "${name}"`);
  return settings.with(name, value);
}

/** Without `value`, it goes back to what the session began with. */
export function setSetting(session: Session, name: string, value: string | undefined, local: boolean): void {
  if (name === 'role' || name === 'session_authorization')
    session.changeSettings(identityChange(session, name, value), local);
  else if (isTransactionMode(name))
    setTransactionMode(session, name, value ?? session.settings.text(`default_${name}`));
  else {
    const text = value ?? session.initialSettings.find(name) ?? '';
    session.changeSettings((settings) => withSetting(session, settings, name, text), local);
  }
}

function resetAll(session: Session): void {
  session.changeSettings((settings) => keepingIdentity(settings, session.initialSettings), false);
}

const LISTS = ['search_path', 'temp_tablespaces', 'datestyle', 'restrict_nonsystem_relation_kind'];

/** The value that a SET gives, as text. Undefined for DEFAULT and RESET. */
export function settingText(
  session: Session,
  { kind, name: written = '', args = [] }: VariableSetStmt,
): string | undefined {
  const name = lowerAscii(written);
  if (kind === 'VAR_SET_CURRENT') return showSetting(session, name);
  if (kind !== 'VAR_SET_VALUE') return undefined;
  // SET TIME ZONE INTERVAL '2:00' gives a cast.
  const values = args.map((arg) => literalText(arg) ?? `INTERVAL '${literalText(as(arg, 'TypeCast')?.arg)}'`);
  if (values.length > 1 && !LISTS.includes(name))
    throw new SqlError(SqlState.invalidParameterValue, `SET ${name} takes only one argument`);
  return (name === 'search_path' ? values.map(quoteIdentifier) : values).join(', ');
}

defineCommand('VariableSetStmt', {
  *onSession(session, node) {
    const { kind, args = [], is_local = false } = node;
    const name = lowerAscii(node.name ?? '');
    if ((is_local || name === 'transaction') && session.block === 'implicit' && !session.inBatch) {
      const message = `SET ${is_local ? 'LOCAL' : 'TRANSACTION'} can only be used in transaction blocks`;
      session.notice({ severity: 'WARNING', code: SqlState.noActiveSqlTransaction, message });
    }
    // A snapshot brings this node's roles up to date.
    if (args.length > 0 && (name === 'role' || name === 'session_authorization'))
      (yield* wait(session.node.snapshots.take())).release();
    if (kind === 'VAR_RESET_ALL') resetAll(session);
    else if (kind !== 'VAR_SET_MULTI') setSetting(session, name, settingText(session, node), is_local);
    else if (name === 'transaction snapshot') yield* importSnapshot(session, literalText(args[0]) ?? '');
    else {
      for (const [mode, value] of optionsOf(args))
        setSetting(session, name === 'transaction' ? mode : `default_${mode}`, value, is_local);
    }
    return { tag: kind?.startsWith('VAR_RESET') ? 'RESET' : 'SET' };
  },
});

defineDiscard('ALL', ({ session }) => session.changeSettings(() => session.initialSettings, false));

const sessionOf = (env: Env): Session => (env as Statement).session;
const reads = { volatility: 'stable', needsSession: true } as const;

fn('current_setting', [text], text, (name, env) => showSetting(sessionOf(env), lowerAscii(name)), reads);
fn(
  'current_setting',
  [text, bool],
  text,
  (written, missingOk, env) => {
    const name = lowerAscii(written);
    return missingOk && env.settings.find(name) === undefined ? null : showSetting(sessionOf(env), name);
  },
  reads,
);
nullableFn(
  'set_config',
  [text, text, bool],
  text,
  (written, value, local, env) => {
    if (written === null) throw new SqlError(SqlState.nullValueNotAllowed, 'SET requires parameter name');
    setSetting(sessionOf(env), lowerAscii(written), value ?? undefined, local === true);
    return showSetting(sessionOf(env), lowerAscii(written));
  },
  { volatility: 'volatile', needsSession: true },
);

const shownColumns = ({ name = '' }) =>
  (name === 'all'
    ? ['name', 'setting', 'description']
    : [settingDefinitions().get(lowerAscii(name))?.name ?? name]
  ).map((name) => ({ name, type: text }));

defineCommand('VariableShowStmt', {
  columns: shownColumns,
  onSession(session, node) {
    const name = lowerAscii(node.name ?? '');
    const all = () =>
      [...settingDefinitions()]
        .sort()
        .map(([key, { name, description }]) => [name, showSetting(session, key), description]);
    return {
      columns: shownColumns(node),
      rows: inBatches(name === 'all' ? all() : [[showSetting(session, name)]]),
      tag: 'SHOW',
    };
  },
});
