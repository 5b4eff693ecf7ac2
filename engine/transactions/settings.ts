import { defineSetting, type SettingDefinition, type Settings } from '../../catalog/settings.ts';
import type { Patience } from '../../storage/store/lock-wait.ts';

const ISOLATION_LEVELS = ['serializable', 'repeatable read', 'read committed', 'read uncommitted'] as const;

const define = (
  name: string,
  initial: string,
  description: string,
  more: Pick<SettingDefinition, 'kind'> & Partial<SettingDefinition>,
) => defineSetting({ name, initial, description, planNeutral: true, ...more });
const DURATION = { kind: 'integer', unit: 'ms', range: [0, 2 ** 31 - 1] } as const;

for (const [prefix, whose] of [
  ['default_', 'each new transaction'],
  ['', 'the current transaction'],
]) {
  define(`${prefix}transaction_isolation`, 'read committed', `The isolation level of ${whose}.`, {
    kind: 'enum',
    choices: ISOLATION_LEVELS,
  });
  define(`${prefix}transaction_read_only`, 'off', `Whether ${whose} is read-only.`, {
    kind: 'bool',
    reported: prefix !== '',
  });
  define(
    `${prefix}transaction_deferrable`,
    'off',
    `Whether ${whose} is DEFERRABLE. A read-only one never fails or waits anyway.`,
    { kind: 'bool' },
  );
}
define('lock_timeout', '0', 'How long a statement may wait for one lock; 0 is no limit.', DURATION);
define('deadlock_timeout', '1000', 'How long a wait for a lock lasts before it is checked for a deadlock.', {
  ...DURATION,
  range: [1, DURATION.range[1]],
  superuserOnly: true,
});
define(
  'idle_in_transaction_session_timeout',
  '0',
  'How long a session may be idle inside a transaction; 0 is no limit.',
  DURATION,
);
define('skerry.lock_policy', 'block', 'Whether a lock that is taken means a wait, a failure, or a check at commit.', {
  kind: 'enum',
  choices: ['block', 'restart', 'optimistic'],
});

/** Undefined for the usual, which need not be sent with each write. */
export function patienceOf(settings: Settings): Patience | undefined {
  const { changed } = settings;
  if ((changed.lock_timeout ?? changed.deadlock_timeout ?? changed['skerry.lock_policy']) === undefined)
    return undefined;
  return {
    policy: settings.text('skerry.lock_policy') as Patience['policy'],
    timeoutMs: settings.number('lock_timeout'),
    deadlockMs: settings.number('deadlock_timeout'),
  };
}
