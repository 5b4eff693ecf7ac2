// The information schema's views of schemas, relations, columns and types.

import type { Env } from '../../../catalog/env.ts';
import type { SystemRow } from '../../../catalog/schema/builtins.ts';
import { columnsOf } from '../../../catalog/schema/dependencies.ts';
import { type CatalogObject, type Column, liveColumns } from '../../../catalog/schema/objects.ts';
import { takes, takesColumn } from '../../views/writability.ts';
import { catalogRows, kept, perRole, roleRows } from '../define.ts';
import { allHere, type ClassObject, classesHere, isTemporary, nameOf, relkindOf, triggersOf } from '../inventory.ts';
import { expressionText } from '../sql-text.ts';
import { COLLATIONS, PG_CATALOG } from '../types.ts';
import { viewText } from '../views.ts';
import { named, owns, sees, typeFacts, typeName, yesNo } from './common.ts';

export const visibleTables = kept(
  (env) => classesHere(env).filter((object) => 'rpvf'.includes(relkindOf(object)) && sees(env, object)),
  perRole,
);

const columnsIn = (object: CatalogObject): Column[] => liveColumns({ columns: columnsOf(object) });

const isWritable = (env: Env, object: ClassObject): string =>
  yesNo(object.kind === 'view' ? takes(env, object.oid, 'insert', false) : relkindOf(object) !== 'v');

catalogRows('information_schema_catalog_name', (env) => [{ catalog_name: nameOf(env, env.database) }]);

roleRows('schemata', (env) =>
  allHere(env, 'schema')
    .filter((schema) => sees(env, schema))
    .map(({ name, owner }) => ({
      catalog_name: nameOf(env, env.database),
      schema_name: name,
      schema_owner: nameOf(env, owner),
    })),
);

roleRows('tables', (env) =>
  visibleTables(env).map((table) => ({
    ...named(env, 'table', table),
    table_type: isTemporary(env, table)
      ? 'LOCAL TEMPORARY'
      : ({ v: 'VIEW', f: 'FOREIGN' }[relkindOf(table)] ?? 'BASE TABLE'),
    is_insertable_into: (reader: Env) => isWritable(reader, table),
    is_typed: yesNo(table.kind === 'table' && table.ofType !== undefined),
  })),
);

/** A domain is described by the type below it. */
function columnType(env: Env, { type, typmod, collation }: Column): SystemRow {
  const domain = env.catalog.find(type);
  return {
    ...(domain?.kind === 'domain'
      ? { ...typeFacts(env, domain.type, domain.typmod), ...named(env, 'domain', domain) }
      : typeFacts(env, type, typmod)),
    ...(collation && collation !== 'default' && named(env, 'collation', { parent: PG_CATALOG, name: collation })),
  };
}

function identityFacts({ catalog }: Env, { identity }: Column): SystemRow | undefined {
  const sequence = identity && catalog.get(identity.sequence, 'sequence');
  return (
    sequence && {
      identity_generation: identity.always ? 'ALWAYS' : 'BY DEFAULT',
      identity_start: `${sequence.start}`,
      identity_increment: `${sequence.increment}`,
      identity_maximum: `${sequence.max}`,
      identity_minimum: `${sequence.min}`,
      identity_cycle: yesNo(sequence.cycle),
    }
  );
}

/** Tens of thousands of rows share a few types and tables, so each row inherits those cells and holds only its own. */
function columnRows(env: Env): SystemRow[] {
  const types = new Map<string, SystemRow>();
  const catalogName = nameOf(env, env.database);
  return visibleTables(env).flatMap((table) => {
    const schemaName = nameOf(env, table.parent);
    const updatable = (reader: Env) => isWritable(reader, table);
    const shown = (text: string | undefined) => text && ((reader: Env) => expressionText(reader, text, table));
    return columnsIn(table)
      .filter((column) => owns(env, table) || sees(env, table, column))
      .map((column) => {
        const key = `${column.type} ${column.typmod} ${column.collation}`;
        if (!types.has(key))
          types.set(key, { ...columnType(env, column), is_self_referencing: 'NO', identity_cycle: 'NO' });
        const domain = env.catalog.find(column.type);
        const own = {
          table_catalog: catalogName,
          table_schema: schemaName,
          table_name: table.name,
          column_name: column.name,
          ordinal_position: column.number,
          column_default: column.identity ? null : shown(column.default),
          is_nullable: yesNo(!column.notNull && !(domain?.kind === 'domain' && domain.notNull)),
          dtd_identifier: `${column.number}`,
          is_identity: yesNo(column.identity !== undefined),
          is_generated: column.generated ? 'ALWAYS' : 'NEVER',
          generation_expression: shown(column.generated),
          is_updatable:
            table.kind === 'view' ? (reader: Env) => yesNo(takesColumn(reader, table.oid, column.number)) : updatable,
        };
        return Object.assign(Object.create(types.get(key) ?? null), own, identityFacts(env, column));
      });
  });
}

const visibleColumns = kept(columnRows, perRole);

