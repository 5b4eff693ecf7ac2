// `skerry lab kill` and its kin: each asks the supervisor of the lab in a folder.
import fs from 'node:fs';
import path from 'node:path';
import { Channel } from '../../engine/cluster/channel.ts';
import { UsageError } from '../cli/data-folder.ts';
import { realHost } from '../host/index.ts';

/** Gives what the supervisor has to say. Only those who can read the lab's secret may ask. */
export async function askLab(folder: string, command: string, args: readonly unknown[]): Promise<string> {
  const host = realHost(path.resolve(folder), 'control', 'error');
  const read = (name: string) => fs.readFileSync(path.join(folder, name), 'utf8').trim();
  const connect = async () => {
    const link = await host.network.connect(read('control'));
    return Channel.open(host, link, 'dialer', { name: 'control', secret: read('cluster-secret') }, () => {});
  };
  const channel = await connect().catch(() => {
    throw new UsageError(`no lab is running in ${path.resolve(folder)}: start one, or name its folder with --data`);
  });
  return (await channel.call(command, args).finally(() => channel.close())) as string;
}
