import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Statement } from '../session/statement.ts';
import { treeName } from '../tables/layout.ts';
import { inThisDatabase, namesOf } from './dsdl.ts';

const copiesHere = defineProcedure('columns.list', (node, _: null) =>
  node.copies.stores().flatMap(({ id, trees }) =>
    [...trees.names()].flatMap((tree) => {
      if (!node.stores.has(id) && !trees.base.keepsOrderOf(tree)) return [];
      const segments = trees.base.columns.segmentsOf(tree);
      const row_count = segments.reduce((sum, { header }) => sum + header.rows, 0);
      const changed_rows = segments.reduce((sum, { changed }) => sum + changed.size, 0);
      return segments.length > 0 ? { tree, segments: segments.length, row_count, changed_rows } : [];
    }),
  ),
);

defineSystemTable({
  schema: 'skerry',
  name: 'column_copies',
  columns: {
    schema_name: text,
    table_name: text,
    fragment: int4,
    node: text,
    segments: int4,
    row_count: int8,
    changed_rows: int8,
  },
  async rows(env) {
    const { node } = env as Statement;
    const fragments = new Map(
      inThisDatabase(env, env.catalog.all('table')).flatMap((table) =>
        table.placement.fragments.map(
          ({ id, number = id }) =>
            [treeName(table.placement.rows, id), { ...namesOf(env, table), fragment: number }] as const,
        ),
      ),
    );
    const rows = [];
    for (const name of node.map.nodeNames().filter((peer) => node.peers.isUp(peer))) {
      for (const { tree, ...sizes } of await node.call(name, copiesHere, null)) {
        if (fragments.has(tree)) rows.push({ ...fragments.get(tree), node: name, ...sizes });
      }
    }
    return rows;
  },
});
