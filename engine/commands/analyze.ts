import { defineCommand } from './command.ts';

defineCommand('VacuumStmt', {
  onSession: (_session, { is_vacuumcmd }) => ({ tag: is_vacuumcmd ? 'VACUUM' : 'ANALYZE' }),
});
