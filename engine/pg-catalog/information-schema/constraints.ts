// The information schema's views of constraints and triggers.
import type { Env } from '../../../catalog/env.ts';
import { columnsOf } from '../../../catalog/schema/dependencies.ts';
import { type CatalogObject, keyColumns } from '../../../catalog/schema/objects.ts';
import { hasOnAnyColumn } from '../../../catalog/schema/privileges.ts';
import { constrainedColumns } from '../constraints.ts';
import { roleRows } from '../define.ts';
import { constraintDefinition, triggerAction } from '../definitions.ts';
import { allHere, type Constraint, constraintsHere, findIndex, nameOf, triggersOf } from '../inventory.ts';
import { named, owns, sees, yesNo } from './common.ts';

const TYPES = { p: 'PRIMARY KEY', u: 'UNIQUE', c: 'CHECK', f: 'FOREIGN KEY' };

/** SELECT alone does not show a table's constraints or triggers. */
const mayChange = (env: Env, table: CatalogObject): boolean =>
  sees(env, table) &&
  (owns(env, table) ||
    (['INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'REFERENCES', 'TRIGGER'] as const).some((privilege) =>
      hasOnAnyColumn(env, table, privilege),
    ));

const constraintName = (env: Env, { on, name }: Pick<Constraint, 'on' | 'name'>, prefix = 'constraint') =>
  named(env, prefix, { parent: on.parent, name });
const deferral = ({ deferrable, initiallyDeferred }: Partial<Constraint>) => ({
  is_deferrable: yesNo(deferrable),
  initially_deferred: yesNo(initiallyDeferred),
});
const columnName = (table: CatalogObject, number: number) => columnsOf(table)[number - 1]?.name;

/** The standard counts each NOT NULL as a check. */
const notNulls = (env: Env) =>
  allHere(env, 'table').flatMap((on) =>
    on.columns
      .filter(({ notNull, dropped }) => notNull && !dropped)
      .map(({ number, name }) => ({
        on,
        name: `${on.parent}_${on.oid}_${number}_not_null`,
        type: 'c' as const,
        column: name,
      })),
  );

roleRows('table_constraints', (env) =>
  [...constraintsHere(env), ...notNulls(env)].flatMap((constraint) => {
    const { on, type } = constraint;
    if (type === 't' || type === 'x' || on.kind === 'domain' || !mayChange(env, on)) return [];
    return {
      ...constraintName(env, constraint),
      ...named(env, 'table', on),
      constraint_type: TYPES[type],
      ...deferral(constraint),
      enforced: 'YES',
      nulls_distinct: constraint.type === 'u' ? yesNo(!constraint.index.nullsNotDistinct) : null,
    };
  }),
);

roleRows('check_constraints', (env) => [
  ...constraintsHere(env)
    .filter(({ type, on }) => type === 'c' && owns(env, on))
    .map((check) => ({
      ...constraintName(env, check),
      check_clause: (reader: Env) => constraintDefinition(reader, check).slice('CHECK '.length),
    })),
  ...notNulls(env)
    .filter(({ on }) => owns(env, on))
    .map((check) => ({ ...constraintName(env, check), check_clause: `${check.column} IS NOT NULL` })),
]);

roleRows('domain_constraints', (env) =>
  constraintsHere(env)
    .filter(({ on }) => on.kind === 'domain')
    .map((check) => ({ ...constraintName(env, check), ...named(env, 'domain', check.on), ...deferral(check) })),
);

roleRows('key_column_usage', (env) =>
  constraintsHere(env)
    .filter(({ type, on }) => 'puf'.includes(type) && sees(env, on))
    .flatMap((constraint) => {
      const referenced = constraint.type === 'f' ? constraint.key.referenced : undefined;
      const unique = referenced && findIndex(env.catalog, referenced.index)?.index;
      return constrainedColumns(constraint).map((number, i) => ({
        ...constraintName(env, constraint),
        ...named(env, 'table', constraint.on),
        column_name: columnName(constraint.on, number),
        ordinal_position: i + 1,
        position_in_unique_constraint: unique && keyColumns(unique).indexOf(referenced.columns[i] ?? 0) + 1,
      }));
    }),
);

roleRows('referential_constraints', (env) =>
  constraintsHere(env).flatMap((constraint) => {
    if (constraint.type !== 'f' || !mayChange(env, constraint.on)) return [];
    const { referenced, matchFull, onUpdate, onDelete } = constraint.key;
    const unique = findIndex(env.catalog, referenced.index);
    return {
      ...constraintName(env, constraint),
      ...(unique?.index.constraint &&
        constraintName(env, { on: unique.table, name: unique.index.name }, 'unique_constraint')),
      match_option: matchFull ? 'FULL' : 'NONE',
      update_rule: onUpdate.toUpperCase(),
      delete_rule: onDelete.toUpperCase(),
    };
  }),
);

/** For a foreign key, these views name the table that it points at. */
const uses = (env: Env) =>
  constraintsHere(env).flatMap((constraint) => {
    const referenced = constraint.type === 'f' ? constraint.key.referenced : undefined;
    const table = env.catalog.find(referenced?.table ?? constraint.on.oid);
    if (!table || table.kind === 'domain' || !owns(env, table)) return [];
    const row = { ...named(env, 'table', table), ...constraintName(env, constraint) };
    const names = (referenced?.columns ?? constrainedColumns(constraint)).map((number) => columnName(table, number));
    return { type: constraint.type, row, names };
  });

roleRows('constraint_table_usage', (env) => uses(env).flatMap(({ type, row }) => ('puf'.includes(type) ? [row] : [])));
roleRows('constraint_column_usage', (env) =>
  uses(env).flatMap(({ row, names }) => names.map((column_name) => ({ ...row, column_name }))),
);

const triggerEvents = (env: Env) =>
  allHere(env, 'table', 'view')
    .filter((table) => table.triggers?.length && mayChange(env, table))
    .flatMap((table) =>
      triggersOf(table).flatMap((trigger) =>
        trigger.events
          .filter((event) => event !== 'truncate')
          .map((event) => ({
            table,
            trigger,
            event,
            row: {
              ...named(env, 'trigger', { parent: table.parent, name: trigger.name }),
              event_object_catalog: nameOf(env, env.database),
              event_object_schema: nameOf(env, table.parent),
              event_object_table: table.name,
            },
          })),
      ),
    );

roleRows('triggers', (env) =>
  triggerEvents(env).map(({ table, trigger, event, row }) => {
    const { timing, forEachRow } = trigger;
    const peers = triggersOf(table).filter(
      (other) => other.timing === timing && other.forEachRow === forEachRow && other.events.includes(event),
    );
    return {
      ...row,
      event_manipulation: event.toUpperCase(),
      action_order: peers.indexOf(trigger) + 1,
      action_condition: trigger.when,
      action_statement: (reader: Env) => triggerAction(reader, trigger),
      action_orientation: forEachRow ? 'ROW' : 'STATEMENT',
      action_timing: timing.toUpperCase(),
      action_reference_old_table: trigger.oldTable,
      action_reference_new_table: trigger.newTable,
    };
  }),
);

roleRows('triggered_update_columns', (env) =>
  triggerEvents(env).flatMap(({ table, trigger, event, row }) =>
    (event === 'update' ? trigger.columns : []).map((number) => ({
      ...row,
      event_object_column: columnName(table, number),
    })),
  ),
);
