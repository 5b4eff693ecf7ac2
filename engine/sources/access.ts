// A statement's hold on the sources that it reads. Each is read at one snapshot, which lasts until the statement ends.
import fs from 'node:fs';
import path from 'node:path';
import type { Server } from '../../catalog/schema/foreign.ts';
import type { Oid } from '../../catalog/schema/objects.ts';
import type { NodeName } from '../../catalog/schema/placement.ts';
import { type PostgresPool, PostgresSession } from '../../storage/sources/postgres/connection.ts';
import { prefixOf, sourceOf } from '../../storage/sources/sqlite/glob.ts';
import type { FileRef } from '../../storage/sources/sqlite/protocol.ts';
import type { Lease } from '../../storage/sources/sqlite/workers.ts';
import { Unreachable } from '../cluster/channel.ts';
import type { Statement } from '../session/statement.ts';
import { connectionOptions, type Location, locationsOf, sourceTimeout } from './servers.ts';
import { isReachable, leaseOn, listFiles, Site } from './site.ts';
import { SourceTransaction } from './transaction.ts';

export interface SourceFile extends FileRef {
  readonly node: NodeName;
  /** Why it is already known not to be readable. */
  readonly problem?: string;
}

export const poolFor = (statement: Statement, server: Server): PostgresPool =>
  statement.node.service(Site).pool(server.name, connectionOptions(statement, server));

/** By listing, for as long as that and the known files stay the same. */
const lastFiles = new WeakMap<readonly string[], { known: unknown; files: SourceFile[] }>();

async function filesAt({ node: here }: Statement, server: Server, location: Location): Promise<SourceFile[]> {
  const { node, pattern } = location;
  const down = 'its node cannot be reached';
  const isUp = isReachable(here, node);
  if (!location.isGlob) {
    const gone = node === here.name && !fs.existsSync(pattern);
    return [{ node, path: pattern, source: '', problem: gone ? 'it does not exist' : isUp ? undefined : down }];
  }
  const prefix = prefixOf(pattern);
  const fileOf = (name: string, problem?: string) => ({
    node,
    path: path.join(prefix, name),
    source: sourceOf(name),
    problem,
  });
  const known = server.files?.[node] ?? [];
  const listed = await (async () => (isUp ? here.call(node, listFiles, location) : undefined))().catch((error) => {
    if (!(error instanceof Unreachable)) throw error;
  });
  if (!listed) return known.map((name) => fileOf(name, down));
  const last = lastFiles.get(listed);
  if (last?.known === known) return last.files;
  const present = new Set(listed);
  const gone = known.filter((name) => !present.has(name)).map((name) => fileOf(name, 'it has gone'));
  const files = [...listed.map((name) => fileOf(name)), ...gone];
  lastFiles.set(listed, { known, files });
  return files;
}

export class SourceAccess {
  static readonly #all = new WeakMap<Statement, SourceAccess>();
  readonly #files = new Map<Oid, Promise<readonly SourceFile[]>>();
  readonly #workers = new Map<NodeName, Lease>();
  readonly #sessions = new Map<Oid, PostgresSession>();

  private constructor(private readonly statement: Statement) {
    statement.onClose(() => this.release());
  }

  static of(statement: Statement): SourceAccess {
    const access = SourceAccess.#all.get(statement) ?? new SourceAccess(statement);
    SourceAccess.#all.set(statement, access);
    return access;
  }

  /** The same list throughout the statement. */
  files(server: Server): Promise<readonly SourceFile[]> {
    const list = async () => {
      const parts = await Promise.all(locationsOf(server).map((location) => filesAt(this.statement, server, location)));
      return parts.length === 1 ? (parts[0] as SourceFile[]) : parts.flat();
    };
    const files = this.#files.get(server.oid) ?? list();
    this.#files.set(server.oid, files);
    return files;
  }

  /** A transaction that has written to the source reads it the same way, and so sees its own writes. */
  worker(server: Server, node: NodeName): Lease {
    const writing = SourceTransaction.joinedBy(this.statement, server)?.worker;
    if (writing) return writing;
    const worker = this.#workers.get(node) ?? leaseOn(this.statement.node, node);
    this.#workers.set(node, worker);
    return worker;
  }

  session(server: Server): PostgresSession {
    const { statement } = this;
    const known = SourceTransaction.joinedBy(statement, server)?.session ?? this.#sessions.get(server.oid);
    if (known) return known;
    const begin = 'BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY;';
    const session = new PostgresSession(poolFor(statement, server), begin, sourceTimeout(statement));
    this.#sessions.set(server.oid, session);
    return session;
  }

  /** Lets go of every snapshot. A later read takes a new one. */
  release(): void {
    for (const held of [...this.#workers.values(), ...this.#sessions.values()]) held.release();
    this.#workers.clear();
    this.#sessions.clear();
    this.#files.clear();
  }
}
