// The views of `pg_catalog` that list relations by name.
import type { Env } from '../../catalog/env.ts';
import type { Relation } from '../../catalog/schema/objects.ts';
import { hasPrivilege } from '../../catalog/schema/privileges.ts';
import { runTask, type Task } from '../../storage/stream.ts';
import { positionOf } from '../sequences/values.ts';
import type { Statement } from '../session/statement.ts';
import { viewDefinition } from '../views/definition.ts';
import { catalogRows, liveRows, type Rows } from './define.ts';
import { indexDefinition } from './definitions.ts';
import { allHere, type ClassObject, classesHere, indexesOf, nameOf, relkindOf } from './inventory.ts';
import { hasTriggers } from './relations.ts';

const ofKinds = (env: Env, kinds: string) => classesHere(env).filter((object) => kinds.includes(relkindOf(object)));

export function viewText(env: Env, object: ClassObject, pretty = false): string | null {
  const query = object.kind === 'view' ? object.query : object.kind === 'table' && object.materialized?.query;
  return query ? viewDefinition(env, query, pretty) : null;
}

catalogRows('pg_tables', (env) =>
  ofKinds(env, 'rp').map((table) => ({
    schemaname: nameOf(env, table.parent),
    tablename: table.name,
    tableowner: nameOf(env, table.owner),
    hasindexes: indexesOf(table).length > 0,
    hasrules: false,
    hastriggers: hasTriggers(env, table),
    rowsecurity: table.kind === 'table' && table.rowSecurity === true,
  })),
);

catalogRows('pg_views', (env) =>
  ofKinds(env, 'v').map((view) => ({
    schemaname: nameOf(env, view.parent),
    viewname: view.name,
    viewowner: nameOf(env, view.owner),
    definition: (reader: Env) => viewText(reader, view),
  })),
);

catalogRows('pg_matviews', (env) =>
  ofKinds(env, 'm').map((view) => ({
    schemaname: nameOf(env, view.parent),
    matviewname: view.name,
    matviewowner: nameOf(env, view.owner),
    hasindexes: indexesOf(view).length > 0,
    ispopulated: view.kind === 'table' && view.materialized?.populated,
    definition: (reader: Env) => viewText(reader, view),
  })),
);

catalogRows('pg_indexes', (env) =>
  classesHere(env).flatMap((table) =>
    indexesOf(table).map((index) => ({
      schemaname: nameOf(env, table.parent),
      tablename: table.name,
      indexname: index.name,
      indexdef: (reader: Env) => indexDefinition(reader, table as Relation, index),
    })),
  ),
);

function* sequenceRows(statement: Statement): Task<Rows> {
  const rows = [];
  for (const sequence of allHere(statement, 'sequence')) {
    const mayRead = hasPrivilege(statement, sequence, 'SELECT') || hasPrivilege(statement, sequence, 'USAGE');
    const position = mayRead ? yield* positionOf(statement, sequence) : undefined;
    rows.push({
      schemaname: nameOf(statement, sequence.parent),
      sequencename: sequence.name,
      sequenceowner: nameOf(statement, sequence.owner),
      data_type: sequence.type,
      start_value: sequence.start,
      min_value: sequence.min,
      max_value: sequence.max,
      increment_by: sequence.increment,
      cycle: sequence.cycle,
      cache_size: sequence.cache,
      last_value: position?.called ? position.last : null,
    });
  }
  return rows;
}

liveRows('pg_sequences', (statement) => runTask(sequenceRows(statement)));
