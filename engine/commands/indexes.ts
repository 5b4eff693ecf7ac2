// CREATE INDEX and REINDEX.

import { must, SqlError, SqlState, unsupported } from '../../catalog/errors.ts';
import { distinctDependencies } from '../../catalog/schema/dependencies.ts';
import { requireSchema } from '../../catalog/schema/names.ts';
import { invertedIndexesOf } from '../inverted/definition.ts';
import { rebuildIndex } from '../inverted/packing.ts';
import { allAs, nameOfRange, optionsOf } from '../sql/ast.ts';
import { defineDdl, refuseInBlock } from './command.ts';
import { withIndex } from './constraints.ts';
import { termsOf } from './index-keys.ts';
import { findRelation, requireColumn, requireTable, wrongKind } from './object-kinds.ts';
import { checkOperatorClass } from './operator-classes.ts';
import { extendToPartitions } from './partitions.ts';
import { reshapeTable } from './reshape.ts';
import { checkedOptions, checkTablespace } from './tuning-options.ts';

const METHODS = ['btree', 'hash', 'gin', 'gist', 'spgist', 'brin'];

defineDdl('IndexStmt', 'CREATE INDEX', function* (statement, node) {
  if (node.concurrent) refuseInBlock(statement, 'CREATE INDEX CONCURRENTLY');
  const table = requireTable(statement, must(node.relation), true);
  const { idxname: name, accessMethod: method = 'btree', unique = false } = node;
  if (!METHODS.includes(method))
    throw new SqlError(SqlState.undefinedObject, `access method "${method}" does not exist`);
  const elements = allAs(node.indexParams, 'IndexElem');
  const included = allAs(node.indexIncludingParams, 'IndexElem');
  const lacks = (what: string) =>
    new SqlError(SqlState.featureNotSupported, `access method "${method}" does not support ${what}`);
  if (unique && method !== 'btree') throw lacks('unique indexes');
  if (included.length > 0 && ['hash', 'gin', 'brin'].includes(method)) throw lacks('included columns');
  if (elements.length > 1 && ['hash', 'spgist'].includes(method)) throw lacks('multicolumn indexes');
  if (included.some(({ expr }) => expr)) throw unsupported('an expression among the included columns');

  const terms = termsOf(statement, table, elements, node.whereClause);
  if (method !== 'btree' && terms.keys.some((key) => key.descending || key.nullsFirst)) throw lacks('ASC/DESC options');
  const extensions = terms.keys.flatMap((key) => checkOperatorClass(statement, table, key, method));
  const options = node.options && checkedOptions(method, node.options);
  checkTablespace(node.tableSpace);
  if (node.if_not_exists && statement.catalog.named('relation', table.parent, must(name)))
    return statement.notice(`relation "${name}" already exists, skipping`, { code: SqlState.duplicateTable });
  const indexed = yield* withIndex(statement, table, {
    name,
    ...terms,
    dependsOn: distinctDependencies([...(terms.dependsOn ?? []), ...extensions]),
    unique,
    nullsNotDistinct: node.nulls_not_distinct,
    include:
      included.length > 0 ? included.map((element) => requireColumn(table, must(element.name)).number) : undefined,
    method: method === 'btree' ? undefined : method,
    options,
  });
  yield* reshapeTable(statement, table, indexed);
  if (node.relation?.inh) yield* extendToPartitions(statement, table.oid);
});

// Only an inverted index can have dead entries. Any other has nothing to rebuild.
defineDdl('ReindexStmt', 'REINDEX', function* (statement, { kind, relation, params, name }) {
  if (!relation || optionsOf(params).some(([name, value]) => name === 'concurrently' && value === 'true'))
    refuseInBlock(statement, 'REINDEX');
  if (kind === 'REINDEX_OBJECT_SCHEMA') requireSchema(statement, must(name));
  if (/DATABASE|SYSTEM/.test(kind ?? '') && name && name !== statement.catalog.get(statement.database, 'database').name)
    throw new SqlError(SqlState.featureNotSupported, 'can only reindex the currently open database');
  if (!relation) return;
  const found = findRelation(statement, nameOfRange(relation));
  const ofIndex = kind === 'REINDEX_OBJECT_INDEX';
  if (ofIndex !== (found.kind === 'indexes') || !/table$/i.test(found.object.kind))
    throw wrongKind(must(relation.relname), ofIndex ? 'index' : 'table or materialized view');
  if (found.object.kind !== 'table') return;
  for (const inverted of invertedIndexesOf(statement.catalog, found.object))
    if (!ofIndex || inverted.index.name === relation.relname) yield* rebuildIndex(statement, inverted);
});
