// What routines, views and checks use. As in PostgreSQL, a routine's body counts only if it is written in standard SQL.
import type { Env } from '../../../catalog/env.ts';
import type { SystemRow } from '../../../catalog/schema/builtins.ts';
import type { Described } from '../../../catalog/schema/definitions.ts';
import type { CatalogObject } from '../../../catalog/schema/objects.ts';
import { roleRows } from '../define.ts';
import { allHere, checksOf } from '../inventory.ts';
import { named, owns } from './common.ts';
import { specificName } from './routines.ts';

/** Distinct rows for what `user` depends on and the reader owns. */
function uses(
  env: Env,
  user: Described,
  describe: (used: CatalogObject, column?: number) => SystemRow | false,
): SystemRow[] {
  const rows = (user.dependsOn ?? []).flatMap(({ oid, column }): SystemRow[] => {
    const used = env.catalog.find(oid);
    const row = used && owns(env, used) && describe(used, column);
    return row ? [row] : [];
  });
  return [...new Map(rows.map((row) => [JSON.stringify(row), row])).values()];
}

function routineUsage(view: string, describe: (env: Env, used: CatalogObject, column?: number) => SystemRow | false) {
  roleRows(view, (env) =>
    allHere(env, 'routine').flatMap((routine) =>
      uses(env, routine, (used, column) => describe(env, used, column)).map((row) => ({
        ...specificName(env, routine),
        ...named(env, 'routine', routine),
        ...row,
      })),
    ),
  );
}

const isTable = (used: CatalogObject) => used.kind === 'table' || used.kind === 'view' || used.kind === 'foreignTable';

routineUsage('routine_table_usage', (env, used) => isTable(used) && named(env, 'table', used));
routineUsage('routine_column_usage', (env, used, column) => {
  const name = isTable(used) && column !== undefined && used.columns[column - 1]?.name;
  return !!name && { ...named(env, 'table', used), column_name: name };
});
routineUsage('routine_sequence_usage', (env, used) => used.kind === 'sequence' && named(env, 'sequence', used));
routineUsage(
  'routine_routine_usage',
  (env, used) => used.kind === 'routine' && named(env, 'routine', { ...used, name: `${used.name}_${used.oid}` }),
);

const routinesUsed = (env: Env, user: Described, row: SystemRow) =>
  uses(env, user, (used) => used.kind === 'routine' && { ...row, ...specificName(env, used) });

roleRows('view_routine_usage', (env) =>
  allHere(env, 'view').flatMap((view) => routinesUsed(env, view, named(env, 'table', view))),
);
roleRows('check_constraint_routine_usage', (env) =>
  allHere(env, 'table', 'domain').flatMap((holder) =>
    checksOf(holder).flatMap((check) =>
      routinesUsed(env, check, named(env, 'constraint', { ...holder, name: check.name })),
    ),
  ),
);

roleRows('user_defined_types', (env) =>
  allHere(env, 'composite').map((type) => ({
    ...named(env, 'user_defined_type', type),
    user_defined_type_category: 'STRUCTURED',
    is_instantiable: 'YES',
  })),
);
