import type { Env } from '../../catalog/env.ts';
import { must, SqlError, SqlState } from '../../catalog/errors.ts';
import type { View } from '../../catalog/schema/definitions.ts';
import { isTemporary } from '../../catalog/schema/names.ts';
import type { Column } from '../../catalog/schema/objects.ts';
import { parseBoolean } from '../../catalog/settings.ts';
import { allAs, as, optionsOf, stringsOf, syntaxError } from '../sql/ast.ts';
import { storeQuery } from '../views/stored-query.ts';
import { whyNotUpdatable } from '../views/updatable.ts';
import { createObject, newOid } from './catalog-changes.ts';
import { checkColumns, collationOf } from './columns.ts';
import { defineDdl } from './command.ts';
import { columnsFor } from './create-as.ts';
import { wrongKind } from './object-kinds.ts';
import { schemaForRelation } from './temporary.ts';

export function checkViewOptions(env: Env, view: View): View['options'] {
  for (const [name, value] of Object.entries(view.options)) {
    const isSwitch = name === 'security_barrier' || name === 'security_invoker';
    if (!isSwitch && name !== 'check_option')
      throw new SqlError(SqlState.invalidParameterValue, `unrecognized parameter "${name}"`);
    if (isSwitch ? parseBoolean(value) === undefined : !/^(local|cascaded)$/i.test(value))
      throw new SqlError(SqlState.invalidParameterValue, `invalid value for option "${name}": ${value}`);
  }
  const hint = view.options.check_option && whyNotUpdatable(env, view);
  if (!hint) return view.options;
  throw new SqlError(
    SqlState.featureNotSupported,
    'WITH CHECK OPTION is supported only on automatically updatable views',
    { hint },
  );
}

/** A view may gain columns at its end. Those that it has keep their defaults and comments. */
function replacedColumns(old: View, columns: readonly Column[]): Column[] {
  const refuse = (message: string) => new SqlError(SqlState.invalidTableDefinition, message);
  if (columns.length < old.columns.length) throw refuse('cannot drop columns from view');
  return columns.map((column, i) => {
    const kept = old.columns[i] ?? column;
    if (kept.name !== column.name) throw refuse(`cannot change name of view column "${kept.name}" to "${column.name}"`);
    if (kept.type !== column.type || kept.typmod !== column.typmod || kept.collation !== column.collation)
      throw refuse(`cannot change data type of view column "${kept.name}"`);
    return kept;
  });
}

defineDdl('ViewStmt', 'CREATE VIEW', function* (statement, node) {
  const written = must(node.view);
  if (written.relpersistence === 'u') throw syntaxError('views cannot be unlogged because they do not have storage');
  const { query, bound, dependsOn } = storeQuery(statement, must(node.query), 'views');
  const { catalog } = statement;
  const readsTemporary = dependsOn.some(({ oid }) => isTemporary(catalog, catalog.find(oid)));
  if (readsTemporary && written.relpersistence !== 't')
    statement.notice(`view "${written.relname}" will be a temporary view`);
  const parent = (yield* schemaForRelation(statement, readsTemporary ? { ...written, relpersistence: 't' } : written))
    .oid;
  const name = must(written.relname);
  const old = node.replace ? statement.catalog.named('relation', parent, name) : undefined;
  if (old && old.kind !== 'view') throw wrongKind(name, 'view');
  const targets = allAs(as(node.query, 'SelectStmt')?.targetList, 'ResTarget');
  const columns = columnsFor(bound, stringsOf(node.aliases)).map((column, i, all) => {
    const clause = targets.length === all.length ? as(targets[i]?.val, 'CollateClause') : undefined;
    return { ...column, collation: collationOf(statement, column.type, clause) };
  });
  const checkOption = { LOCAL_CHECK_OPTION: 'local', CASCADED_CHECK_OPTION: 'cascaded', NO_CHECK_OPTION: undefined }[
    node.withCheckOption ?? 'NO_CHECK_OPTION'
  ];
  const view: View = {
    ...(old ?? { kind: 'view', oid: yield* newOid(statement), name, parent, owner: statement.user }),
    columns: old ? replacedColumns(old, columns) : columns,
    query,
    dependsOn,
    options: { ...Object.fromEntries(optionsOf(node.options)), ...(checkOption && { check_option: checkOption }) },
  };
  checkColumns(statement, view);
  checkViewOptions(statement, view);
  yield* createObject(statement, view);
});
