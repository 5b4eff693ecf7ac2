// SET, RESET and SHOW.
import { unsupported } from '../../catalog/errors.ts';
import { quoteIdentifier } from '../../catalog/schema/quote.ts';
import { parseBoolean, type Settings, settingDefinitions } from '../../catalog/settings.ts';
import { text } from '../../catalog/types/text.ts';
import { inBatches } from '../../storage/stream.ts';
import type { Session } from '../session/session.ts';
import { literalText, optionsOf } from '../sql/ast.ts';
import { defineCommand } from './command.ts';

export function setTransactionMode({ transaction }: Session, mode: string, value: string): void {
  if (mode === 'transaction_isolation') transaction.setIsolation(value);
  if (mode === 'transaction_read_only') transaction.readOnly = parseBoolean(value) === true;
}

function showSetting(session: Session, name: string): string {
  if (name === 'transaction_isolation') return session.transaction.isolation;
  if (name === 'transaction_read_only') return session.transaction.readOnly ? 'on' : 'off';
  return session.settings.show(name);
}

defineCommand('VariableSetStmt', {
  onSession(session, { kind, name: written = '', args = [], is_local = false }) {
    const name = written.toLowerCase();
    const change = (update: (settings: Settings) => Settings) => session.changeSettings(update, is_local);
    const values = args.map((arg) => literalText(arg) ?? '');
    if (kind === 'VAR_RESET_ALL') change(() => session.initialSettings);
    else if (kind === 'VAR_SET_MULTI') {
      if (name === 'transaction snapshot') throw unsupported('SET TRANSACTION SNAPSHOT');
      for (const [mode, value] of optionsOf(args)) {
        if (name === 'transaction') setTransactionMode(session, mode, value);
        else change((settings) => settings.with(`default_${mode}`, value));
      }
    } else if (name.startsWith('transaction_')) setTransactionMode(session, name, values.join());
    else if (kind === 'VAR_SET_VALUE')
      change((settings) =>
        settings.with(name, (name === 'search_path' ? values.map(quoteIdentifier) : values).join(', ')),
      );
    else change((settings) => settings.with(name, session.initialSettings.find(name) ?? ''));
    return { tag: kind?.startsWith('VAR_RESET') ? 'RESET' : 'SET' };
  },
});

const shownColumns = ({ name = '' }) =>
  (name === 'all'
    ? ['name', 'setting', 'description']
    : [settingDefinitions().get(name.toLowerCase())?.name ?? name]
  ).map((name) => ({ name, type: text }));

defineCommand('VariableShowStmt', {
  columns: shownColumns,
  onSession(session, node) {
    const name = (node.name ?? '').toLowerCase();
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
