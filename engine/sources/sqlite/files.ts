// A statement's files, and the workers that read them.

import fs from 'node:fs';
import path from 'node:path';
import { groupBy } from '../../../catalog/group-by.ts';
import type { Server } from '../../../catalog/schema/foreign.ts';
import type { NodeName } from '../../../catalog/schema/placement.ts';
import { sourceOf, splitPattern } from '../../../storage/sources/sqlite/glob.ts';
import type { Lease } from '../../../storage/sources/sqlite/workers.ts';
import { Unreachable } from '../../cluster/channel.ts';
import { isReachable } from '../../cluster/reachable.ts';
import type { Statement } from '../../session/statement.ts';
import { SourceAccess } from '../access.ts';
import { type Location, locationsOf, lockTimeout } from '../servers.ts';
import { SourceTransaction } from '../transaction.ts';
import { pieceOf, type SourceFile } from '../wrapper.ts';
import { leaseOn, listFiles } from './site.ts';
import { FileWriter } from './writer.ts';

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
  const { prefix } = splitPattern(pattern);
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

/** The same list throughout the statement. */
export function filesOf(statement: Statement, server: Server): Promise<readonly SourceFile[]> {
  const list = async () => {
    const parts = await Promise.all(locationsOf(server).map((location) => filesAt(statement, server, location)));
    return parts.length === 1 ? (parts[0] as SourceFile[]) : parts.flat();
  };
  return SourceAccess.of(statement).hold(`files of ${server.oid}`, list);
}

/** A transaction that has written to the source reads it the same way, and so sees its own writes. */
export function workerFor(statement: Statement, server: Server, node: NodeName): Lease {
  const writer = SourceTransaction.joinedBy(statement, server)?.writer;
  if (writer instanceof FileWriter) return writer.worker;
  return SourceAccess.of(statement).hold(`worker on ${node}`, () => leaseOn(statement.node, node));
}

export async function probeFiles(statement: Statement, server: Server, all: readonly SourceFile[]) {
  const problems: [piece: string, reason: string][] = [];
  const inspect = async ([target, files]: [NodeName, SourceFile[]]) => {
    const request = {
      files,
      total: files.length,
      isGlob: true,
      describe: false,
      timeoutMs: lockTimeout(statement),
      patient: false,
    };
    const found = await workerFor(statement, server, target)
      .call('inspect', request)
      .catch(() => undefined);
    for (const [i, file] of files.entries()) {
      const problem = found ? found[i]?.problem : `node ${target} cannot be reached`;
      if (problem) problems.push([pieceOf(file), problem]);
    }
  };
  await Promise.all([...groupBy(all, ({ node }) => node)].map(inspect));
  return problems;
}