roleRows('columns', visibleColumns);
roleRows('column_udt_usage', visibleColumns);
roleRows('column_domain_usage', (env) => visibleColumns(env).filter(({ domain_name }) => domain_name));

roleRows('column_column_usage', (env) =>
  allHere(env, 'table')
    .filter((table) => owns(env, table))
    .flatMap((table) =>
      table.columns.flatMap(({ name, generated, dependsOn = [] }) =>
        dependsOn
          .filter(({ oid }) => generated && oid === table.oid)
          .map(({ column = 0 }) => ({
            ...named(env, 'table', table),
            column_name: table.columns[column - 1]?.name,
            dependent_column: name,
          })),
      ),
    ),
);

roleRows('attributes', (env) =>
  allHere(env, 'composite').flatMap((type) =>
    columnsIn(type).map((column) => ({
      ...typeFacts(env, column.type, column.typmod),
      ...named(env, 'udt', type),
      ...named(env, 'attribute_udt', typeName(env, column.type)),
      attribute_name: column.name,
      ordinal_position: column.number,
      is_nullable: 'YES',
      dtd_identifier: `${column.number}`,
      is_derived_reference_attribute: 'NO',
    })),
  ),
);

roleRows('element_types', (env) =>
  visibleTables(env).flatMap((table) =>
    columnsIn(table).flatMap(({ type, number }) => {
      const { element } = env.catalog.type(type);
      if (!element) return [];
      const ids = { collection_type_identifier: `${number}`, dtd_identifier: `a${number}` };
      const { data_type } = typeFacts(env, element.oid);
      return {
        ...named(env, 'object', table),
        object_type: 'TABLE',
        data_type,
        ...named(env, 'udt', typeName(env, element.oid)),
        ...ids,
      };
    }),
  ),
);

roleRows('views', (env) =>
  visibleTables(env)
    .filter((view) => relkindOf(view) === 'v')
    .map((view) => {
      const replaced = (event: 'insert' | 'update' | 'delete') =>
        yesNo(triggersOf(view).some(({ timing, events }) => timing === 'instead of' && events.includes(event)));
      return {
        ...named(env, 'table', view),
        view_definition: (reader: Env) => (owns(reader, view) ? viewText(reader, view) : null),
        check_option: (view.kind === 'view' && view.options.check_option?.toUpperCase()) || 'NONE',
        is_updatable: (reader: Env) => yesNo(takes(reader, view.oid, 'update', false)),
        is_insertable_into: (reader: Env) => yesNo(takes(reader, view.oid, 'insert', false)),
        is_trigger_updatable: replaced('update'),
        is_trigger_deletable: replaced('delete'),
        is_trigger_insertable_into: replaced('insert'),
      };
    }),
);

const viewUses = (env: Env) =>
  allHere(env, 'view').flatMap((view) =>
    (view.dependsOn ?? []).flatMap(({ oid, column = 0 }) => {
      const table = env.catalog.find(oid);
      if (!table || !['table', 'view', 'foreignTable'].includes(table.kind) || !owns(env, table)) return [];
      const row = {
        ...named(env, 'view', view),
        ...named(env, 'table', table),
        column_name: columnsOf(table)[column - 1]?.name,
      };
      return { key: `${view.oid} ${oid}`, row };
    }),
  );

roleRows('view_table_usage', (env) => [...new Map(viewUses(env).map(({ key, row }) => [key, row])).values()]);
roleRows('view_column_usage', (env) => viewUses(env).flatMap(({ row }) => (row.column_name ? row : [])));

roleRows('sequences', (env) =>
  allHere(env, 'sequence')
    .filter((sequence) => !sequence.ownedBy?.identity && sees(env, sequence))
    .map((sequence) => ({
      ...named(env, 'sequence', sequence),
      ...typeFacts(env, sequence.type),
      start_value: `${sequence.start}`,
      minimum_value: `${sequence.min}`,
      maximum_value: `${sequence.max}`,
      increment: `${sequence.increment}`,
      cycle_option: yesNo(sequence.cycle),
    })),
);

for (const name of ['domains', 'domain_udt_usage']) {
  roleRows(name, (env) =>
    allHere(env, 'domain').map((domain) => ({
      ...named(env, 'domain', domain),
      ...typeFacts(env, domain.type, domain.typmod),
      domain_default: (reader: Env) => domain.default && expressionText(reader, domain.default),
      dtd_identifier: '1',
    })),
  );
}

catalogRows('collations', (env) =>
  Object.keys(COLLATIONS).map((name) => ({
    ...named(env, 'collation', { parent: PG_CATALOG, name }),
    pad_attribute: 'NO PAD',
  })),
);

catalogRows('collation_character_set_applicability', (env) =>
  Object.keys(COLLATIONS).map((name) => ({
    ...named(env, 'collation', { parent: PG_CATALOG, name }),
    character_set_name: 'UTF8',
  })),
);

catalogRows('character_sets', (env) => [
  {
    character_set_name: 'UTF8',
    character_repertoire: 'UCS',
    form_of_use: 'UTF8',
    ...named(env, 'default_collate', { parent: PG_CATALOG, name: 'C' }),
  },
]);
