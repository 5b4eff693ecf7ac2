// The missing set: the stores, files and servers that a read does without.

import { SqlError } from '../../catalog/errors.ts';
import { groupBy } from '../../catalog/group-by.ts';
import type { Oid, Server } from '../../catalog/schema/objects.ts';
import type { StoreId } from '../../catalog/schema/placement.ts';
import { Unavailable } from '../../storage/sources/unavailable.ts';
import { type Task, wait } from '../../storage/stream.ts';
import type { Node } from '../cluster/node.ts';
import { canRebuild } from '../cluster/parity/group.ts';
import { defineProcedure } from '../cluster/procedure.ts';
import type { Statement } from '../session/statement.ts';
import { poolFor, SourceAccess, type SourceFile } from '../sources/access.ts';
import { pieceOf } from '../sources/file-scan.ts';
import { lockTimeout } from '../sources/servers.ts';
import { isReachable } from '../sources/site.ts';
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
      if (server.wrapper === 'postgres_fdw') {
        if (poolFor(statement, server).isSilent) this.pieces.set(server.name, 'it has stopped answering');
        continue;
      }
      const files = yield* wait(SourceAccess.of(statement).files(server));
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
    const access = SourceAccess.of(statement);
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
      await access
        .session(server)
        .query('SELECT')
        .catch((error) => {
          if (error instanceof Unavailable) this.addFailure(error);
        });
    };
    const probeFiles = async (server: Server, target: string, files: readonly SourceFile[]) => {
      const request = {
        files,
        total: files.length,
        isGlob: true,
        describe: false,
        timeoutMs: lockTimeout(statement),
        patient: false,
      };
      const found = await access
        .worker(server, target)
        .call('inspect', request)
        .catch(() => undefined);
      for (const [i, file] of files.entries()) {
        const problem = found ? found[i]?.problem : `node ${target} cannot be reached`;
        if (problem) this.pieces.set(pieceOf(file), problem);
      }
    };
    for (const server of serversOf(statement, tables)) {
      if (server.wrapper === 'postgres_fdw' && isDue(server.name)) probes.push(probeServer(server));
      const due = (this.files.get(server.oid) ?? []).filter((file) => isDue(pieceOf(file)));
      for (const [target, files] of groupBy(due, (file) => file.node)) probes.push(probeFiles(server, target, files));
    }
    yield* wait(Promise.all(probes));
  }
}
