import path from 'node:path';
import '../../engine/index.ts';
import { BOOTSTRAP_ROLE } from '../../catalog/schema/builtins.ts';
import { makeVerifier } from '../../engine/access/passwords.ts';
import { connectToCoordinator, EmbeddedCoordinator } from '../../engine/cluster/embedded-coordinator.ts';
import { Node } from '../../engine/cluster/node.ts';
import { attachSqliteFile } from '../../engine/commands/attach.ts';
import { replaceObject } from '../../engine/commands/catalog-changes.ts';
import { checkStorageOptions } from '../../engine/commands/storage-options.ts';
import { bootstrap, runAsSystem } from '../../engine/session/bootstrap.ts';
import { as, optionsOf } from '../../engine/sql/ast.ts';
import { loadParser, parse } from '../../engine/sql/parse.ts';
import { realHost } from '../host/index.ts';
import { ClientListener } from '../pgwire/listener.ts';
import { type ClientFlags, clientPolicy } from './client-policy.ts';
import { DataFolder, UsageError } from './data-folder.ts';
import { firstPassword, psqlCommand, untilAskedToStop } from './greeting.ts';

export interface ServeOptions extends ClientFlags {
  readonly data: string;
  readonly host: string;
  readonly port: number;
  readonly node: string;
  readonly attach?: readonly string[];
  readonly tableDefaults?: string;
  /** The lab's supervisor. */
  readonly coordinator?: string;
  readonly advertise?: string;
  readonly logLevel: string;
}

function parseTableDefaults(text: string | undefined): Record<string, string> {
  const options = text
    ? Object.fromEntries(optionsOf(as(parse(`CREATE TABLE t () WITH (${text})`)[0], 'CreateStmt')?.options))
    : {};
  checkStorageOptions(options);
  return options;
}

async function startNode(folder: DataFolder, options: ServeOptions): Promise<Node> {
  const { node: name, advertise = '127.0.0.1:0' } = options;
  if (!/^[\w-]+$/.test(name) || name === 'system')
    throw new UsageError(`"${name}" cannot be a node's name: use letters, digits, - and _`);
  const owner = folder.keep('node', () => name);
  if (owner !== name) throw new UsageError(`the data folder ${folder.path} belongs to node ${owner}, not ${name}`);
  const host = realHost(folder.path, name, options.logLevel);
  const common = { name, host, tableDefaults: parseTableDefaults(options.tableDefaults) };
  if (!options.coordinator) {
    if (folder.has('stores') && !folder.has('coordinator.sqlite'))
      throw new UsageError(`the data folder ${folder.path} is part of a cluster, and cannot run alone`);
    return Node.start({ ...common, coordinator: new EmbeddedCoordinator(host) });
  }
  const secret = process.env.SKERRY_CLUSTER_SECRET;
  if (!secret) throw new UsageError('a node of a cluster needs SKERRY_CLUSTER_SECRET');
  const coordinator = await connectToCoordinator(host, options.coordinator, { name, secret });
  return Node.start({ ...common, coordinator, cluster: { listen: advertise, secret } });
}

/** SKERRY_PASSWORD, or else the password file, is the first role's password at every start. */
async function setFirstPassword(node: Node, folder: DataFolder): Promise<void> {
  if (!node.authority) return;
  const password = firstPassword(folder);
  await bootstrap(node, () => makeVerifier(password));
  const role = node.authority.catalog.get(BOOTSTRAP_ROLE, 'role');
  const salt = Buffer.from(role.password?.split(/[$:]/)[2] ?? '', 'base64');
  if (makeVerifier(password, salt) === role.password) return;
  await runAsSystem(node, (statement) => replaceObject(statement, { ...role, password: makeVerifier(password) }));
}

export async function serve(options: ServeOptions): Promise<void> {
  const stopRequested = untilAskedToStop();
  const folder = new DataFolder(options.data);
  const clients = new ClientListener(clientPolicy(options));
  const [port] = await Promise.all([clients.listen(options.host, options.port), loadParser()]);
  const node = await startNode(folder, options);
  await setFirstPassword(node, folder);
  for (const target of options.attach ?? []) {
    const [, schema, file = ''] = /^(?:(\w+)=)?(.*)$/s.exec(target) ?? [];
    await runAsSystem(node, (statement) =>
      attachSqliteFile(statement, (schema ?? path.parse(file).name).toLowerCase(), path.resolve(file)),
    );
  }
  await clients.serve(node);
  if (process.send) process.send({ port });
  else console.log(`Skerry is ready. Connect with:\n\n  ${psqlCommand(folder, options.host, port)}\n`);

  await stopRequested;
  await clients.close();
  await node.stop();
  folder.close();
}
