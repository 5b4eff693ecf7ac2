// LH* and RP*. A split tells only the stores that take part in it, each of which keeps the table's state as of then.
// A request for a fragment that has split is answered with that state, which the sender adopts and forwards by. That
// is LH*'s own rule: a bucket's address and level name exactly the state of the file after the bucket's last split.

import { must } from '../../catalog/errors.ts';
import { defineSystemTable } from '../../catalog/schema/builtins.ts';
import type { Catalog } from '../../catalog/schema/catalog.ts';
import { generationOf, type Image, withImage } from '../../catalog/schema/image.ts';
import type { Oid, Table } from '../../catalog/schema/objects.ts';
import { int4, int8 } from '../../catalog/types/integer.ts';
import { text } from '../../catalog/types/text.ts';
import { type Task, wait } from '../../storage/stream.ts';
import { askAll } from '../cluster/ask-all.ts';
import type { Node } from '../cluster/node.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Statement } from '../session/statement.ts';
import { ByTable } from '../statistics/by-table.ts';

const MOST_FORWARDS = 2;

interface Tally {
  requests: number;
  forwards: number;
  most_forwards: number;
}

/** What this node's statements have sent to each table's fragments. */
export class Hops {
  readonly #byTable = new ByTable<Tally>();

  constructor(private readonly node: Node) {}

  of(table: Oid): Tally {
    let tally = this.#byTable.get(table);
    if (!tally) {
      tally = { requests: 0, forwards: 0, most_forwards: 0 };
      this.#byTable.set(table, tally).sweepDropped(this.node);
    }
    return tally;
  }
}

/** The table as `catalog` has it, if it has split since it was as given. */
export function laterImageOf(catalog: Catalog, { oid, placement }: Table): Table | undefined {
  const known = catalog.find(oid);
  if (known?.kind !== 'table' || known.placement === placement || known.placement.rows !== placement.rows)
    return undefined;
  return generationOf(known.placement.fragments) > generationOf(placement.fragments) ? known : undefined;
}

/** Takes in a store's answer to a wrong address, before the request goes on for the `forwards`th time. */
export function* adjustImage(statement: Statement, table: Table, image: Image, forwards: number): Task<Table> {
  const { node, snapshot } = statement;
  const tally = node.service(Hops).of(table.oid);
  tally.forwards++;
  tally.most_forwards = Math.max(tally.most_forwards, forwards);
  node.snapshots.adjust(
    snapshot,
    image.tables.map((oid) => withImage(snapshot.catalog.get(oid, 'table'), image)),
  );
  // Ranges split in no fixed order, so only the system store can promise that the last forward is right.
  if (image.bounds && forwards >= MOST_FORWARDS) yield* wait(node.snapshots.complete(snapshot));
  return must(laterImageOf(statement.catalog, table));
}

const listImages = defineProcedure('images.list', (node: Node, _: null) =>
  node.snapshots.catalog.all('table').map(({ oid, placement }) => ({
    oid,
    node: node.name,
    fragments: placement.fragments.length,
    ...node.service(Hops).of(oid),
  })),
);

defineSystemTable({
  schema: 'skerry',
  name: 'images',
  columns: {
    node: text,
    schema_name: text,
    table_name: text,
    fragments: int4,
    requests: int8,
    forwards: int8,
    most_forwards: int4,
  },
  async rows(env) {
    const { node, catalog, database } = env as Statement;
    return (await askAll(node, listImages, null)).flat().flatMap(({ oid, ...row }) => {
      const table = catalog.find(oid);
      const schema = table && catalog.find(table.parent);
      return schema?.parent === database ? { ...row, schema_name: schema.name, table_name: table?.name } : [];
    });
  },
});
