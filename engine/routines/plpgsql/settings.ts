import { SqlError } from '../../../catalog/errors.ts';
import { splitIdentifiers } from '../../../catalog/schema/names.ts';
import { defineSetting } from '../../../catalog/settings.ts';
import type { Statement } from '../../session/statement.ts';

const CHECKS = ['shadowed_variables', 'strict_multi_assignment', 'too_many_rows'] as const;

defineSetting({
  name: 'plpgsql.variable_conflict',
  initial: 'error',
  description: 'What a name in PL/pgSQL means if it could be a column and a variable.',
  kind: 'enum',
  choices: ['error', 'use_variable', 'use_column'],
  superuserOnly: true,
  planNeutral: true,
});
defineSetting({
  name: 'plpgsql.check_asserts',
  initial: 'on',
  description: 'Whether ASSERT tests its condition.',
  kind: 'bool',
  planNeutral: true,
});
for (const outcome of ['errors', 'warnings']) {
  defineSetting({
    name: `plpgsql.extra_${outcome}`,
    initial: 'none',
    description: `The doubtful uses of PL/pgSQL that give ${outcome}.`,
    kind: 'string',
    planNeutral: true,
    canonical: (text) =>
      /^(all|none)$/i.test(text) || splitIdentifiers(text).every((name) => CHECKS.some((check) => check === name))
        ? text
        : undefined,
  });
}

export type Complaint = (code: string, message: string) => void;

/** How to complain of a doubtful use, or undefined if the session has not asked for that check. */
export function extraCheck(statement: Statement, check: (typeof CHECKS)[number]): Complaint | undefined {
  const asks = (setting: string) => {
    const list = statement.settings.text(setting);
    return list !== 'none' && splitIdentifiers(list).some((name) => name === check || name === 'all');
  };
  if (asks('plpgsql.extra_errors'))
    return (code, message) => {
      throw new SqlError(code, message);
    };
  if (asks('plpgsql.extra_warnings'))
    return (code, message) => statement.notice(message, { severity: 'WARNING', code });
  return undefined;
}
