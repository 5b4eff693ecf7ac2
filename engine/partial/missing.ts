// The missing set: the stores, files and servers that a read does without.

import { SqlError } from '../../catalog/errors.ts';
import type { Oid, Server } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import type { Unavailable } from '../../storage/sources/unavailable.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { canRebuild } from '../cluster/parity/group.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import { isReachable } from '../cluster/reachable.ts';
import type { Statement } from '../session/statement.ts';
import { pieceOf, type SourceFile, wrapperOf } from '../sources/wrapper.ts';
import type { Stored } from './profile.ts';

export const storePiece = (store: StoreId): string => `store ${store}`;

const isInDoubt = defineProcedure('store.isInDoubt', (node, store: StoreId) =>
  [...node.store(store).transactions.values()].some(({ doubt }) => doubt),
);

const copiesOf = (node: Node, store: StoreId): readonly string[] =>
  node.map.stores.get(store)?.inSync ?? [node.map.primaryOf(store)];

const mayBeServed = (node: Node, store: StoreId): boolean =>
  copiesOf(node, store).some((name) => isReachable(node, name)) || canRebuild(node.map, store);

export function isEveryNodeUp(node: Node): boolean {
  for (const name of node.map.nodes.keys()) if (!isReachable(node, name)) return false;
  return true;
}

function unreachable(node: Node, store: StoreId): string {
  const copies = copiesOf(node, store);
  if (copies.length === 0) return 'where too few nodes are left to decode it';
  return `on node${copies.length > 1 ? 's' : ''} ${copies.join(', ')}, which cannot be reached`;
}

const storesOf = (tables: readonly Stored[]): Set<StoreId> =>
  new Set(
    tables.flatMap((table) => (table.kind === 'table' ? table.placement.fragments.map(({ store }) => store) : [])),
  );

const serversOf = ({ catalog }: Statement, tables: readonly Stored[]): Set<Server> =>
  new Set(tables.flatMap((table) => (table.kind === 'foreignTable' ? catalog.get(table.server, 'server') : [])));

export class Missing {
  /** Each with the reason. */
  readonly pieces = new Map<string, string>();
  /** By server: all its files, there or not. */
  readonly files = new Map<Oid, readonly SourceFile[]>();

  get lacksAnyStore(): boolean {
    return this.pieces.size > 0 && [...this.pieces.keys()].some((piece) => piece.startsWith(storePiece('')));
  }

  lacksStore(store: StoreId): boolean {
    return this.pieces.size > 0 && this.pieces.has(storePiece(store));
  }

  /** Adds what is already known to be missing, and waits for nothing that is down. */
  *addKnown(statement: Statement, tables: readonly Stored[]): Task<void> {
    const { node } = statement;
    for (const table of tables) {
      if (table.kind === 'table') {
        for (const { store } of table.placement.fragments)
          if ((!node.serves(store) || node.copies.of(store).isPartial) && !mayBeServed(node, store))
            this.pieces.set(storePiece(store), unreachable(node, store));
        continue;
      }
      const server = statement.catalog.get(table.server, 'server');
      const wrapper = wrapperOf(server);
      const problem = wrapper.knownProblem?.(statement, server);
      if (problem) this.pieces.set(server.name, problem);
      if (!wrapper.files) continue;
      const files = yield* wait(wrapper.files(statement, server));
      this.files.set(server.oid, files);
      for (const file of files) if (file.problem) this.pieces.set(pieceOf(file), file.problem);
    }
  }

  addFailure(error: Unavailable): void {
    this.pieces.set(error.piece, error.reason);
  }

  /** Asks each of the tables' pieces that `isNeeded` whether it can be read. */
  *probe(statement: Statement, tables: readonly Stored[], isNeeded: (piece: string) => boolean): Task<void> {
    const { node } = statement;
    const isDue = (piece: string) => !this.pieces.has(piece) && isNeeded(piece);
    const probes = [...storesOf(tables)]
      .filter((store) => isDue(storePiece(store)))
      .map(async (store) => {
        try {
          if (await node.callStore(store, isInDoubt, store))
            this.pieces.set(storePiece(store), 'where the outcome of a commit is in doubt');
        } catch (error) {
          if (!(error instanceof SqlError)) throw error;
          this.pieces.set(storePiece(store), unreachable(node, store));
        }
      });
    const probeServer = async (server: Server) => {
      const wrapper = wrapperOf(server);
      const due = (this.files.get(server.oid) ?? []).filter((file) => isDue(pieceOf(file)));
      if (!wrapper.files && !isDue(server.name)) return;
      for (const [piece, reason] of await wrapper.probe(statement, server, due)) this.pieces.set(piece, reason);
    };
    probes.push(...[...serversOf(statement, tables)].map(probeServer));
    yield* wait(Promise.all(probes));
  }
}
