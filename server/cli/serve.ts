import '../../engine/index.ts';
import { SqlError } from '../../catalog/errors.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { makeVerifier } from '../../engine/access/passwords.ts';
import { Node } from '../../engine/cluster/node.ts';
import { replaceObject } from '../../engine/commands/catalog-changes.ts';
import { checkStorageOptions } from '../../engine/commands/storage-options.ts';
import { guardHeap } from '../../engine/resources/heap-guard.ts';
import { bootstrap, runAsSystem } from '../../engine/session/bootstrap.ts';
import { attachAll, parseAttachment } from '../../engine/sources/attach.ts';
import { followSources } from '../../engine/sources/sqlite/follow.ts';
import { as, optionsOf } from '../../engine/sql/ast.ts';
import { loadParser, parse } from '../../engine/sql/parse.ts';
import { limitVectorCache } from '../../storage/columns/copies.ts';
import { sleep } from '../../storage/host.ts';
import { setDeltaMemory } from '../../storage/store/spill/limits.ts';
import { limitGarbage, realHeap } from '../host/heap.ts';
import { ClientListener } from '../pgwire/listener.ts';
import { type ClientFlags, clientPolicy } from './client-policy.ts';
import { DataFolder } from './data-folder.ts';
import { consoleLine, firstPassword, psqlCommand, untilAskedToStop } from './greeting.ts';
import { type MemberFlags, membershipOf } from './membership.ts';

export interface ServeOptions extends ClientFlags, MemberFlags {
  readonly data: string;
  readonly host: string;
  readonly port: number;
  readonly httpPort?: number;
  readonly attach?: readonly string[];
  readonly tableDefaults?: string;
  readonly deltaMemory: number;
  readonly columnCache?: number;
}

function parseTableDefaults(text: string | undefined): Record<string, string> {
  const options = text
    ? Object.fromEntries(optionsOf(as(parse(`CREATE TABLE t () WITH (${text})`)[0], 'CreateStmt')?.options))
    : {};
  checkStorageOptions(options);
  return options;
}

/**
 * Waits for the catalog, which the first node of a new cluster makes. SKERRY_PASSWORD, or else the password file of
 * the node that made it, is the first role's password at every start.
 */
async function openCatalog(node: Node, folder: DataFolder): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await bootstrap(node, () => makeVerifier(firstPassword(folder)));
      (await node.snapshots.take()).release();
      if (node.snapshots.catalog.objects.size > 0) return await setFirstPassword(node, folder);
    } catch (error) {
      if (!node.lease || !(error instanceof SqlError)) throw error;
      if (attempt % 100 === 1) node.host.log.warn(`waiting for the system store: ${error.message}`);
    }
    await sleep(node.host.clock, 100);
  }
}

async function setFirstPassword(node: Node, folder: DataFolder): Promise<void> {
  if (node.lease && !process.env.SKERRY_PASSWORD && !folder.has('password')) return;
  const password = firstPassword(folder);
  const role = node.snapshots.catalog.get(BOOTSTRAP_ROLE, 'role');
  const salt = Buffer.from(role.password?.split(/[$:]/)[2] ?? '', 'base64');
  if (makeVerifier(password, salt) === role.password) return;
  await runAsSystem(node, (statement) => replaceObject(statement, { ...role, password: makeVerifier(password) }));
}

export async function serve(options: ServeOptions): Promise<void> {
  const stopRequested = untilAskedToStop();
  guardHeap(realHeap);
  limitGarbage();
  setDeltaMemory(options.deltaMemory);
  limitVectorCache(options.columnCache ?? Math.floor(Math.min(768, realHeap.capacity / 4 / 2 ** 20)));
  const folder = new DataFolder(options.data);
  const clients = new ClientListener(clientPolicy(options));
  const [port] = await Promise.all([clients.listen(options.host, options.port), loadParser()]);
  const web =
    options.httpPort === undefined
      ? undefined
      : await (await import('../console/index.ts')).openConsole(options, options.host, options.httpPort);
  const start = async () => {
    const tableDefaults = parseTableDefaults(options.tableDefaults);
    const node = await Node.start({ ...(await membershipOf(folder, options)), tableDefaults });
    await openCatalog(node, folder);
    return node;
  };
  // A node may wait a long time for its cluster, and has nothing to save until then.
  const node = await Promise.race([start(), stopRequested]);
  if (!node) return;
  await attachAll(
    node,
    (options.attach ?? []).map((target) => parseAttachment(target, process.env.PGPASSWORD)),
  );
  followSources(node);
  await clients.serve(node);
  web?.serve(node);
  if (process.send) process.send({ port, httpPort: web?.port });
  else
    console.log(
      `Skerry is ready. Connect with:\n\n  ${psqlCommand(folder, options.host, port)}\n${consoleLine(options, web?.port)}`,
    );

  await stopRequested;
  await Promise.all([clients.close(), web?.close()]);
  await node.stop();
  folder.close();
}
